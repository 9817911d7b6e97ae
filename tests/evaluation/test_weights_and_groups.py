"""Metrics and standard errors of rows that have weights, or that come in groups."""

from dataclasses import replace

import numpy as np
import pytest

from nighttrain.evaluation.standard_errors import standard_error
from nighttrain.tasks.base.outputs import take
from nighttrain.tasks.registry import scoring_of
from tests.evaluation.simulation import World
from tests.evaluation.test_gate import TASKS, paired

EACH_METRIC = [(kind, metric) for kind, task in TASKS.items() for metric in scoring_of(task).metrics()]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", TASKS)
def test_a_row_of_weight_two_counts_as_two_rows_in_each_metric(random, kind):
    pairing, weights = paired(TASKS[kind], random, 300), random.integers(0, 4, 300)
    measure, truth, outputs = pairing.scoring.measure, pairing.truth, pairing.outputs[0]
    copies = np.arange(300).repeat(weights)
    weighted = measure(truth, outputs, weights)
    assert weighted == pytest.approx(measure(truth[copies], take(outputs, copies)))
    assert all(value != pytest.approx(weighted[name]) for name, value in measure(truth, outputs).items())


@pytest.mark.parametrize(("kind", "name"), EACH_METRIC)
def test_a_weighted_influence_is_the_derivative_of_the_metric(random, kind, name):
    pairing, weights = paired(TASKS[kind], random, 60), random.integers(0, 4, 60) * 1000.0
    metric, rows = pairing.scoring.metrics()[name], (pairing.truth, pairing.outputs[0])
    nudged = np.array([metric.value(*rows, weights * (1 + 1e-6 * row)) for row in np.eye(60)])
    derivatives = (nudged - metric.value(*rows, weights)) / 1e-6
    np.testing.assert_allclose(metric.influence(*rows, weights), 60 * derivatives, atol=1e-4)


def test_the_gate_goes_by_the_weights(random):
    world = World(4000, random)
    is_heavy = np.arange(4000) < 400
    baseline = world.model(right=is_heavy | (random.random(4000) < 0.8))
    candidate = world.model(right=~is_heavy | (random.random(4000) < 0.5))
    assert world.judge(candidate, baseline).passed
    world.rows = replace(world.rows, weights=np.where(is_heavy, 20.0, 1))
    assert [check.kind for check in world.judge(candidate, baseline).checks if check.status == "failed"] == ["baseline"]


def test_the_verdict_says_when_many_rows_tell_little(random):
    world = World(1000, random)
    rows = world.rows
    world.rows = replace(rows, groups=np.arange(1000) % 4)
    assert "1,000 rows, but they come in only 4 independent groups" in world.judge(world.model(), None).notes[0]
    world.rows = replace(rows, weights=np.where(np.arange(1000) < 20, 1e6, 1))
    assert "they tell as much as 20," in world.judge(world.model(), None).notes[0]


@pytest.mark.parametrize(("series", "origins"), [(40, 40), (40, 6), (5, 1)])
def test_two_standard_errors_cover_the_mean_when_series_and_origins_have_their_own_luck(random, series, origins):
    groups = np.indices((series, origins, 5)).reshape(3, -1)[:2].T
    missed, missed_by_row = 0, 0
    for _ in range(200):
        values = random.normal(size=len(groups)) + random.normal(size=series)[groups[:, 0]]
        if origins > 1:
            values += random.normal(size=origins)[groups[:, 1]]
        influence = values - values.mean()
        missed += abs(values.mean()) > 2 * standard_error(influence, groups)
        missed_by_row += abs(values.mean()) > 2 * standard_error(influence, np.arange(len(groups)))
    assert 2 <= missed <= 18
    assert missed_by_row > 40
