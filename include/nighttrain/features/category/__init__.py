"""Categories: text that names one of a set of values."""

import json
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.errors import listing, quote
from nighttrain.features.base import FeatureType, ParsedColumn, ParseOptions, Slices, Snippet, TensorForm
from nighttrain.features.category.android import kotlin_string
from nighttrain.features.category.drift import CategoryDrift
from nighttrain.features.category.parsing import parse_categories
from nighttrain.features.category.portable import TEXT_BYTES, as_padded_bytes
from nighttrain.features.cells import per_distinct
from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import Evidence
from nighttrain.features.schema import Column, Input
from nighttrain.features.statistics import ColumnStatistics

MOST_SLICES = 200


class CategoryType(FeatureType):
    name = "category"
    description = "a category"
    is_categorical = True
    accepts_any_text = True
    has_classes = True
    dtype = "string"
    meaning = "UTF-8 text without padding; empty if missing"
    given_as = "text"
    encoder = "nighttrain.features.category.encoder:CategoryEncoder"

    def is_likely(self, evidence: Evidence) -> bool:
        return True

    def doubts(self, evidence: Evidence, is_declared: bool) -> Iterator[str]:
        if evidence.merged_by_point and (evidence.declared_text or evidence.versions):
            whole, with_point = map(quote, evidence.merged_by_point)
            yield f"has {whole} and {with_point}, which are one category. If they differ, put a letter before them."

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        """In a column that the spec itself calls a category, NA is North America and not a missing value."""
        return ParsedColumn(parse_categories(cells, options.reading.missing, literal=options.declared))

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.string()

    def relabel(self, values: pa.Array, renamed: Mapping[str, str], refused: Container[str]) -> pa.Array:
        def rename(names: pa.Array) -> pa.Array:
            return pa.array([renamed.get(name, name) for name in names.to_pylist()], pa.string())

        return per_distinct(values, rename)

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return {column.name: CategoryDrift()}

    def as_numbers(self, values: pa.Array) -> np.ndarray:
        return values.dictionary_encode().indices.fill_null(-1).to_numpy()

    def slices(self, column: Column, values: pa.Array, edges: tuple[float, ...], timezone: str) -> Slices | None:
        return None if edges else _slices_by_value(column.name, values)

    def summary(self, statistics: ColumnStatistics) -> str:
        return listing(statistics.categories, 5)

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return rows[item.column].fill_null("").cast(pa.binary()).to_numpy(zero_copy_only=False)

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        if not portable:
            return super().tensor(item, portable)
        meaning = f"the first {TEXT_BYTES} bytes of the text in UTF-8, padded with zeros; all zeros if missing"
        return TensorForm("uint8", (TEXT_BYTES,), meaning)

    def to_portable(self, values: np.ndarray) -> np.ndarray:
        return as_padded_bytes(values)

    def made_up_values(self, statistics: ColumnStatistics) -> list[Any]:
        """Return values that many rows share. Only a value that the model knows can show that text gets through."""
        fewest_rows = max(5, statistics.count / 100)
        common = [value for value, rows in Counter(statistics.categories).most_common() if rows >= fewest_rows]
        first, second, *_ = *common, "example", "another example"
        non_ascii = next((value for value in common if not value.isascii()), "Zoë 東京 🙂")
        return [first, second, None, non_ascii]

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"np.array([{json.dumps(example, ensure_ascii=False)}.encode()], object)")

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"arrayOf({kotlin_string(example)})")


def _slices_by_value(name: str, values: pa.Array) -> Slices:
    """Each of the commonest values gets a slice. A slice is known by its name, so no value is cut short."""
    encoded = values.dictionary_encode()
    indices, distinct = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    counts = np.bincount(indices[indices >= 0], minlength=len(distinct))
    commonest = np.argsort(-counts, kind="stable")[:MOST_SLICES]
    for index in sorted(commonest, key=distinct.__getitem__):
        yield f"{name} = {quote(distinct[index], most=len(distinct[index]))}", indices == index
