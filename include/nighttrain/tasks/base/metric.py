"""What the gate needs to know about a metric: its value, its sampling error, and how much it varies by luck."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from nighttrain.tasks.base.outputs import Outputs, take

Scale = Literal["share", "error", "explained variance"]
PerRow = Callable[[np.ndarray, Outputs], np.ndarray]
"""Gives one value for each row, from the truth and the outputs."""

T = TypeVar("T")

# Two training runs that differ only in their seed can differ by this share of the squared error that they leave.
# benchmarks/gate_trained.py measures what follows from these two numbers.
_LUCK = 0.05
_MOST_LUCK_IN_A_SHARE = 0.005


@dataclass(frozen=True)
class Metric:
    """Both functions take the truth, the outputs and the rows' weights, which are positive and have a mean of 1."""

    formula: Callable[[np.ndarray, Outputs, np.ndarray], float]
    """Computes the metric. It gives NaN where the metric is not defined."""
    row_influence: Callable[[np.ndarray, Outputs, np.ndarray], np.ndarray]
    """Gives each row's part in the sampling error, for each unit of its weight."""
    scale: Scale = "share"
    """A share runs from 0 up to a perfect 1. An error is perfect at 0. Explained variance has no lower bound."""
    one_sided: bool = False
    """Whether a model that always gives the same answer can score perfectly, as it can for recall."""
    cases: Callable[[np.ndarray], float] = len
    """Counts the rows on which the value really rests. For recall, those are the positive rows."""

    @property
    def higher_is_better(self) -> bool:
        return self.scale != "error"

    def value(self, truth: np.ndarray, outputs: Outputs, weights: np.ndarray | None = None) -> float:
        """Compute the metric. A row of weight 2 counts as two rows, and a row of weight 0 as none."""
        rows, weights = rows_with_weight(len(truth), weights)
        if not len(weights):
            return np.nan
        value = self.formula(truth[rows], take(outputs, rows), weights)
        # Rounding errors can take a share just past 1.
        return float(np.clip(value, 0, 1)) if self.scale == "share" else value

    def influence(self, truth: np.ndarray, outputs: Outputs, weights: np.ndarray | None = None) -> np.ndarray:
        """Return each row's part in the sampling error. The metric's standard error is that of their mean."""
        rows, weights = rows_with_weight(len(truth), weights)
        influence = np.zeros(len(truth))
        influence[rows] = weights * self.row_influence(truth[rows], take(outputs, rows), weights)
        return influence * (len(truth) / len(weights))

    def gain(self, value: float, over: float) -> float:
        """Return the improvement of `value` on `over`. It is positive if `value` is better, for any metric."""
        return value - over if self.higher_is_better else over - value

    def luck(self, value: float) -> float:
        """Return the loss that another seed alone could cause, for a model that scores this value."""
        if self.scale == "error":
            return _LUCK / 2 * abs(value)
        luck = _LUCK * (1 - value)
        return min(luck, _MOST_LUCK_IN_A_SHARE) if self.scale == "share" else luck

    def row_effect(self, value: float, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
        """Estimate how far one more wrong row would move this value. No test set can resolve anything finer."""
        size = {"share": 1, "error": 2 * abs(value), "explained variance": 4 * (1 - value)}[self.scale]
        rows, weights = rows_with_weight(len(truth), weights)
        return size / max(self.cases(truth[rows]) * effective_rows(weights) / len(weights), 1)


def rows_with_weight(count: int, weights: np.ndarray | None) -> tuple[np.ndarray | slice, np.ndarray]:
    """Select those of `count` rows whose weight is above zero, and return their weights scaled to a mean of 1."""
    if weights is None:
        return slice(None), np.ones(count)
    rows = slice(None) if weights.all() else np.flatnonzero(weights)
    kept = weights[rows].astype(np.float64)
    return rows, kept / kept.mean() if len(kept) else kept


def effective_rows(weights: np.ndarray) -> float:
    """Return the number of equally weighted rows that would give as precise a mean: Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0


def mean_of(per_row: PerRow, scale: Scale) -> Metric:
    """Return a metric that is the mean of one value for each row."""
    return ratio_of(per_row, lambda truth, outputs: np.ones(len(truth)), scale)


def ratio_of(numerator: PerRow, denominator: PerRow, scale: Scale) -> Metric:
    """Return a metric that is one sum over the rows divided by another."""

    def ratio(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> float:
        total = (weights * denominator(truth, outputs)).sum()
        return float((weights * numerator(truth, outputs)).sum() / total) if total else np.nan

    def influence(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
        above, below = numerator(truth, outputs), denominator(truth, outputs)
        mean_above, mean_below = np.average(above, weights=weights), np.average(below, weights=weights)
        return (above - mean_above / mean_below * below) / mean_below

    return Metric(ratio, influence, scale)


def unweighted(function: Callable[[np.ndarray, Outputs], T]) -> Callable[[np.ndarray, Outputs, np.ndarray], T]:
    """Adapt a metric's function for a task that does not take `data.weight`, so that all its weights are 1."""
    return lambda truth, outputs, weights: function(truth, outputs)
