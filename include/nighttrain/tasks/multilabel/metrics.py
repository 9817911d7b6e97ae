"""The metrics for several labels a row. The truth has a row of booleans for each row, with one for each class.

`micro_f1` pools all labels. `accuracy` is the share of rows whose labels are all right. The others are the mean, over
the classes that the rows have, of that class's metric against the rest. The values are scikit-learn's, as tests check.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nighttrain.tasks.base.metric import Metric, mean_of, ratio_of
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.classification.metrics import (
    PRECISION_SHARES,
    PROBABILITIES,
    auc,
    auc_influence,
    average_precision,
    average_precision_influence,
)
from nighttrain.tasks.multilabel.task import SELECTED

_SMALLEST_PROBABILITY = 1e-7


def label_metrics() -> dict[str, Metric]:
    def twice_the_hits(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return 2 * (truth * outputs[SELECTED]).sum(axis=1)

    return {
        "micro_f1": ratio_of(twice_the_hits, lambda truth, outputs: (truth + outputs[SELECTED]).sum(axis=1), "share"),
        "accuracy": mean_of(lambda truth, outputs: (truth == outputs[SELECTED]).all(axis=1), "share"),
        "auc": _of_ranks(auc, auc_influence),
        "pr_auc": _of_ranks(average_precision, average_precision_influence),
        **{name: _of_counts(share) for name, share in PRECISION_SHARES.items()},
        "log_loss": mean_of(log_losses, "error"),
    }


def log_losses(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    probabilities = outputs[PROBABILITIES].astype(np.float64)
    return -np.log(np.where(truth, probabilities, 1 - probabilities).clip(_SMALLEST_PROBABILITY)).mean(axis=1)


def by_label(truth: np.ndarray, outputs: Outputs, precision_share: float, weights: np.ndarray) -> np.ndarray:
    """Compute the precision, recall or F1 of each class. It is NaN where there is nothing to count."""
    hits, totals = (weights @ counts for counts in _counts(truth, outputs, precision_share))
    return hits / np.where(totals, totals, np.nan)


def _counts(truth: np.ndarray, outputs: Outputs, precision_share: float) -> tuple[np.ndarray, np.ndarray]:
    return truth * outputs[SELECTED], precision_share * outputs[SELECTED] + (1 - precision_share) * truth


def _of_counts(precision_share: float) -> Metric:
    def value(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> float:
        values = np.nan_to_num(by_label(truth, outputs, precision_share, weights))[truth.any(axis=0)]
        return float(values.mean()) if len(values) else np.nan

    def influence(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
        hits, totals = (counts[:, truth.any(axis=0)] for counts in _counts(truth, outputs, precision_share))
        mean_totals = weights @ totals / len(truth)
        inverse = 1 / np.where(mean_totals, mean_totals, np.inf)
        return ((hits - weights @ hits / len(truth) * inverse * totals) * inverse).mean(axis=1)

    return Metric(value, influence, one_sided=precision_share != 0.5, cases=_cases)


def _of_ranks(value: Callable[..., float], influence: Callable[..., np.ndarray]) -> Metric:
    def each_class(function: Callable, truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> Iterator:
        for index in np.flatnonzero(_is_varied(truth)):
            yield function(truth[:, index], outputs[PROBABILITIES][:, index], weights)

    def mean(function: Callable, truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
        return np.asarray(sum(each_class(function, truth, outputs, weights)) / (_is_varied(truth).sum() or np.nan))

    return Metric(lambda *rows: float(mean(value, *rows)), lambda *rows: mean(influence, *rows), cases=_cases)


def _is_varied(truth: np.ndarray) -> np.ndarray:
    return np.ptp(truth.astype(np.int8), axis=0) > 0


def _cases(truth: np.ndarray) -> float:
    """Return the effective number of rows. A mean over classes is as uncertain as its rarest classes make it."""
    counts = truth.sum(axis=0)[truth.any(axis=0)]
    return float(len(counts) ** 2 / np.sum(1 / counts)) if len(counts) else 0.0
