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
    scale: Literal["linear", "log"] = "linear"
    never_negative: bool = False
    highest: float = 0
    """On the log scale, no prediction is higher than this, since an exponential soon overshoots on unusual inputs."""
    tweedie_power: float = 1.8
    """At 2, only relative errors would count, but no label could be zero. At 1, large labels would dominate."""
    suggests_log_scale: bool = False

    @property
    def warnings(self) -> Sequence[str]:
        if not self.suggests_log_scale:
            return ()
        return (
            "The label has a long tail, and the model keeps the current release's linear scale, on which small values "
            "are predicted poorly. Set train.label_scale to log, which needs no change in the app, or to linear to end "
            "this warning.",
        )

    @property
    def output_scale(self) -> float:
        return 4 * self.deviation

    def describe_outputs(self) -> dict[str, OutputInfo]:
        meaning = "in the label's own units" + (", and never negative" if self.never_negative else "")
        meaning += " (the model learned it on a log scale)" if self.scale == "log" else ""
        return {PREDICTION: OutputInfo("float32", (), meaning)}

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        return {"prediction": short_floats(outputs[PREDICTION])}

    def explained_values(self, outputs: Outputs, original: Outputs) -> np.ndarray:
        return outputs[PREDICTION].astype(np.float64)
