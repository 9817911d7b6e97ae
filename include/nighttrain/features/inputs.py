"""From a run's columns to a model's raw, named inputs."""

import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.features.registry import INPUT_TYPES, type_of
from nighttrain.features.schema import Column, Input

Shapes = Mapping[str, tuple[int, ...]]
"""The shapes that a recipe has chosen, by the name of the feature type."""


def inputs_for(features: Sequence[Column], shapes: Shapes) -> tuple[Input, ...]:
    names = _input_names([column.name for column in features])
    return tuple(
        Input(
            name=names[column.name],
            column=column.name,
            type=column.type,
            shape=shapes.get(column.type, INPUT_TYPES[column.type].shape),
            windowing=column.windowing,
        )
        for column in features
    )


def missing_values(item: Input, rows: int) -> np.ndarray:
    """Return what a caller gives for an input whose value is missing."""
    return from_values(item, [None] * rows)


def from_values(item: Input, values: Sequence[Any]) -> np.ndarray:
    """Make an input's array from plain values, in the form that `InputType.made_up_values` describes."""
    kind = INPUT_TYPES[item.type]
    if kind.given_as == "array":
        return np.array([np.resize(value or [0], item.shape) for value in values], kind.dtype)
    column = Column(name=item.column, type=item.type)
    rows = pa.record_batch({item.column: pa.array(values, type_of(column).arrow_type(column))})
    return kind.to_input(item, rows, np.arange(len(values)))


def _input_names(columns: Sequence[str]) -> dict[str, str]:
    """An input has its column's name where TensorFlow allows that, and otherwise the nearest name that it allows."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    # Columns whose names need no change go first, so that no changed name can take theirs.
    for position, column in sorted(enumerate(columns, 1), key=lambda pair: _allowed(pair[1]) != pair[1]):
        base = _allowed(column) or f"input_{position}"
        name, repeat = base, 1
        while _as_tensorflow_compares(name) in taken:
            repeat += 1
            name = f"{base}_{repeat}"
        taken.add(_as_tensorflow_compares(name))
        names[column] = name
    return names


def _as_tensorflow_compares(name: str) -> str:
    return re.sub(r"\W", "_", name).lower()


def _allowed(name: str) -> str:
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", plain)
    if plain != name or not plain[:1].isalnum():
        plain = plain.strip("_.-")
    if plain[:1].isdigit():
        return f"input_{plain}"
    return f"{plain}_" if keyword.iskeyword(plain) or plain == "self" else plain
