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
PRECISION_SHARES = {"f1": 0.5, "precision": 1.0, "recall": 0.0}
"""Each of these metrics is hits / (share * times predicted + (1 - share) * times true)."""

_SMALLEST_PROBABILITY = 1e-7


class Curve(NamedTuple):
    """The results of taking each distinct score as the threshold, from the lowest to the highest."""

    levels: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    false_rate: np.ndarray


def curve(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Curve:
    """Compute the curve. The weights must be above zero."""
    levels, level = np.unique(scores, return_inverse=True)
    hits = _from_the_top(np.bincount(level, weights * is_positive))
    false_alarms = _from_the_top(np.bincount(level, weights * ~is_positive))
    return Curve(levels, hits / (hits + false_alarms), hits / hits[0], false_alarms / (false_alarms[0] or 1))


def predicted(outputs: Outputs) -> np.ndarray:
    return outputs[CLASS_INDEX] if CLASS_INDEX in outputs else outputs[PROBABILITIES].argmax(axis=1)


def log_losses(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    right = outputs[PROBABILITIES][np.arange(len(truth)), truth].astype(np.float64)
    return -np.log(np.maximum(right, _SMALLEST_PROBABILITY))


def by_class(
    truth: np.ndarray, answered: np.ndarray, classes: np.ndarray, precision_share: float, weights: np.ndarray
) -> np.ndarray:
    """Compute the precision, recall or F1 of each of the classes. It is NaN where there is nothing to count."""
    hits, totals = _counts(truth, answered, classes, precision_share, weights)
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
        def mean(function: Callable, truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
            if not np.ptp(truth):
                return np.array(np.nan)
            chosen = classes(truth)
            total = sum(function(truth == index, outputs[PROBABILITIES][:, index], weights) for index in chosen)
            return np.asarray(total) / len(chosen)

        return Metric(
            lambda *rows: float(mean(value, *rows)), lambda *rows: mean(influence, *rows), cases=cases_of_ranks
        )

    def of_counts(precision_share: float) -> Metric:
        def score(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> float:
            values = by_class(truth, predicted(outputs), classes(truth), precision_share, weights)
            return float(np.nan_to_num(values).mean() if positive is None else values[0])

        def influence(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
            return _count_influence(truth, predicted(outputs), classes(truth), precision_share, weights)

        return Metric(score, influence, one_sided=positive is not None and precision_share != 0.5, cases=cases)

    return {
        "accuracy": mean_of(lambda truth, outputs: truth == predicted(outputs), "share"),
        "auc": of_ranks(auc, auc_influence),
        "pr_auc": of_ranks(average_precision, average_precision_influence),
        **{name: of_counts(share) for name, share in PRECISION_SHARES.items()},
        "log_loss": mean_of(log_losses, "error"),
    }


def _counts(
    truth: np.ndarray, answered: np.ndarray, classes: np.ndarray, precision_share: float, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    size = max(truth.max(), answered.max(), classes.max()) + 1
    times_predicted, times_true = np.bincount(answered, weights, size), np.bincount(truth, weights, size)
    hits = np.bincount(truth, weights * (truth == answered), size)
    return hits, precision_share * times_predicted + (1 - precision_share) * times_true


def _count_influence(
    truth: np.ndarray, answered: np.ndarray, classes: np.ndarray, precision_share: float, weights: np.ndarray
) -> np.ndarray:
    hits, totals = _counts(truth, answered, classes, precision_share, weights)
    inverse = np.isin(np.arange(len(totals)), classes) / np.where(totals, totals, np.inf)
    ratio = hits * inverse**2
    change = (
        (truth == answered) * inverse[truth] - precision_share * ratio[answered] - (1 - precision_share) * ratio[truth]
    )
    return change * len(truth) / len(classes)


def auc(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(_placements(is_positive, scores, weights), weights=weights * is_positive))


def auc_influence(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's influence on the AUC, by DeLong's method."""
    placements = _placements(is_positive, scores, weights)
    positive_share = np.average(is_positive, weights=weights)
    own_share = np.where(is_positive, positive_share, 1 - positive_share)
    return (placements - np.average(placements, weights=weights * is_positive)) / own_share


def _placements(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return for each row the share of the other class that it is ranked correctly against. A tie counts half."""
    _, level = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(level, weights * is_positive), np.bincount(level, weights * ~is_positive)
    negatives_below = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    positives_above = (_from_the_top(positives) - positives / 2) / positives.sum()
    return np.where(is_positive, negatives_below[level], positives_above[level])


def average_precision(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean, over the positive rows, of the precision at each one's score."""
    points = curve(is_positive, scores, weights)
    precisions = points.precision[np.searchsorted(points.levels, scores[is_positive])]
    return float(np.average(precisions, weights=weights[is_positive]))


def average_precision_influence(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's influence on the average precision.

    A row counts in the precision at its own score, and at that of each positive row that scores no higher.
    """
    _, level = np.unique(scores, return_inverse=True)
    positives, above = np.bincount(level, weights * is_positive), _from_the_top(np.bincount(level, weights))
    precision = _from_the_top(positives) / above
    average = (positives * precision).sum() / positives.sum()
    gained, diluted = np.cumsum(positives / above), np.cumsum(positives * precision / above)
    change = is_positive * (precision[level] - average + gained[level]) - diluted[level]
    return change * len(scores) / positives.sum()


def _from_the_top(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts[::-1])[::-1]
