"""The level shifts and bursts that a forecaster is trained with."""

import numpy as np

from nighttrain.spec import load_spec
from nighttrain.tasks.forecasting.augmentation import BURST, LEVEL_SHIFT, augment_history
from nighttrain.tasks.forecasting.planner import ForecastingPlanner
from tests.project import command
from tests.series import write_sales


def changed_steps(*augmentations):
    history = np.ones((5000, 56), np.float32)
    changed = augment_history(history, augmentations, 7, np.random.default_rng(0)) != history
    return changed[changed.any(axis=1)]


def test_a_level_shift_changes_the_oldest_values_and_never_those_of_the_last_season():
    changed = changed_steps(LEVEL_SHIFT)

    assert 400 < len(changed) < 600
    assert changed[:, 0].all()
    assert not changed[:, -7:].any()


def test_a_burst_lasts_from_one_step_to_a_season():
    assert set(changed_steps(BURST).sum(axis=1)) == set(range(1, 8))


def test_the_augmentation_can_be_turned_off(project):
    def planned(**train):
        write_sales(project, train=train)
        return ForecastingPlanner().recipe(load_spec(project.spec_path), project.ingest().summary, ()).augment

    assert planned() == (LEVEL_SHIFT, BURST)
    assert planned(augment=[]) == ()
    assert not len(changed_steps())


def test_the_augmentations_of_other_data_are_refused(project):
    write_sales(project, train={"augment": ["noise"]})

    said = command("check", project.spec_path)

    assert said.status == 2
    assert "Give [] to turn that off" in said.err
