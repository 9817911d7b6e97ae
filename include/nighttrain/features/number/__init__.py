"""Numbers, with either decimal mark."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.errors import listing, quote
from nighttrain.features.base import FeatureType, ParsedColumn, ParseOptions, Slices, Snippet
from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import DECIMAL_MARKS, Evidence
from nighttrain.features.hashing import hash_floats
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.number.lookalikes import merged_pair
from nighttrain.features.number.parsing import exactly, parse_numbers
from nighttrain.features.number.slices import slices_by_range
from nighttrain.features.schema import Column, Input
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.spec.sections.data import Reading


class NumberType(FeatureType):
    name = "number"
    description = "a number"
    is_numeric = True
    spellings = DECIMAL_MARKS
    dtype = "float32"
    meaning = "the value as it is; NaN if missing"
    given_as = "number"
    encoder = "nighttrain.features.number.encoder:NumberEncoder"

    def is_likely(self, evidence: Evidence) -> bool:
        return evidence.is_readable_but_for_faults(self.spellings) and not (
            evidence.codes or evidence.why_not_numbers()
        )

    def doubts(self, evidence: Evidence, is_declared: bool) -> Iterator[str]:
        # The examples of all files together may show a pair that no single file has.
        merged = evidence.merged or merged_pair(pa.array(sorted(evidence.quantities), pa.string()))
        if merged and not is_declared:
            bare, padded = map(quote, merged)
            yield (
                f"is read as numbers, so {bare} and {padded} are the same value. If they are different versions or "
                "codes, give it the type category in data.types. Otherwise give it the type number."
            )
        units = evidence.units
        if "%" in units and len(units) > 1:
            other = next(cell for sign, cell in units.items() if sign != "%")
            yield (
                f"has percentages such as {quote(units['%'])} beside numbers such as {quote(other)}. Only the "
                "percentages are divided by 100. Write all of them in the same way."
            )
        if len(currencies := [cell for sign, cell in sorted(units.items()) if sign not in ("", "%")]) > 1:
            yield (
                f"has amounts in several currencies, such as {listing(currencies)}. The signs are ignored, and nothing "
                "is converted. Convert them to one currency, or export the currency as a column of its own."
            )

    def stated_spelling(self, reading: Reading) -> str | None:
        return reading.decimal

    def ambiguity(self, cell: str, point_is_doubtful: bool) -> str | None:
        if "," not in cell and not point_is_doubtful:
            return None
        return (
            f"the mark in {quote(cell)} could stand before decimals or between thousands, and no other number tells "
            'which. Set data.decimal to "." or ",".'
        )

    def refined(self, column: Column, sources: Sequence[tuple[Evidence, str]]) -> Column:
        has_fractions = any(mark in evidence.fractional for evidence, mark in sources)
        return column.model_copy(update={"whole": not has_fractions})

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        values, unreadable = parse_numbers(cells, options.spelling, options.reading.missing)
        return ParsedColumn(values.cast(self.arrow_type(column), safe=False), unreadable)

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.int64() if column.whole else pa.float64()

    def hash(self, values: pa.Array) -> np.ndarray:
        return hash_floats(values.fill_null(0).to_numpy())

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return {column.name: NumberDrift()}

    def as_numbers(self, values: pa.Array) -> np.ndarray:
        return np.nan_to_num(values.to_numpy(zero_copy_only=False).astype(np.float64))

    def slices(self, column: Column, values: pa.Array, edges: tuple[float, ...], timezone: str) -> Slices:
        return slices_by_range(column.name, values, edges, exactly)

    def to_text(self, value: Any, timezone: str) -> str:
        return exactly(value)

    def summary(self, statistics: ColumnStatistics) -> str:
        return f"{statistics.minimum:g} to {statistics.maximum:g}"

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return rows[item.column].to_numpy(zero_copy_only=False).astype(np.float32)

    def made_up_values(self, statistics: ColumnStatistics) -> list[Any]:
        """Return the quartiles, rounded to two digits so that they tell next to nothing about the data."""
        quartiles = statistics.quantiles[25::25] or (0.0, 0.5, 1.0)
        low, middle, high = (float(f"{value:.2g}") for value in quartiles)
        return [low, high, None, middle]

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet("np.array([0.0], np.float32)")

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet("floatArrayOf(0f)")
