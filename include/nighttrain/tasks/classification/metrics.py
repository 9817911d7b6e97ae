"""The metrics of classification, and their influence functions by the delta method.

Of two classes, a metric is that of the positive one. Of more, it is the mean over the classes among the rows. The
values are scikit-learn's, as tests check. Importing it in two processes would take a fifth of a small run.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nighttrain.tasks.base.metric import Metric, mean_of
from nighttrain.tasks.base.outputs import Outputs

PROBABILITIES, CLASS_INDEX = "probabilities", "class_index"
PREDICTED_WEIGHTS = {"f1": 0.5, "precision": 1.0, "recall": 0.0}
"""Each of these metrics is hits / (weight * times predicted + (1 - weight) * times true)."""

_SMALLEST_PROBABILITY = 1e-7


class Curve(NamedTuple):
    """The results of taking each distinct score as the threshold, from the lowest to the highest."""

    levels: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    false_rate: np.ndarray


def curve(is_positive: np.ndarray, scores: np.ndarray) -> Curve:
    levels, level = np.unique(scores, return_inverse=True)
    hits, answered = _from_the_top(np.bincount(level, is_positive)), _from_the_top(np.bincount(level))
    return Curve(levels, hits / answered, hits / hits[0], (answered - hits) / max(answered[0] - hits[0], 1))


def predicted(outputs: Outputs) -> np.ndarray:
    return outputs[CLASS_INDEX] if CLASS_INDEX in outputs else outputs[PROBABILITIES].argmax(axis=1)


def log_losses(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    right = outputs[PROBABILITIES][np.arange(len(truth)), truth].astype(np.float64)
    return -np.log(np.maximum(right, _SMALLEST_PROBABILITY))


def by_class(truth: np.ndarray, answered: np.ndarray, classes: np.ndarray, predicted_weight: float) -> np.ndarray:
    """Compute the precision, recall or F1 of each of the classes. It is NaN where there is nothing to count."""
    hits, totals = _counts(truth, answered, classes, predicted_weight)
    return (hits / np.where(totals, totals, np.nan))[classes]


def class_metrics(positive: int | None) -> dict[str, Metric]:
    def classes(truth: np.ndarray) -> np.ndarray:
        return np.unique(truth) if positive is None else np.array([positive])

    def cases(truth: np.ndarray) -> float:
        """Return the effective number of rows. A mean over classes is as uncertain as its rarest classes make it."""
        counts = np.bincount(truth, minlength=2)
        if positive is not None:
            return float(counts[positive])
        return float(np.count_nonzero(counts) ** 2 / np.sum(1 / counts[counts > 0]))

    def cases_of_ranks(truth: np.ndarray) -> float:
        return cases(truth) if positive is None else float(np.bincount(truth, minlength=2).min())

    def of_ranks(value: Callable[..., float], influence: Callable[..., np.ndarray]) -> Metric:
        def mean(function: Callable, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
            if not np.ptp(truth):
                return np.array(np.nan)
            chosen = classes(truth)
            return sum(function(truth == index, outputs[PROBABILITIES][:, index]) for index in chosen) / np.array(
                len(chosen)
            )

        return Metric(
            lambda *rows: float(mean(value, *rows)), lambda *rows: mean(influence, *rows), cases=cases_of_ranks
        )

    def of_counts(predicted_weight: float) -> Metric:
        def score(truth: np.ndarray, outputs: Outputs) -> float:
            values = by_class(truth, predicted(outputs), classes(truth), predicted_weight)
            return float(np.nan_to_num(values).mean() if positive is None else values[0])

        def influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
            return _count_influence(truth, predicted(outputs), classes(truth), predicted_weight)

        return Metric(score, influence, one_sided=positive is not None and predicted_weight != 0.5, cases=cases)

    return {
        "accuracy": mean_of(lambda truth, outputs: truth == predicted(outputs), "share"),
        "auc": of_ranks(_auc, _auc_influence),
        "pr_auc": of_ranks(_average_precision, _average_precision_influence),
        **{name: of_counts(weight) for name, weight in PREDICTED_WEIGHTS.items()},
        "log_loss": mean_of(log_losses, "error"),
    }


def _counts(
    truth: np.ndarray, answered: np.ndarray, classes: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    size = max(truth.max(), answered.max(), classes.max()) + 1
    totals = weight * np.bincount(answered, minlength=size) + (1 - weight) * np.bincount(truth, minlength=size)
    return np.bincount(truth[truth == answered], minlength=size), totals


def _count_influence(
    truth: np.ndarray, answered: np.ndarray, classes: np.ndarray, predicted_weight: float
) -> np.ndarray:
    hits, totals = _counts(truth, answered, classes, predicted_weight)
    inverse = np.isin(np.arange(len(totals)), classes) / np.where(totals, totals, np.inf)
    ratio = hits * inverse**2
    change = (
        (truth == answered) * inverse[truth]
        - predicted_weight * ratio[answered]
        - (1 - predicted_weight) * ratio[truth]
    )
    return change * len(truth) / len(classes)


def _auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    return float(_share_below(scores[~is_positive], scores[is_positive]).mean())


def _auc_influence(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each row's influence on the AUC, from DeLong's placement values.

    A row's placement is the share of the other class that it is ranked correctly against.
    """
    positives, negatives = scores[is_positive], scores[~is_positive]
    influence = np.empty(len(scores))
    for rows, placements in (
        (is_positive, _share_below(negatives, positives)),
        (~is_positive, 1 - _share_below(positives, negatives)),
    ):
        influence[rows] = (placements - placements.mean()) * len(scores) / len(placements)
    return influence


def _share_below(others: np.ndarray, own: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    return (np.searchsorted(ordered, own, "left") + np.searchsorted(ordered, own, "right")) / (2 * len(others))


def _average_precision(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """Return the mean, over the positive rows, of the precision at each one's score."""
    points = curve(is_positive, scores)
    return float(points.precision[np.searchsorted(points.levels, scores[is_positive])].mean())


def _average_precision_influence(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each row's influence on the average precision.

    A row counts in the precision at its own score, and at that of each positive row that scores no higher.
    """
    _, level = np.unique(scores, return_inverse=True)
    positives, above = np.bincount(level, is_positive), _from_the_top(np.bincount(level))
    precision = _from_the_top(positives) / above
    average = (positives * precision).sum() / positives.sum()
    gained, diluted = np.cumsum(positives / above), np.cumsum(positives * precision / above)
    change = is_positive * (precision[level] - average + gained[level]) - diluted[level]
    return change * len(scores) / positives.sum()


def _from_the_top(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts[::-1])[::-1]
