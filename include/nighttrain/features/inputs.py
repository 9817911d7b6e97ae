"""A model's raw, named inputs, and how rows become them."""

import keyword
import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from nighttrain.features.image import decoding
from nighttrain.features.schema import Column, ColumnType
from nighttrain.ingest.splits import mix
from nighttrain.store import Record

InputType = ColumnType | Literal["noise"]

MISSING_INTEGER = -(2**63)
DTYPES: dict[InputType, str] = {
    "number": "float32",
    "category": "string",
    "date": "int64",
    "image": "uint8",
    "noise": "float32",
}
MEANINGS: dict[InputType, str] = {
    "number": "the value as it is; NaN if missing",
    "category": "UTF-8 text without padding; empty if missing",
    "date": "whole seconds since 1970 in UTC, where a plain date is midnight in {timezone}; the least int64 if missing",
    "image": "upright pixels from 0 to 255",
    "noise": "random numbers from the standard normal distribution",
}

Feed = dict[str, np.ndarray]


class Input(Record):
    name: str
    column: str
    """Empty for noise, which no column holds."""
    type: InputType
    shape: tuple[int, ...] = ()
    """Of one row: (height, width, channels) for an image."""

    def values(self, cells: pa.Array) -> np.ndarray:
        if self.type == "image":
            return np.array([decoding.pixels(content, self.shape) for content in cells.to_pylist()], np.uint8)
        if self.type == "category":
            return cells.fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False)
        if self.type == "date":
            return cells.fill_null(MISSING_INTEGER).to_numpy()
        return cells.to_numpy(zero_copy_only=False).astype(np.float32)


def fixed_normal(seeds: np.ndarray, size: int) -> np.ndarray:
    """So many standard normal numbers for each seed. Unlike NumPy's generators, this is the same in every version."""
    counters = mix(seeds.astype(np.uint64) + np.uint64(1))[:, None] + np.arange(2 * size, dtype=np.uint64)
    radius, angle = np.split(((mix(counters) >> np.uint64(11)) + 0.5) / 2.0**53, 2, axis=1)
    return (np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)).astype(np.float32)


def inputs_for(features: Sequence[Column], image_shape: tuple[int, ...] = ()) -> tuple[Input, ...]:
    """An input has its column's name where TensorFlow allows that, and the nearest that it does allow otherwise."""
    taken: set[str] = set()
    names = {}
    for position, column in sorted(enumerate(features, 1), key=lambda item: _allowed(item[1].name) != item[1].name):
        name = base = _allowed(column.name) or f"input_{position}"
        repeat = 1
        while (unique := re.sub(r"\W", "_", name).lower()) in taken:
            name = f"{base}_{(repeat := repeat + 1)}"
        taken.add(unique)
        names[column.name] = name
    return tuple(
        Input(name=names[column.name], column=column.name, type=column.type, shape=image_shape) for column in features
    )


def _allowed(name: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", plain)
    if plain != name or not plain[:1].isalnum():
        plain = plain.strip("_.-")
    if plain[:1].isdigit():
        return f"input_{plain}"
    return f"{plain}_" if keyword.iskeyword(plain) or plain == "self" else plain
