"""The metrics of classification: values from scikit-learn, and their influence functions by the delta method.

Of two classes, a metric is that of the positive one. Of more, it is the mean over the classes among the rows.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nighttrain.tasks.base import Metric, Outputs

PROBABILITIES, CLASS_INDEX = "probabilities", "class_index"

_SMALLEST_PROBABILITY = 1e-7


def predicted(outputs: Outputs) -> np.ndarray:
    return outputs[CLASS_INDEX] if CLASS_INDEX in outputs else outputs[PROBABILITIES].argmax(axis=1)


def log_losses(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    right = outputs[PROBABILITIES][np.arange(len(truth)), truth].astype(np.float64)
    return -np.log(np.maximum(right, _SMALLEST_PROBABILITY))


def class_metrics(positive: int | None) -> dict[str, Metric]:
    from sklearn import metrics

    def classes(truth: np.ndarray) -> np.ndarray:
        return np.unique(truth) if positive is None else np.array([positive])

    def of_ranks(value: Callable[..., float], influence: Callable[..., np.ndarray]) -> Metric:
        def mean(function: Callable, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
            if not np.ptp(truth):
                return np.float64("nan")  # type: ignore[return-value]
            chosen = classes(truth)
            return sum(function(truth == k, outputs[PROBABILITIES][:, k]) for k in chosen) / len(chosen)  # type: ignore[return-value]

        return Metric(lambda truth, outputs: float(mean(value, truth, outputs)), partial(mean, influence))

    def of_counts(value: Callable[..., float], said_weight: float) -> Metric:
        def score(truth: np.ndarray, outputs: Outputs) -> float:
            undefined = 0.0 if positive is None else np.nan
            return value(truth, predicted(outputs), labels=classes(truth), average="macro", zero_division=undefined)

        def influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
            return _count_influence(truth, predicted(outputs), classes(truth), said_weight)

        return Metric(score, influence, one_sided=positive is not None and said_weight != 0.5)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - values.mean()

    return {
        "accuracy": Metric(
            lambda truth, outputs: metrics.accuracy_score(truth, predicted(outputs)),
            lambda truth, outputs: centred(truth == predicted(outputs)),
        ),
        "auc": of_ranks(metrics.roc_auc_score, _auc_influence),
        "pr_auc": of_ranks(metrics.average_precision_score, _average_precision_influence),
        "f1": of_counts(metrics.f1_score, said_weight=0.5),
        "precision": of_counts(metrics.precision_score, said_weight=1),
        "recall": of_counts(metrics.recall_score, said_weight=0),
        "log_loss": Metric(
            lambda truth, outputs: log_losses(truth, outputs).mean(),
            lambda truth, outputs: centred(log_losses(truth, outputs)),
            higher_is_better=False,
        ),
    }


def _count_influence(truth: np.ndarray, said: np.ndarray, classes: np.ndarray, said_weight: float) -> np.ndarray:
    """Precision, recall and F1 are each hits / (w * times said + (1 - w) * times true)."""
    size = max(truth.max(), said.max(), classes.max()) + 1
    hit = truth == said
    total = said_weight * np.bincount(said, minlength=size) + (1 - said_weight) * np.bincount(truth, minlength=size)
    inverse = np.isin(np.arange(size), classes) / np.where(total, total, np.inf)
    ratio = np.bincount(truth[hit], minlength=size) * inverse**2
    change = hit * inverse[truth] - said_weight * ratio[said] - (1 - said_weight) * ratio[truth]
    return change * len(truth) / len(classes)


def _auc_influence(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """DeLong's placements: the share of the other class that each row is on the right side of."""

    def share_below(others: np.ndarray, own: np.ndarray) -> np.ndarray:
        ordered = np.sort(others)
        return (np.searchsorted(ordered, own, "left") + np.searchsorted(ordered, own, "right")) / (2 * len(others))

    positives, negatives = scores[is_positive], scores[~is_positive]
    influence = np.empty(len(scores))
    for rows, placements in (
        (is_positive, share_below(negatives, positives)),
        (~is_positive, 1 - share_below(positives, negatives)),
    ):
        influence[rows] = (placements - placements.mean()) * len(scores) / len(placements)
    return influence


def _average_precision_influence(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A row counts in the precision at its own score, and at that of each positive row that scores no higher."""
    _, level = np.unique(scores, return_inverse=True)
    positives = np.bincount(level, is_positive)
    above = np.cumsum(np.bincount(level)[::-1])[::-1]
    precision = np.cumsum(positives[::-1])[::-1] / above
    average = (positives * precision).sum() / positives.sum()
    gained, diluted = np.cumsum(positives / above), np.cumsum(positives * precision / above)
    change = is_positive * (precision[level] - average + gained[level]) - diluted[level]
    return change * len(scores) / positives.sum()
