"""From a batch of cells to typed rows, and the reason for each row that cannot be used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import SpecError, quote
from nighttrain.features.boxes.cells import relabelled
from nighttrain.features.cells import cell_at, per_distinct
from nighttrain.features.date.parsing import parse_dates
from nighttrain.features.image.traits import Inspected, inspect_images
from nighttrain.features.number.parsing import numbers
from nighttrain.features.schema import IMAGE, Column, fold
from nighttrain.ingest.inference.survey import categories_of, column_of
from nighttrain.ingest.readers import Source
from nighttrain.ingest.readers.base import RawBatch
from nighttrain.spec import Spec


@dataclass(frozen=True)
class ParsedRows:
    rows: pa.RecordBatch
    """Numbers are int64 if their column is whole, else float64; dates int64; images bytes; the rest text."""
    keys: pa.Array | None
    problems: dict[int, str]
    """For each row that cannot be used, by its index, a message that starts with its place."""
    images: Inspected | None
    refused: frozenset[int]
    """The rows among the problems whose class is left out on purpose. They do not count against data.max_skipped."""

    @property
    def usable(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.rows)), list(self.problems))

    def skips(self, source: Source, batch: RawBatch) -> list[tuple[int, str]]:
        """The position and the message of each row that could not be read or cannot be used, in order."""
        unread = [(row.position, f"{source.place(row.position)}: {row.reason}") for row in batch.unread]
        return sorted([*unread, *((int(batch.positions[row]), message) for row, message in self.problems.items())])


@dataclass(frozen=True)
class RowParser:
    spec: Spec
    columns: Sequence[Column]
    spellings: Mapping[str, str]
    label: str | None = None
    renamed_labels: Mapping[str, str] = field(default_factory=dict)
    key: str | None = None
    refused_classes: Mapping[str, str] = field(default_factory=dict)
    """The labels that get no class, each with the reason."""

    def parse(self, source: Source, batch: RawBatch) -> ParsedRows:
        values, problems = {}, {}
        for column in self.columns:
            cells = column_of(batch, column.name)
            values[column.name], bad = self._values(column, batch)
            needed = column.name == self.label or column.type == "image" or self._dates_the_row(column)
            unusable = values[column.name].is_null().to_numpy(zero_copy_only=False) if needed else bad
            for row in np.flatnonzero(unusable).tolist():
                if row not in problems:
                    cell = cell_at(cells, row)
                    why = self._misread(column, cell) if bad[row] else self._absent(source, column, cell)
                    problems[row] = f"{source.place(batch.positions[row])}{why}"
        images = inspect_images(values[IMAGE]) if any(column.type == "image" for column in self.columns) else None
        for row, why in images.problems.items() if images else ():
            problems.setdefault(row, f"{source.place(batch.positions[row])}: {why}")
        refused = {
            row: f"{source.place(batch.positions[row])}: the label {quote(name)} {self.refused_classes[name]}."
            for row, name in self._refused_labels(values)
        }
        return ParsedRows(pa.record_batch(values), self._keys(batch), problems | refused, images, frozenset(refused))

    def _refused_labels(self, values: Mapping[str, pa.Array]) -> list[tuple[int, str]]:
        if not (self.label and self.refused_classes):
            return []
        labels = values[self.label]
        rows = pc.indices_nonzero(pc.is_in(labels, pa.array(list(self.refused_classes))))
        return list(zip(rows.to_pylist(), labels.take(rows).to_pylist(), strict=True))

    def _values(self, column: Column, batch: RawBatch) -> tuple[pa.Array, np.ndarray]:
        data, cells = self.spec.data, column_of(batch, column.name)
        if pa.types.is_large_binary(cells.type) != (column.type == "image"):
            kind = {"image": pa.large_binary(), "category": pa.string()}.get(column.type, pa.int64())
            return pa.nulls(len(cells), kind), cells.is_valid().to_numpy(zero_copy_only=False)
        if column.type == "number":
            values, bad = numbers(cells, self.spellings[column.name], data.missing)
            return values.cast(pa.int64() if column.whole else pa.float64(), safe=False), bad
        if column.type == "date":
            return parse_dates(cells, self.spellings[column.name], self.spec.timezone, data.missing, data.date_format)
        if column.type == "boxes":
            if self.renamed_labels or self.refused_classes:
                cells = relabelled(cells, self.renamed_labels, self.refused_classes)
            return cells, np.zeros(len(cells), bool)
        values = cells if column.type == "image" else categories_of(self.spec, batch, column.name)
        if column.name == self.label and self.renamed_labels:
            rename = self.renamed_labels.get
            values = per_distinct(values, lambda names: pa.array([rename(n, n) for n in names.to_pylist()], "str"))
        return values, np.zeros(len(cells), bool)

    def _keys(self, batch: RawBatch) -> pa.Array | None:
        if self.key:
            return categories_of(self.spec, batch, self.key)
        if self.spec.data.split.key and batch.file_names is not None:
            return keys_from_names(self.spec.data.split.key, batch.file_names)
        return None

    def _dates_the_row(self, column: Column) -> bool:
        return self.label is not None and fold(column.name) == fold(self.spec.data.date_column or "")

    def _misread(self, column: Column, cell: object) -> str:
        spec = self.spec.file.name
        advice = f"If that means missing, add it to data.missing in {spec}."
        if column.type == "date":
            advice = f"Set data.date_format in {spec} or, if that means missing, add it to data.missing."
        elif column.name == self.label:
            advice += " If the labels are classes, set task: classification."
        return (
            f", column {quote(column.name)}: expected {_ARTICLES[column.type]}, got {quote(str(cell).strip())}. "
            f"{advice}"
        )

    def _absent(self, source: Source, column: Column, cell: object) -> str:
        if source.label_column and column.name == self.label:
            return (
                ": it has no class. An image belongs in a folder named for its class, an IDX file beside its labels. "
                "If only train/ has classes, make that folder data.source."
            )
        if column.type == "category" and isinstance(cell, str) and cell.strip():
            return (
                f", column {quote(column.name)}: expected the label, got {quote(cell.strip())}, which means missing. "
                "If it is a class, give the column the type category in data.types."
            )
        what = "the label" if column.name == self.label else _ARTICLES[column.type]
        return f", column {quote(column.name)}: expected {what}, and it is missing."


_ARTICLES = {"number": "a number", "date": "a date", "image": "an image", "category": "a category"}


def keys_from_names(pattern: str, file_names: Sequence[str]) -> pa.Array:
    """The part of each name that the pattern's first group matches, or the whole pattern if it has none."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise SpecError(
            f"data.split.key: for images, expected a regular expression, got {quote(pattern)} ({error})."
        ) from None
    matches = map(compiled.search, file_names)
    return pc.cast(pa.array([match and match[min(compiled.groups, 1)] for match in matches]), pa.string())
