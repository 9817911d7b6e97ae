"""Steps: a run of one column's values in a time series. The records hold single values, and a panel cuts the runs."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.errors import counted, quote
from nighttrain.features.base import InputType, Snippet, TensorForm
from nighttrain.features.schema import Input, Steps
from nighttrain.features.statistics import ColumnStatistics


class StepsType(InputType):
    name = "steps"
    dtype = "float32"
    meaning = "the oldest first, and NaN for a missing one"
    encoder = "nighttrain.features.steps.encoder:StepsEncoder"

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return rows[item.column].flatten().to_numpy().reshape(len(rows), *item.shape)

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        meaning = f"{self.convention(item)}; {self.meaning}"
        if (categories := steps_of(item).categories) is not None:
            codes = [f"{code} for {quote(name, len(name))}" for code, name in enumerate(categories, 1)]
            meaning += f"; {', '.join([*codes, '0 for anything else'])}"
        # The model card treats braces as placeholders.
        return TensorForm(self.dtype, item.shape, meaning.replace("{", "{{").replace("}", "}}"))

    def convention(self, item: Input) -> str:
        steps = steps_of(item)
        coming = f" and the next {steps.future:,}" if steps.future else ""
        return f"the last {counted(steps.past, 'value')}{coming}, one every {steps.frequency}"

    def instructions(self, item: Input) -> str | None:
        if not steps_of(item).is_label:
            return None
        return (
            f"Give {quote(item.name)} up to the newest step, and the date of the step after that, which is the first "
            "to be forecast. Fill the start of a short history with NaN."
        )

    def made_up_values(self, statistics: ColumnStatistics) -> list[Any]:
        if not statistics.quantiles:
            return [[0, 0, 1], [2, 0, 0, 0, 1]]
        swing = math.sqrt(statistics.variance) / 2
        return [(statistics.median + swing * np.array(wave)).tolist() for wave in super().made_up_values(statistics)]

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"np.ones((1, {item.shape[0]}), np.float32)")

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"arrayOf(FloatArray({item.shape[0]}) {{ 1f }})")


def steps_of(item: Input) -> Steps:
    assert item.steps, "The task sets it."
    return item.steps
