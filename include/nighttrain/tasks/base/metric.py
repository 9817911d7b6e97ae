"""What the gate needs to know about a metric: its value, its sampling error, and how much it varies by luck."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nighttrain.tasks.base.outputs import Outputs

Scale = Literal["share", "error", "explained variance"]

# Two training runs that differ only in their seed can differ by this share of the squared error that they leave.
# benchmarks/gate_trained.py measures what follows from these two numbers.
_LUCK = 0.05
_MOST_LUCK_IN_A_SHARE = 0.005


@dataclass(frozen=True)
class Metric:
    formula: Callable[[np.ndarray, Outputs], float]
    """Computes the metric from the truth and the outputs. It gives NaN where the metric is not defined."""
    influence: Callable[[np.ndarray, Outputs], np.ndarray]
    """Gives each row's part in the sampling error. Standard errors are computed from these."""
    scale: Scale = "share"
    """A share runs from 0 up to a perfect 1. An error is perfect at 0. Explained variance has no lower bound."""
    one_sided: bool = False
    """Whether a model that always gives the same answer can score perfectly, as it can for recall."""
    cases: Callable[[np.ndarray], float] = len
    """Counts the rows on which the value really rests. For recall, those are the positive rows."""

    @property
    def higher_is_better(self) -> bool:
        return self.scale != "error"

    def value(self, truth: np.ndarray, outputs: Outputs) -> float:
        """Compute the metric. A share is clipped, because rounding errors can take it just past 1."""
        value = self.formula(truth, outputs)
        return float(np.clip(value, 0, 1)) if self.scale == "share" else value

    def gain(self, value: float, over: float) -> float:
        """Return the improvement of `value` on `over`. It is positive if `value` is better, for any metric."""
        return value - over if self.higher_is_better else over - value

    def luck(self, value: float) -> float:
        """Return the loss that another seed alone could cause, for a model that scores this value."""
        if self.scale == "error":
            return _LUCK / 2 * abs(value)
        luck = _LUCK * (1 - value)
        return min(luck, _MOST_LUCK_IN_A_SHARE) if self.scale == "share" else luck

    def row_effect(self, value: float, truth: np.ndarray) -> float:
        """Estimate how far one more wrong row would move this value. No test set can resolve anything finer."""
        size = {"share": 1, "error": 2 * abs(value), "explained variance": 4 * (1 - value)}[self.scale]
        return size / max(self.cases(truth), 1)


def mean_of(per_row: Callable[[np.ndarray, Outputs], np.ndarray], scale: Scale) -> Metric:
    """Return a metric that is the mean of one value for each row."""

    def mean(truth: np.ndarray, outputs: Outputs) -> float:
        return float(per_row(truth, outputs).mean())

    def influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        values = per_row(truth, outputs)
        return values - values.mean()

    return Metric(mean, influence, scale)
