"""Dates and times. A value is the whole seconds since 1970 in UTC."""

from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.errors import quote
from nighttrain.features.base import (
    MISSING_INTEGER,
    FeatureType,
    ParsedColumn,
    ParseOptions,
    Slices,
    Snippet,
    TensorForm,
)
from nighttrain.features.date.parsing import parse_dates
from nighttrain.features.date.portable import as_day_and_second
from nighttrain.features.date.timezones import DAY, iso
from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import DATE_ORDERS, Evidence
from nighttrain.features.number.slices import slices_by_range
from nighttrain.features.schema import Column, Input
from nighttrain.features.statistics import ColumnStatistics


class DateType(FeatureType):
    name = "date"
    description = "a date"
    spellings = DATE_ORDERS
    dtype = "int64"
    meaning = (
        "whole seconds since 1970 in UTC, where a plain date is midnight in {timezone}; the least int64 if missing"
    )
    given_as = "date"
    depends_on_timezone = True
    encoder = "nighttrain.features.date.encoder:DateEncoder"

    def is_likely(self, evidence: Evidence) -> bool:
        return evidence.is_readable_but_for_faults(self.spellings)

    def ambiguity(self, cell: str, point_is_doubtful: bool) -> str:
        return (
            f"{quote(cell)} could have the day or the month first, and no other date tells which. "
            'Set data.date_format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        reading = options.reading
        seconds, unreadable = parse_dates(
            cells, options.spelling, options.timezone, reading.missing, reading.date_format
        )
        return ParsedColumn(seconds, unreadable)

    def parsing_advice(self, spec_name: str) -> str:
        return f"Set data.date_format in {spec_name} or, if that means missing, add it to data.missing."

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.int64()

    def hash(self, values: pa.Array) -> np.ndarray:
        return values.fill_null(0).to_numpy().view(np.uint64)

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        """Dates move on every night, so they are not watched."""
        return {}

    def as_numbers(self, values: pa.Array) -> np.ndarray:
        return values.fill_null(0).to_numpy().astype(np.float64)

    def slices(self, column: Column, values: pa.Array, edges: tuple[float, ...], timezone: str) -> Slices | None:
        return None if edges else slices_by_range(column.name, values, (), lambda seconds: iso(seconds, timezone))

    def to_text(self, value: Any, timezone: str) -> str:
        return iso(value, timezone)

    def to_json(self, value: Any, timezone: str) -> str:
        return iso(value, timezone)

    def to_pandas(self, values: pa.Array, timezone: str) -> pa.Array:
        return values.cast(pa.timestamp("s", timezone))

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return rows[item.column].fill_null(MISSING_INTEGER).to_numpy()

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        if not portable:
            return super().tensor(item, portable)
        meaning = (
            "the whole days since 1970 in UTC and the second of that day, where a plain date is midnight in "
            "{timezone}; the least int32 and 0 if missing"
        )
        return TensorForm("int32", (2,), meaning)

    def to_portable(self, values: np.ndarray) -> np.ndarray:
        return as_day_and_second(values)

    def made_up_values(self, statistics: ColumnStatistics) -> list[Any]:
        """Return moments near the middle of the data, and one that does not fit into an int32."""
        midnight = int(statistics.median) // DAY * DAY if statistics.quantiles else 0
        return [midnight + 34_567, midnight - 3 * DAY + 70_001, None, 2**31 + 12_345]

    def compact_bytes(self, item: Input) -> int:
        return 16  # It becomes one number and three indices.

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet("np.array([1709251200], np.int64)")

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet("longArrayOf(1709251200L)")
