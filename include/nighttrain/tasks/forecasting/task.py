"""What is stored with a forecasting model."""

import math
from collections.abc import Sequence
from typing import Literal

from nighttrain.errors import counted
from nighttrain.features.date.timezones import DAY
from nighttrain.features.inputs import Shapes, inputs_for
from nighttrain.features.schema import Input, Schema, Steps, Timeline
from nighttrain.features.steps import StepsType
from nighttrain.tasks.base.outputs import OutputInfo, Outputs, short_floats
from nighttrain.tasks.base.task import Task

PREDICTION, QUANTILES = "prediction", "quantiles"


class Forecasting(Task):
    """The model gives a whole horizon at once. Metrics and `prediction_columns` take one step for each row."""

    kind: Literal["forecasting"] = "forecasting"
    timeline: Timeline
    timezone: str
    quantiles: tuple[float, ...]
    steps: dict[str, Steps]
    """The run of values that the model takes of the label and of each column that changes over time."""
    fixed: tuple[str, ...]
    """The columns that have one value for a series. The model takes the newest that is known at the origin."""
    trained_on: tuple[int, int]
    """The times of the first and the last training row."""
    deviation: float
    is_count: bool
    """Whether the label holds whole numbers of 0 or more."""
    validation_rows: int = 1
    widening: float = 1
    """The quantiles are moved this many times as far from the median, so that they cover what they promise."""

    @property
    def history(self) -> int:
        return next(steps.past for steps in self.steps.values() if steps.is_label)

    @property
    def promised_coverage(self) -> float:
        """A single quantile is the upper end of an interval that has no lower one."""
        return self.quantiles[-1] - (self.quantiles[0] if len(self.quantiles) > 1 else 0)

    @property
    def quantile_names(self) -> list[str]:
        return [f"p{100 * level:g}" for level in self.quantiles]

    @property
    def days_ahead(self) -> int:
        return math.ceil(self.timeline.horizon * self.timeline.frequency.length / DAY)

    @property
    def output_scale(self) -> float:
        return 4 * self.deviation

    @property
    def fitted_settings(self) -> dict[str, str]:
        return {"history": counted(self.history, "step"), "intervals widened by": f"{self.widening:.2f}"}

    def inputs(self, schema: Schema, shapes: Shapes) -> tuple[Input, ...]:
        def as_run(item: Input) -> Input:
            steps = self.steps[item.column]
            return item.model_copy(
                update={"type": StepsType.name, "shape": (steps.past + steps.future,), "steps": steps}
            )

        inputs = inputs_for((schema.label, *schema.features), shapes)
        return tuple(as_run(item) if item.column in self.steps else item for item in inputs)

    def mismatches(self, schema: Schema) -> list[str]:
        ours, theirs = self.timeline, schema.timeline
        if theirs is None:
            return ["it forecasts time series, and the task is now another"]
        if ours.frequency != theirs.frequency:
            return [f"it has a step every {ours.frequency}, and the data now has one every {theirs.frequency}"]
        if ours.horizon < theirs.horizon:
            return [f"it forecasts {counted(ours.horizon, 'step')}, and the horizon is now {theirs.horizon:,}"]
        return []

    def purpose(self, label: str) -> str:
        steps = counted(self.timeline.horizon, "step")
        return f"Forecasts {label} for the next {steps}, one every {self.timeline.frequency}"

    def describe_outputs(self) -> dict[str, OutputInfo]:
        horizon, levels = self.timeline.horizon, f"the quantiles {', '.join(f'{level:g}' for level in self.quantiles)}"
        return {
            PREDICTION: OutputInfo("float32", (horizon,), "the median of each coming step, in the label's own units"),
            QUANTILES: OutputInfo(
                "float32", (horizon, len(self.quantiles)), f"{levels} of each step", convention=levels
            ),
        }

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        quantiles = zip(self.quantile_names, outputs[QUANTILES].T, strict=True)
        return {"prediction": short_floats(outputs[PREDICTION])} | {name: short_floats(of) for name, of in quantiles}
