"""Known answers: a few made-up inputs with the outputs that a file gives for them.

A client runs them before it trusts a file. That shows faults of a device's runtime that cannot be seen at export.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nighttrain.features.inputs import from_values
from nighttrain.features.registry import input_type_of
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.lite.runtime import LiteModel
from nighttrain.store import Document, Record
from nighttrain.tasks.base.outputs import short_floats
from nighttrain.tasks.signature import Signature

KNOWN_ANSWERS = "known_answers.json"

_CASES = 4
# The difference that other hardware may cause, as a share of an output's range, by the bit width of the weights.
_TOLERANCES = {32: 0.001, 16: 0.001, 8: 0.06}


class KnownCase(Record):
    inputs: dict[str, Any]
    """Each input has a number, a text, a date as seconds since 1970, null, or a list to repeat until it is full."""
    outputs: dict[str, list[float]]
    """Each output that is checked has all its values, flattened."""


class KnownAnswers(Document):
    classes: tuple[str, ...]
    """The names of the classes, in order. They are here so that a client needs only this file and the model."""
    tolerances: dict[str, float] = {}
    """The largest difference that is allowed in any value of each output."""
    cases: list[KnownCase] = []
    """A file that was adopted or has Flex ops has none."""

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


def known_answers(
    file: LiteModel, signature: Signature, statistics: Mapping[str, ColumnStatistics], bits: int
) -> KnownAnswers:
    """Make up inputs that resemble the data with these statistics, and run the file on them."""
    values = {}
    for item in signature.all_inputs:
        made_up = input_type_of(item).made_up_values(statistics.get(item.column, ColumnStatistics()))
        values[item.name] = [made_up[case % len(made_up)] for case in range(_CASES)]
    outputs = file({item.name: from_values(item, values[item.name]) for item in signature.all_inputs})

    # An index or a box can jump when a score moves by a rounding error, so only the smooth outputs are checked.
    checked = {
        name: outputs[name].reshape(_CASES, -1).astype(np.float32)
        for name, output in signature.task.describe_outputs().items()
        if output.dtype != "int32" and output.holds != "boxes"
    }
    cases = [
        KnownCase(
            inputs={name: of_input[case] for name, of_input in values.items()},
            outputs={name: short_floats(of_output[case]) for name, of_output in checked.items()},
        )
        for case in range(_CASES)
    ]
    tolerances = {name: _tolerance(outputs[name], signature.task.output_scale, bits) for name in checked}
    return KnownAnswers(classes=tuple(signature.task.class_names), tolerances=tolerances, cases=cases)


def _tolerance(values: np.ndarray, scale: float, bits: int) -> float:
    if values.dtype == np.uint8:
        return 1 + 255 * _TOLERANCES[bits]
    # A value far from zero has rounding errors of its own, however little it varies.
    return float(f"{scale * _TOLERANCES[bits] + 1e-5 * np.abs(values).max():.3g}")
