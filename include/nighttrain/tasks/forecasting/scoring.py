"""How forecasts are judged. Each row is one step of one forecast."""

import numpy as np
import pyarrow as pa

from nighttrain.tasks.base.metric import Metric, mean_of
from nighttrain.tasks.base.outputs import Outputs, take
from nighttrain.tasks.base.scoring import PredictionInterval, Scoring
from nighttrain.tasks.forecasting.task import PREDICTION, QUANTILES, Forecasting
from nighttrain.tasks.regression.scoring import rmse, rmse_influence

TRUTH = np.dtype([("actual", "f8"), ("naive", "f8"), ("scale", "f8"), ("step", "i4")])
"""What happened, its seasonal naive forecast, the series' usual seasonal change, and how many steps ahead it was."""

# How far two answers may be apart, as a share of the forecast's size and spread, by the bits of the weights.
_SAME_WITHIN = {32: 1e-4, 16: 0.01, 8: 0.15}


class ForecastingScoring(Scoring[Forecasting]):
    trivial_rule = "repeats the last season"
    trivial_is_useful = True
    daily_variation = 0.4  # All forecasts of a day miss together when that day is unusual.

    def truth(self, labels: pa.Array) -> np.ndarray:
        return np.rec.fromarrays([labels.field(name).to_numpy() for name in TRUTH.names or ()], TRUTH).view(np.ndarray)

    @property
    def default_metric(self) -> str:
        return "mase"

    def metrics(self) -> dict[str, Metric]:
        return {
            "mase": mean_of(scaled_errors, "error"),
            "mae": mean_of(absolute_errors, "error"),
            "rmse": Metric(
                lambda truth, *rest: rmse(truth["actual"], *rest),
                lambda truth, *rest: rmse_influence(truth["actual"], *rest),
                "error",
            ),
            "coverage": mean_of(covered, "share"),
        }

    def measure(
        self, truth: np.ndarray, outputs: Outputs, weights: np.ndarray | None = None
    ) -> dict[str, float | None]:
        return super().measure(*single_steps(truth, outputs), weights)

    def trivial(self, rows: int) -> Outputs:
        return self._without_interval(np.zeros(rows))

    def trivial_for(self, labels: pa.Array) -> Outputs:
        return self._without_interval(labels.field("naive").to_numpy())

    @property
    def interval(self) -> PredictionInterval:
        return PredictionInterval("coverage", self.task.promised_coverage, self.task.is_count)

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        expected = np.column_stack([ours[PREDICTION], ours[QUANTILES]])
        size = np.ptp(expected, axis=1) + 0.1 * np.abs(ours[PREDICTION]) + 0.01 * self.task.deviation
        differences = np.abs(np.column_stack([theirs[PREDICTION], theirs[QUANTILES]]) - expected)
        return differences.max(axis=1) <= _SAME_WITHIN[bits] * size

    def _without_interval(self, values: np.ndarray) -> Outputs:
        return {PREDICTION: values, QUANTILES: np.repeat(values[:, None], len(self.task.quantiles), axis=1)}


def single_steps(truth: np.ndarray, outputs: Outputs) -> tuple[np.ndarray, Outputs]:
    """Training has a whole horizon in each row, with gaps. Return the steps that have a value, one in each row."""
    if truth.ndim == 1:
        return truth, outputs
    known = ~np.isnan(truth["actual"])
    return truth[known], take(outputs, known)


def absolute_errors(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    return np.abs(outputs[PREDICTION] - truth["actual"])


def scaled_errors(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    return absolute_errors(truth, outputs) / truth["scale"]


def covered(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    quantiles = outputs[QUANTILES]
    lowest = quantiles[:, 0] if quantiles.shape[1] > 1 else -np.inf
    return ((truth["actual"] >= lowest) & (truth["actual"] <= quantiles[:, -1])).astype(float)
