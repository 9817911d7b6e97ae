"""What the report shows of all forecasts together. `evaluation/forecasts` draws single series."""

from collections.abc import Callable, Mapping

import numpy as np

from nighttrain.tasks.base.details import Chart, Detail
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.forecasting.scoring import covered, scaled_errors
from nighttrain.tasks.forecasting.task import PREDICTION, Forecasting


class ForecastingReporting(Reporting[Forecasting]):
    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
        steps, positions, counts = np.unique(truth["step"], return_inverse=True, return_counts=True)

        def by_step(per_row: Callable[[np.ndarray, Outputs], np.ndarray], models: Mapping[str, Outputs]) -> dict:
            means = {
                name: np.bincount(positions, per_row(truth, of_model)) / counts for name, of_model in models.items()
            }
            return {name: (steps.tolist(), values.round(4).tolist()) for name, values in means.items()}

        errors = by_step(scaled_errors, {**outputs, "seasonal naive": {PREDICTION: truth["naive"]}})
        coverage = by_step(covered, outputs) | {
            "promised": (steps.tolist(), [self.task.promised_coverage] * len(steps))
        }
        return [
            Chart(title="Error by step", kind="lines", x_label="steps ahead", y_label="mase", series=errors),
            Chart(title="Coverage by step", kind="lines", x_label="steps ahead", y_label="coverage", series=coverage),
        ]
