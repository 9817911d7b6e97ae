"""What the report shows of a regression model."""

from collections.abc import Mapping

import numpy as np

from nighttrain.tasks.base.details import Chart, Detail
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.regression.scoring import absolute_errors
from nighttrain.tasks.regression.task import PREDICTION, Regression


class RegressionReporting(Reporting[Regression]):
    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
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

    def row_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return absolute_errors(truth, outputs)

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        return [f"{right:g}, taken for {wrong:g}" for right, wrong in zip(truth, outputs[PREDICTION], strict=True)]
