"""Reading a pandas DataFrame as a source, and converting typed rows back to a DataFrame."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nighttrain.errors import SpecError
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column
from nighttrain.ingest.readers.base import BATCH_ROWS, RawBatch, Source
from nighttrain.ingest.readers.tables.arrow_columns import ColumnConverter
from nighttrain.ingest.readers.tables.nested import cells_from
from nighttrain.spec.sections.data import Reading

if TYPE_CHECKING:
    import pandas as pd


class DataFrameSource(Source):
    def __init__(self, frame: "pd.DataFrame", name: str, reading: Reading) -> None:
        super().__init__(Path(name), name, reading)
        self.table = as_table(frame, self)

    def digest(self) -> str:
        return self.name

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        return batches_of_table(self, self.table, np.arange(1, len(self.table) + 1))


def as_table(frame: object, source: Source) -> pa.Table:
    """Convert a DataFrame to an Arrow table without its index. A column of mixed types becomes text."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise SpecError(f"{source.name}: expected a pandas DataFrame, got {type(frame).__name__}.")

    def cells(values: pd.Series) -> pa.Array:
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        if pd.api.types.infer_dtype(values.dropna()) in ("interval", "period"):  # pd.cut returns intervals.
            values = values.astype(object).map(str, na_action="ignore")
        try:
            array = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            pairs = zip(values, values.isna(), strict=True)
            array = cells_from([None if is_missing else value for value, is_missing in pairs])
        return array.cast(pa.string()) if pa.types.is_null(array.type) else array

    names = source.checked_names([str(name).strip() for name in frame.columns])
    return pa.table([cells(frame.iloc[:, index]) for index in range(len(names))], names)


def batches_of_table(source: Source, table: pa.Table, positions: np.ndarray) -> Iterator[RawBatch]:
    converter = ColumnConverter(source)
    for first in range(0, max(len(table), 1), BATCH_ROWS):
        part = table[first : first + BATCH_ROWS]
        columns = {name: part[name].combine_chunks() for name in part.column_names}
        yield converter.batch(table.schema, columns, positions[first : first + len(part)])


def as_frame(rows: pa.RecordBatch, columns: Sequence[Column], timezone: str) -> "pd.DataFrame":
    values = {column.name: type_of(column).to_pandas(rows[column.name], timezone) for column in columns}
    return pa.table(values).to_pandas()
