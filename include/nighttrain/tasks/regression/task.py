"""Predicting a number."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, SpecError, quote
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.spec import Spec
from nighttrain.tasks.base.details import Chart, Detail
from nighttrain.tasks.base.metric import Metric, Outputs, mean_of
from nighttrain.tasks.base.task import OutputInfo, Task

if TYPE_CHECKING:
    from nighttrain.tasks.base.head import Head

PREDICTION = "prediction"

# How far two answers may be apart, in standard deviations of the label, by the bits of the weights.
_SAME_WITHIN = {32: 1e-4, 16: 0.01, 8: 0.15}


class Regression(Task):
    adoptable: ClassVar[bool] = True

    kind: Literal["regression"] = "regression"
    mean: float
    deviation: float

    @classmethod
    def fit(cls, spec: Spec, examples: ExamplesArtifact, previous: Task | None, image_shape: tuple[int, ...]) -> Self:
        name = examples.summary.columns.label.name
        label = examples.summary.train.columns[name]
        if label.minimum == label.maximum:
            raise DataError(f"The label {quote(name)} is {label.mean:g} in every training row. Check data.label.")
        return cls(mean=label.mean, deviation=label.variance**0.5)

    @property
    def default_metric(self) -> str:
        return "rmse"

    def metrics(self) -> dict[str, Metric]:
        return {
            "rmse": Metric(_rmse, _rmse_influence, "error"),
            "mae": mean_of(self.badness, "error"),
            "r2": Metric(_r2, _r2_influence, "explained variance"),
        }

    def head(self) -> "Head":
        from nighttrain.tasks.dense.head import RegressionHead

        return RegressionHead(self.mean, self.deviation, PREDICTION)

    def truth(self, labels: pa.Array) -> np.ndarray:
        return labels.to_numpy().astype(np.float64)

    def trivial(self, rows: int) -> Outputs:
        return {PREDICTION: np.full(rows, self.mean)}

    def describe(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        return {"prediction": [float(str(value)) for value in outputs[PREDICTION]]}

    def describe_outputs(self) -> dict[str, OutputInfo]:
        return {PREDICTION: OutputInfo("float32", (), "in the label's own units")}

    def badness(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return np.abs(outputs[PREDICTION] - truth)

    def extreme_labels(self, truth: np.ndarray) -> np.ndarray:
        return _dominant(np.abs(truth - np.median(truth)))

    def extreme_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return _dominant(self.badness(truth, outputs))

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        return np.isclose(theirs[PREDICTION], ours[PREDICTION], rtol=1e-6, atol=_SAME_WITHIN[bits] * self.deviation)

    def interpret(self, raw: np.ndarray, logits: bool) -> Outputs:
        if raw.shape[1] != 1:
            raise SpecError(f"The model gives {raw.shape[1]} values for each row, and regression needs one.")
        return {PREDICTION: raw[:, 0]}

    def details(self, truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Detail]:
        shown = slice(None, None, max(1, len(truth) // 500))
        name, first = next(iter(outputs.items()))
        actual, predicted = truth[shown], first[PREDICTION][shown]
        return [
            Chart(
                title="Predicted against actual",
                kind="points",
                x_label="actual",
                y_label="predicted",
                series={name: (actual.tolist(), predicted.tolist())},
                diagonal=True,
            ),
            Chart(
                title="Residuals",
                kind="points",
                x_label="predicted",
                y_label="actual minus predicted",
                series={name: (predicted.tolist(), (actual - predicted).tolist())},
            ),
        ]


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


def _rmse(truth: np.ndarray, outputs: Outputs) -> float:
    return float(np.sqrt(np.mean((outputs[PREDICTION] - truth) ** 2)))


def _rmse_influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    squares = (outputs[PREDICTION] - truth) ** 2
    return (squares - squares.mean()) / (2 * np.sqrt(squares.mean()) or 1)


def _r2(truth: np.ndarray, outputs: Outputs) -> float:
    return 1 - _rmse(truth, outputs) ** 2 / float(truth.var()) if np.ptp(truth) else np.nan


def _r2_influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    squares, spread = (outputs[PREDICTION] - truth) ** 2, (truth - truth.mean()) ** 2
    return (squares.mean() / spread.mean() * spread - squares) / spread.mean()
