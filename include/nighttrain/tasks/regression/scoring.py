"""How a regression model is judged."""

import numpy as np
import pyarrow as pa

from nighttrain.models.reference import ReferenceModel
from nighttrain.tasks.base.metric import Metric, mean_of
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.regression.task import PREDICTION, Regression

# How far two answers may be apart, in standard deviations of the label, by the bits of the weights.
_SAME_WITHIN = {32: 1e-4, 16: 0.01, 8: 0.15}


class RegressionScoring(Scoring[Regression]):
    def truth(self, labels: pa.Array) -> np.ndarray:
        return labels.to_numpy().astype(np.float64)

    @property
    def default_metric(self) -> str:
        return "rmse"

    def metrics(self) -> dict[str, Metric]:
        return {
            "rmse": Metric(rmse, rmse_influence, "error"),
            "mae": mean_of(absolute_errors, "error"),
            "r2": Metric(_r2, _r2_influence, "explained variance"),
        }

    def trivial(self, rows: int) -> Outputs:
        return {PREDICTION: np.full(rows, self.task.mean)}

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        return np.isclose(
            theirs[PREDICTION], ours[PREDICTION], rtol=1e-6, atol=_SAME_WITHIN[bits] * self.task.deviation
        )

    def reference_outputs(self, model: ReferenceModel, training_truth: np.ndarray) -> Outputs:
        return {PREDICTION: model.values(training_truth)}

    def extreme_labels(self, truth: np.ndarray) -> np.ndarray:
        return _dominant(np.abs(truth - np.median(truth)))

    def extreme_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return _dominant(absolute_errors(truth, outputs))


def absolute_errors(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    return np.abs(outputs[PREDICTION] - truth)


def _dominant(distances: np.ndarray) -> np.ndarray:
    """Mark the few rows that each lie ten deviations out, and weigh as much as a tenth of the ordinary rows together.

    "Few" means three rows, or one in a thousand if that is more. Where most distances are zero, as with insurance
    claims, it is at most a tenth of the others, since those are the rows that matter.
    """
    few = min(max(3, len(distances) // 1000), int(np.count_nonzero(distances)) // 10)
    if not few:
        return np.zeros(len(distances), bool)
    squares = np.square(distances)
    ordinary = np.partition(squares, -few)[:-few]
    return squares > max(100 * ordinary.mean(), ordinary.sum() / 10, ordinary.max())


def rmse(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> float:
    return float(np.sqrt(np.average((outputs[PREDICTION] - truth) ** 2, weights=weights)))


def rmse_influence(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
    value = rmse(truth, outputs, weights)
    return ((outputs[PREDICTION] - truth) ** 2 - value**2) / (2 * value or 1)


def _r2(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> float:
    variance = float(np.average(_squared_deviations(truth, weights), weights=weights))
    return 1 - rmse(truth, outputs, weights) ** 2 / variance if np.ptp(truth) else np.nan


def _r2_influence(truth: np.ndarray, outputs: Outputs, weights: np.ndarray) -> np.ndarray:
    squares, spread = (outputs[PREDICTION] - truth) ** 2, _squared_deviations(truth, weights)
    variance = np.average(spread, weights=weights)
    return (np.average(squares, weights=weights) / variance * spread - squares) / variance


def _squared_deviations(truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (truth - np.average(truth, weights=weights)) ** 2
