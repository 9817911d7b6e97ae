"""The label of a row that may have several classes, or none. A value has their names in order, joined by SEPARATOR."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import listing, quote
from nighttrain.features.base import ColumnType, ParsedColumn, ParseOptions, Slices
from nighttrain.features.category import MOST_SLICES
from nighttrain.features.category.drift import CategoryDrift
from nighttrain.features.category.parsing import parse_categories
from nighttrain.features.cells import as_text, per_distinct
from nighttrain.features.drift import DriftTest
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column
from nighttrain.features.statistics import ColumnStatistics

SEPARATOR = "\x1f"
_LABEL_COUNT = "labels in the row"


class LabelsType(ColumnType):
    name = "labels"
    description = "labels"
    has_classes = True
    has_several_classes = True

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        """Ingest has already joined each row's labels. Each is read as a category, and an empty cell has none."""

        def convert(distinct: pa.Array) -> pa.Array:
            lists = pc.split_pattern(distinct, SEPARATOR)
            names = parse_categories(lists.flatten(), options.reading.missing, literal=options.declared)
            return _joined(pa.ListArray.from_arrays(lists.offsets, names).to_pylist())

        return ParsedColumn(per_distinct(as_text(cells).fill_null(""), convert))

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.string()

    def class_names(self, values: pa.Array) -> pa.Array:
        return rows_and_names(values)[1]

    def relabel(self, values: pa.Array, renamed: Mapping[str, str], refused: Container[str]) -> pa.Array:
        def convert(distinct: pa.Array) -> pa.Array:
            rows = ([renamed.get(name, name) for name in _names(value)] for value in distinct.to_pylist())
            return _joined([name for name in names if name not in refused] for names in rows)

        return per_distinct(values, convert)

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        numbers, names = rows_and_names(rows[column.name])
        return {column.name: names, _LABEL_COUNT: pa.array(np.bincount(numbers, minlength=len(rows)))}

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return {column.name: CategoryDrift(), _LABEL_COUNT: NumberDrift()}

    def slices(self, column: Column, values: pa.Array, edges: tuple[float, ...], timezone: str) -> Slices | None:
        return None if edges else _slices_by_label(values)

    def to_text(self, value: Any, timezone: str) -> str:
        return ", ".join(_names(value))

    def to_json(self, value: Any, timezone: str) -> list[str]:
        return _names(value)

    def summary(self, statistics: ColumnStatistics) -> str:
        return listing(statistics.categories, 5)


def rows_and_names(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return every label of every row, and the number of the row that it belongs to."""
    lists = pc.split_pattern(values, SEPARATOR)
    names = lists.flatten()
    is_a_name = pc.not_equal(names, "")
    return pc.list_parent_indices(lists).filter(is_a_name).to_numpy(), names.filter(is_a_name)


def _names(value: str) -> list[str]:
    return value.split(SEPARATOR) if value else []


def _joined(rows: Iterable[Iterable[str | None]]) -> pa.Array:
    return pa.array([SEPARATOR.join(sorted(set(filter(None, names)))) for names in rows], pa.string())


def _slices_by_label(values: pa.Array) -> Slices:
    numbers, names = rows_and_names(values)
    for name, _ in sorted(Counter(names.to_pylist()).most_common(MOST_SLICES)):
        rows = numbers[pc.equal(names, name).to_numpy(zero_copy_only=False)]
        yield f"with {quote(name, most=len(name))}", np.isin(np.arange(len(values)), rows)
