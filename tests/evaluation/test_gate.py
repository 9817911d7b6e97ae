import numpy as np
import pyarrow as pa
import pytest

from nighttrain.evaluation.comparison import LabelledRows, Pairing, Predictions
from nighttrain.evaluation.gate import Unscorable, judge
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.regression.task import Regression
from tests.evaluation.simulation import TASK, World, a_year, share_of_bad_slices_caught, share_that_passes


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_simulated_models_are_what_they_claim(random):
    world = World(200_000, random)
    first, worse = world.right(world.model()), world.right(world.model(-0.01))
    assert (first.mean(), worse.mean(), (first != worse).mean()) == pytest.approx((0.85, 0.84, 0.05), abs=0.002)


@pytest.mark.parametrize(
    ("size", "gain", "low", "high"), [(10_000, -0.01, 0, 0.02), (1000, -0.04, 0, 0.02), (10_000, 0.01, 0.95, 1)]
)
def test_real_losses_are_rejected_and_gains_pass(random, size, gain, low, high):
    assert low <= share_that_passes(random, 200, size, gain) <= high


def test_fifty_slices_rarely_block_an_equal_model_and_catch_a_bad_slice(random):
    assert share_that_passes(random, 40, 10_000, 0, slices=50) >= 0.9
    assert share_of_bad_slices_caught(random, 10) == 1


def test_over_a_year_equal_models_mostly_pass_and_small_losses_do_not_add_up(random):
    assert a_year(random, 0)[0] >= 0.9
    assert 0 < a_year(random, -0.002)[1] <= 0.015


def paired(task, random, rows):
    """Two models of about the same quality, with errors of their own."""
    if isinstance(task, Regression):
        truth = random.normal(size=rows)
        shared = truth + random.normal(0, 0.4, rows)
        labels, outputs = (
            pa.array(truth),
            [{"prediction": shared + random.normal(0, spread, rows)} for spread in (0.2, 0.3)],
        )
    else:
        count = len(task.classes)
        truth = random.choice(count, rows, p=np.array(task.counts) / sum(task.counts))
        shared = 1.5 * np.eye(count)[truth] + random.normal(size=(rows, count))
        scores = [np.exp(shared + random.normal(0, spread, shared.shape)) for spread in (0.4, 0.6)]
        labels, outputs = (
            pa.array(task.classes).take(truth),
            [{"probabilities": s / s.sum(1, keepdims=True)} for s in scores],
        )
    return Pairing(
        LabelledRows(labels, np.arange(rows)),
        *(Predictions("a model", scoring_of(task), each, None) for each in outputs),
    )


TASKS = {
    "two classes": Classification(classes=("a", "b"), counts=(8, 2), positive=1),
    "three classes": Classification(classes=("a", "b", "c"), counts=(5, 3, 2)),
    "regression": Regression(mean=0, deviation=1),
}


@pytest.mark.parametrize(
    ("kind", "metric"), [(kind, metric) for kind, task in TASKS.items() for metric in scoring_of(task).metrics()]
)
def test_each_standard_error_matches_the_spread_over_fresh_test_sets(random, kind, metric):
    comparisons = [paired(TASKS[kind], random, 800).compare(metric) for _ in range(150)]
    assert np.mean([c.standard_error for c in comparisons]) == pytest.approx(
        np.std([c.gain for c in comparisons]), rel=0.2
    )
    assert np.mean([c.gain for c in comparisons]) > 0  # The first model is the better, whichever way the metric runs.


def test_rows_of_one_split_key_count_as_one(random):
    world = World(500, random)
    models = world.model(), world.model()
    repeated = [
        Predictions("", scoring_of(TASK), {"probabilities": m.outputs["probabilities"].repeat(9, 0)}, None)
        for m in models
    ]
    rows = LabelledRows(world.rows.labels.take(np.arange(500).repeat(9)), np.arange(500).repeat(9))
    alone = Pairing(world.rows, *models).compare("accuracy").standard_error
    assert Pairing(rows, *repeated).compare("accuracy").standard_error == pytest.approx(alone)


def verdict(world, candidate, baseline, force=False, **settings):
    return judge(Evaluate.model_validate(settings), world.rows, candidate, baseline, None, force)


def test_better_tolerance_and_force(random):
    world = World(10_000, random)
    baseline, better, worse = world.model(), world.model(0.02), world.model(-0.02)
    assert [verdict(world, model, baseline, require="better").passed for model in (baseline, better)] == [False, True]
    assert [verdict(world, worse, baseline, tolerance=allowed).passed for allowed in (0.01, 0.03)] == [False, True]
    forced = verdict(world, worse, baseline, force=True)
    assert forced.passed
    assert forced.warnings[0].startswith("Forced past: accuracy 0.8")
    assert "The smallest loss that would have been detected is 0.0069" in verdict(world, better, baseline).reasons[0]
    assert not verdict(world, better, Unscorable("the baseline", "it needs x")).passed


@pytest.mark.parametrize("metric", [None, "accuracy", "recall", "auc"])
def test_a_model_that_always_says_no_to_three_percent_positives_is_rejected_even_if_forced(random, metric):
    task = Classification(classes=("no", "yes"), counts=(970, 30), positive=1)
    truth = (random.random(3000) < 0.03).astype(int)
    yes = 0.05 + 0.2 * truth
    answers = Predictions("", scoring_of(task), {"probabilities": np.stack([1 - yes, yes], 1)}, None)
    found = judge(
        Evaluate(metric=metric),
        LabelledRows(pa.array(task.classes).take(truth), np.arange(3000)),
        answers,
        None,
        None,
        True,
    )
    assert (found.passed, found.metric) == (False, metric or "pr_auc")
    assert 'It answers "no" for every test row' in found.reasons[0]


def test_an_empty_tiny_or_one_class_slice_is_not_judged_and_says_so(random):
    world = World(2000, random)
    slices = {"empty": np.zeros(2000, bool), "tiny": np.arange(2000) < 5, "one class": world.truth == 1}
    baseline = Predictions("", scoring_of(TASK), world.model().outputs, None)
    right = world.right(baseline) & ~slices["tiny"]
    candidate = Predictions("", scoring_of(TASK), world.model(right=right).outputs, None)
    found = judge(
        Evaluate(metric="auc", tolerance=0.01),
        LabelledRows(world.rows.labels, np.arange(2000), slices),
        candidate,
        baseline,
        None,
        False,
    )
    assert found.passed
    assert [check.status for check in found.checks if check.kind == "slice"] == ["not judged"] * 3


def test_a_metric_that_cannot_be_computed_never_passes(random):
    one_class = LabelledRows(pa.array(["yes"] * 50), np.arange(50))
    sure = Predictions("", scoring_of(TASK), {"probabilities": np.tile([0.1, 0.9], (50, 1))}, None)
    found = judge(Evaluate(metric="auc", limits={"pr_auc": {"min": 0}}), one_class, sure, None, None, False)
    assert [("cannot be computed" in reason) for reason in found.reasons] == [True, True]
    assert "only 50 rows" in found.warnings[0]
    world = World(500, random)
    assert not verdict(
        world,
        Predictions("", scoring_of(TASK), {"probabilities": np.full((500, 2), np.nan)}, None),
        world.model(),
        True,
    ).passed


def test_a_slice_without_positives_does_not_block_the_model_that_gets_it_right(random):
    world = World(2000, random)
    rows = LabelledRows(world.rows.labels, np.arange(2000), {"negatives": world.truth == 0})
    perfect, baseline = (
        Predictions("", scoring_of(TASK), m.outputs, None) for m in (world.model(right=True), world.model())
    )
    assert judge(Evaluate(metric="f1"), rows, perfect, baseline, None, False).passed
