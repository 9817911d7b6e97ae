"""Our metrics and curves against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from nighttrain.tasks.classification.metrics import curve
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.registry import reporting_of, scoring_of
from nighttrain.tasks.regression.task import Regression


def answers(classes, seed):
    """With many ties among the scores. Of more than two classes, the last is never the answer."""
    random = np.random.default_rng(seed)
    truth = random.integers(0, classes, 400)
    scores = random.integers(1, 5, (400, classes)) + 2.0 * np.eye(classes)[truth]
    scores[:, 2:][:, -1:] = 0.5
    return truth, scores / scores.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (4, None)])
def test_the_metrics_of_classes(classes, positive):
    truth, probabilities = answers(classes, 0)
    task = Classification(classes=tuple("abcd"[:classes]), counts=(1,) * classes, positive=positive)
    judged, said = range(classes) if positive is None else [positive], probabilities.argmax(axis=1)
    counted = {"labels": judged, "average": "macro", "zero_division": 0}
    assert scoring_of(task).measure(truth, {"probabilities": probabilities}) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, said),
            "auc": np.mean([metrics.roc_auc_score(truth == k, probabilities[:, k]) for k in judged]),
            "pr_auc": np.mean([metrics.average_precision_score(truth == k, probabilities[:, k]) for k in judged]),
            "f1": metrics.f1_score(truth, said, **counted),
            "precision": metrics.precision_score(truth, said, **counted),
            "recall": metrics.recall_score(truth, said, **counted),
            "log_loss": metrics.log_loss(truth, probabilities),
        }
    )


def test_precision_is_unknown_where_the_positive_class_is_never_the_answer():
    task = Classification(classes=("a", "b"), counts=(1, 1), positive=1)
    measured = scoring_of(task).measure(np.array([0, 1]), scoring_of(task).trivial(2))
    assert (measured["precision"], measured["recall"], measured["f1"]) == (None, 0, 0)


def test_the_metrics_of_numbers():
    truth, noise = np.random.default_rng(0).normal(50, 10, (2, 400))
    said = (truth + noise / 5).astype(np.float32)
    assert scoring_of(Regression(mean=50, deviation=10)).measure(truth, {"prediction": said}) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, said),
            "mae": metrics.mean_absolute_error(truth, said),
            "r2": metrics.r2_score(truth, said),
        }
    )


def test_the_curves_and_the_confusion_matrix():
    truth, probabilities = answers(2, 1)
    scores = probabilities[:, 1] * 0.999  # None on the border of two tenths.
    ours, (precision, recall, levels) = (
        curve(truth == 1, scores, np.ones(400)),
        metrics.precision_recall_curve(truth, scores),
    )
    false_rate = metrics.roc_curve(truth, scores, drop_intermediate=False)[0][:0:-1]
    np.testing.assert_allclose(ours, [levels, precision[:-1], recall[:-1], false_rate])

    task = Classification(classes=("a", "b"), counts=(1, 1), positive=1)
    outputs = {"probabilities": np.stack([1 - scores, scores], axis=1)}
    _, matrix, _, _, calibration = reporting_of(task).details(truth, {"candidate": outputs})
    assert matrix.counts == metrics.confusion_matrix(truth, scores > 0.5).tolist()
    theirs = calibration_curve(truth, scores, n_bins=10)[::-1]
    np.testing.assert_allclose(calibration.series["candidate"], theirs, atol=1e-4)
