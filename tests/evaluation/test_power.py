"""The gate allows for luck, claims no more power than it has, and is not swayed by a few rows."""

import re

import numpy as np
import pyarrow as pa
import pytest

from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.gate import judge
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.regression.task import Regression

TWO_CLASSES = Classification(classes=("no", "yes"), counts=(1, 1), positive=1)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def verdict(task, truth, candidate, baseline, **settings):
    labels = pa.array(task.class_names).take(truth) if task.class_names else pa.array(truth)
    models = [
        Predictions("a model", scoring_of(task), outputs, np.zeros(len(truth), bool))
        for outputs in (candidate, baseline)
    ]
    return judge(Evaluate(**settings), LabelledRows(labels, np.arange(len(truth))), *models, None, force=False)


def of_numbers(truth, candidate, baseline, **settings):
    task = Regression(mean=0, deviation=10)
    return verdict(task, truth, {"prediction": candidate}, {"prediction": baseline}, **settings)


def saying(classes):
    return {"probabilities": np.eye(2)[classes]}


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2"])
def test_the_default_allows_for_the_luck_of_training_and_an_explicit_tolerance_keeps_its_meaning(random, metric):
    truth, errors = random.normal(0, 10, 10_000), random.normal(0, 2, 10_000)
    unlucky, worse = (truth + errors * factor for factor in (1.015, 1.05))
    assert of_numbers(truth, unlucky, truth + errors, metric=metric).passed
    assert not of_numbers(truth, worse, truth + errors, metric=metric).passed
    assert not of_numbers(truth, unlucky, truth + errors, metric=metric, tolerance=0).passed
    assert of_numbers(truth, worse, truth + errors, metric=metric, tolerance=0.11).passed


@pytest.mark.parametrize("rows", [60, 400, 5000])
def test_a_loss_of_the_size_that_the_verdict_claims_is_really_detected(random, rows):
    truth = random.integers(0, 2, rows)
    said = np.where(random.random(rows) < 0.9, truth, 1 - truth)
    claim = verdict(TWO_CLASSES, truth, saying(said), saying(said)).reasons[0]
    loss = float(re.search(r"would have been detected is ([\d.]+)\.$", claim)[1])
    caught = []
    for _ in range(100):
        spoiled = (said == truth) & (random.random(rows) < loss / np.mean(said == truth))
        caught.append(not verdict(TWO_CLASSES, truth, saying(said ^ spoiled), saying(said)).passed)
    assert 0.75 <= np.mean(caught) < 1


def test_two_positive_rows_give_no_power_at_all():
    truth = (np.arange(32) < 2).astype(int)
    found = verdict(TWO_CLASSES, truth, saying(truth), saying(truth), metric="pr_auc")
    assert "too few to detect a loss of any size" in found.checks[0].sentence


@pytest.mark.parametrize("wild", ["candidate", "baseline"])
def test_one_wild_answer_does_not_hide_a_loss_on_all_other_rows(random, wild):
    truth = random.normal(0, 100, 5000)
    answers = {"candidate": truth + random.normal(0, 3, 5000), "baseline": truth + random.normal(0, 2, 5000)}
    answers[wild][17] += 2000
    found = of_numbers(truth, **answers)
    assert not found.passed
    assert "without the rows that have extreme errors: test row 18" in found.reasons[0]


@pytest.mark.parametrize("claims", [0, 25, 400])
def test_ordinary_and_mostly_zero_labels_are_not_taken_for_extreme(random, claims):
    labels = np.pad(random.uniform(500, 1500, claims), (0, 20_000 - claims)) if claims else random.normal(size=20_000)
    assert not scoring_of(Regression(mean=0, deviation=1)).extreme_labels(labels).any()


def test_a_perfect_ranking_scores_exactly_one(random):
    for rows in range(20, 400, 7):
        truth = np.arange(rows) % 2
        yes = (truth + random.random(rows) / 2) / 2
        outputs = {"probabilities": np.stack([1 - yes, yes], axis=1)}
        assert scoring_of(TWO_CLASSES).metrics()["pr_auc"].value(truth, outputs) == 1


def test_exchanged_classes_are_told_from_confused_ones(random):
    task = Classification(classes=tuple("abcde"), counts=(1,) * 5)
    truth = random.choice(5, 2000, p=[0.8, 0.05, 0.05, 0.05, 0.05])
    outputs = {"probabilities": 0.5 * np.eye(5)[truth] + 0.5 * random.dirichlet(np.ones(5), 2000)}
    assert scoring_of(task).exchanged_classes(truth, outputs) == {}
    assert scoring_of(task).exchanged_classes(np.array([0, 2, 1, 3, 4])[truth], outputs) == {"c": "b", "b": "c"}
    assert scoring_of(task).exchanged_classes(np.array([0, 2, 2, 3, 4])[truth], outputs) == {}
    assert scoring_of(task).exchanged_classes(random.permutation(truth), outputs) == {}
