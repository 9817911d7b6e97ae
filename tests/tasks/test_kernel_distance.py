"""Made-up generators of scikit-learn's digits, put through the real gate."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.gate import judge
from nighttrain.evaluation.test_set import TestSet
from nighttrain.features.noise.normal import fixed_normal
from nighttrain.ingest.examples import table_of
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.stages.train.planning import planned_model
from nighttrain.tasks.generation.distance import KERNEL_DISTANCE, as_truth
from nighttrain.tasks.generation.embedding import embed
from nighttrain.tasks.registry import scoring_of
from tests.project import Project


class Digits:
    def __init__(self, folder):
        project = Project(folder)
        data = {"source": "example:digits", "label": None, "split": {"test": 0.2, "validation": 0.4}}
        project.write_spec(data, task="generation")
        examples = project.ingest()
        self.task = planned_model(project.spec, examples, None)[1].task
        self.rows = TestSet(project.spec, examples).rows
        self.truth = self.rows.truth(scoring_of(self.task))
        self.examples = examples

    def drawn_from(self, split, most=None, classes=None, seed=0):
        """For each test row, a real picture of its class from another split."""
        table = table_of(self.examples, split, self.examples.summary.columns.columns)
        pool, random = (
            scoring_of(self.task).truth(scoring_of(self.task).labels(table.column, "label")),
            np.random.default_rng(seed),
        )
        classes, pixels = self.truth["class"] if classes is None else classes, self.truth["pixels"].copy()
        for index in range(10):
            own = random.permutation(pool["pixels"][pool["class"] == index])[:most]
            pixels[classes == index] = own[np.arange((classes == index).sum()) % len(own)]
        return pixels

    def distance(self, pixels):
        return KERNEL_DISTANCE.value(self.truth, {"picture": pixels})

    def verdict(self, pixels, baseline=None):
        ours, theirs = (
            None if p is None else Predictions("a model", scoring_of(self.task), {"picture": p}, np.zeros(len(p), bool))
            for p in (pixels, baseline)
        )
        return judge(Evaluate(), self.rows, ours, theirs, None, force=False)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return Digits(tmp_path_factory.mktemp("digits"))


def jittered(pixels, levels=3):
    return (pixels + np.random.default_rng(0).normal(0, levels, pixels.shape)).clip(0, 255).astype(np.uint8)


def test_it_is_the_energy_distance_between_the_features():
    random = np.random.default_rng(0)
    real, made = random.integers(0, 255, (40, 9, 7, 3), np.uint8), random.integers(0, 200, (40, 9, 7, 3), np.uint8)
    x, y, others = embed(real), embed(made), ~np.eye(40, dtype=bool)
    expected = 2 * cdist(x, y)[others].mean() - cdist(x, x)[others].mean() - cdist(y, y)[others].mean()
    assert KERNEL_DISTANCE.value(as_truth(np.zeros(40), real), {"picture": made}) == pytest.approx(expected)
    assert KERNEL_DISTANCE.value(as_truth(np.arange(40), real), {"picture": made}) == pytest.approx(expected)


def test_the_feature_space_has_not_changed():
    """If it has, the stored scores of earlier nights mean something else than tonight's."""
    pixels = (fixed_normal(np.arange(2), 20 * 24 * 3) * 40 + 128).clip(0, 255).astype(np.uint8).reshape(2, 20, 24, 3)
    assert np.linalg.norm(np.subtract(*embed(pixels))) == pytest.approx(0.085125, rel=1e-4)
    grey = pixels[..., :1]
    assert embed(grey) == pytest.approx(embed(grey.repeat(3, axis=3)), abs=1e-6)


def test_real_pictures_are_near_and_blur_noise_the_mean_and_the_wrong_class_are_far(digits):
    real = digits.drawn_from("validation")
    assert digits.verdict(real).passed
    far = {
        "blur": np.stack([Image.fromarray(p[..., 0]).resize((4, 4)).resize((8, 8)) for p in real])[..., None],
        "noise": jittered(real, 80),
        "mean": scoring_of(digits.task).trivial(len(real))["picture"],
        "wrong class": digits.drawn_from("validation", classes=(digits.truth["class"] + 1) % 10),
    }
    for name, pixels in far.items():
        assert digits.distance(pixels) > 10 * abs(digits.distance(real)), name
        assert any(c.kind == "baseline" and c.status == "failed" for c in digits.verdict(pixels, real).checks), name


def test_equally_good_generators_pass_each_other(digits):
    draws = [digits.drawn_from("validation", seed=seed) for seed in range(9)]
    assert sum(digits.verdict(draws[n], draws[n - 1]).passed for n in range(9)) >= 8


@pytest.mark.parametrize("modes", [1, 5])
def test_a_collapsed_generator_is_rejected_although_it_beats_the_mean_image(digits, modes):
    verdict = digits.verdict(jittered(digits.drawn_from("validation", most=modes)))
    assert [check.kind for check in verdict.checks if check.status == "failed"] == ["sanity"]
    assert verdict.reasons[0].startswith("It has collapsed")


def test_a_generator_that_copies_is_rejected_although_its_distance_is_perfect(digits):
    copies = jittered(digits.drawn_from("train"))
    verdict = digits.verdict(copies, digits.drawn_from("validation"))
    assert [check.kind for check in verdict.checks if check.status == "failed"] == ["sanity"]
    assert verdict.reasons[0].startswith("It copies: 100% of its pictures")


def test_fixed_noise_is_standard_normal_and_depends_on_its_seed_alone():
    noise = fixed_normal(np.arange(2000), 64)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.01)
    assert np.abs(np.corrcoef(noise.T) - np.eye(64)).max() < 0.1
    assert np.array_equal(fixed_normal(np.array([1999, 7]), 64), noise[[1999, 7]])
