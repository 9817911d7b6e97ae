"""What is stored with a regression model."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from nighttrain.tasks.base.outputs import OutputInfo, Outputs, short_floats
from nighttrain.tasks.base.task import Task

PREDICTION = "prediction"


class Regression(Task):
    kind: Literal["regression"] = "regression"
    mean: float
    deviation: float
    """The mean and the standard deviation of the training labels."""

    @property
    def output_scale(self) -> float:
        return 4 * self.deviation

    def describe_outputs(self) -> dict[str, OutputInfo]:
        return {PREDICTION: OutputInfo("float32", (), "in the label's own units")}

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        return {"prediction": short_floats(outputs[PREDICTION])}

    def explained_values(self, outputs: Outputs, original: Outputs) -> np.ndarray:
        return outputs[PREDICTION].astype(np.float64)
