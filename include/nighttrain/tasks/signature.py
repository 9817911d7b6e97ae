"""A model's contract with its callers: raw, named inputs, and what its outputs mean."""

import keyword
import re
import unicodedata
from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa

from nighttrain.data import images
from nighttrain.data.schema import Column, ColumnType, Schema
from nighttrain.errors import quote
from nighttrain.store import Artifact, Document, Record
from nighttrain.tasks import AnyTask
from nighttrain.tasks.foreign import Adapter

MISSING_DATE = -(2**63)
DTYPES: dict[ColumnType, str] = {"number": "float32", "category": "string", "date": "int64", "image": "uint8"}
MEANINGS: dict[ColumnType, str] = {
    "number": "the value as it is; NaN if missing",
    "category": "UTF-8 text without padding; empty if missing",
    "date": "whole seconds since 1970 in UTC, where a plain date is midnight in {timezone}; the least int64 if missing",
    "image": "upright pixels from 0 to 255",
}

Feed = dict[str, np.ndarray]


class Input(Record):
    name: str
    column: str
    type: ColumnType
    shape: tuple[int, ...] = ()
    """Of one row: (height, width, channels) for an image."""

    def values(self, cells: pa.Array) -> np.ndarray:
        if self.type == "image":
            return np.array([images.pixels(content, self.shape) for content in cells.to_pylist()], np.uint8)
        if self.type == "category":
            return cells.fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False)
        if self.type == "date":
            return cells.fill_null(MISSING_DATE).to_numpy()
        return cells.to_numpy(zero_copy_only=False).astype(np.float32)


class Signature(Record):
    inputs: tuple[Input, ...]
    label: str
    timezone: str
    task: AnyTask

    def feed(self, rows: pa.RecordBatch) -> Feed:
        return {item.name: item.values(rows[item.column]) for item in self.inputs}

    @property
    def columns(self) -> list[Column]:
        return [Column(name=item.column, type=item.type) for item in self.inputs]

    def mismatches(self, schema: Schema) -> list[str]:
        """Why the model cannot be scored on rows of this schema."""
        problems = []
        for item in self.inputs:
            column = schema.column(item.column)
            if column is None or column.name != item.column:
                problems.append(f"it needs the column {quote(item.column)}, which is missing")
            elif column.type != item.type:
                problems.append(f"it needs {quote(item.column)} as {item.type}, and that is now {column.type}")
        if (schema.label.name, schema.label.type) != (self.label, self.task.label_type):
            problems.append(
                f"it predicts the {self.task.label_type} {quote(self.label)}, "
                f"and the label is now the {schema.label.type} {quote(schema.label.name)}"
            )
        return problems


class ModelSummary(Document):
    """The train stage's summary, which a release keeps."""

    id: str
    """A digest of the weights, the preprocessing and the signature."""
    signature: Signature
    split_key: str | None = None
    last_day: date | None = None
    """The newest day among the rows that it trained on."""
    knows_its_rows: bool = True
    """Whether the ids of those rows are stored beside it."""
    adapter: Adapter | None = None
    """For an adopted model, whose inputs and outputs are its own."""
    trained_from: str = ""
    started_from: str | None = None
    """For a warm start: a digest of the data and settings, and the id of the model that it started from."""
    settings: dict[str, str | int | float] = {}
    history: list[dict[str, float | None]] = []
    tensorboard: str | None = None
    warnings: list[str] = []


Model = Artifact[ModelSummary]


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
