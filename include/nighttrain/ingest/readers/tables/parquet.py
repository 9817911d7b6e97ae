"""The readers for Parquet files, and for Arrow's own files, which are also known as Feather."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.ipc
import pyarrow.parquet

from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch, Source
from nighttrain.ingest.readers.streams import check_expansion, open_file
from nighttrain.ingest.readers.tables.arrow_columns import ColumnConverter, repeated_bytes, unreadable_column

Rows = tuple[pa.Schema, pa.RecordBatch]
"""The file's whole schema, and some rows of the columns that are read."""


class _ColumnarSource(Source):
    format_name: str

    @abstractmethod
    def _record_batches(self, content: IO[bytes], converter: ColumnConverter) -> Iterator[Rows]:
        """Yield at least one batch."""

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        converter, first = ColumnConverter(self), 1
        try:
            with open_file(self.path, self.name) as content:
                packed = self.path.stat().st_size
                for schema, rows in self._record_batches(content, converter):
                    rows.validate(full=True)  # Otherwise Arrow does not check that the text is UTF-8.
                    check_expansion(self.name, packed, repeated_bytes(rows.columns))
                    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
                    yield converter.batch(_data_fields(schema), columns, np.arange(first, first + len(rows)))
                    first += len(rows)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = quote(str(error).strip(), 200)[1:-1]
            raise DataError(
                f"{self.name}: the {self.format_name} file is cut short or damaged ({cause}). Copy it again."
            ) from None

    def _names_to_read(self, schema: pa.Schema, converter: ColumnConverter) -> list[str]:
        names = self.checked_names([field.name for field in _data_fields(schema)])
        return [name for name in names if not converter.is_unread(name)]


class ParquetSource(_ColumnarSource):
    format_name = "Parquet"

    def _record_batches(self, content: IO[bytes], converter: ColumnConverter) -> Iterator[Rows]:
        metadata = pyarrow.parquet.read_metadata(content)
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        check_expansion(self.name, self.path.stat().st_size, max(size, metadata.num_rows))
        file = pyarrow.parquet.ParquetFile(
            content,
            metadata=metadata,
            # A small file may store one long text once for many rows. Reading it as a dictionary lets us measure it
            # before it is copied for each row.
            read_dictionary=_byte_array_columns(metadata) if size < BATCH_BYTES else None,
            # Spark's INT96 timestamps would be read as nanoseconds, which overflow after the year 2262.
            coerce_int96_timestamp_unit="us",
        )
        schema = file.schema_arrow
        names = self._names_to_read(schema, converter)
        batch_rows = int(np.clip(BATCH_BYTES * metadata.num_rows // max(size, 1), 16, BATCH_ROWS))
        rows = None
        try:
            for rows in file.iter_batches(batch_rows, columns=names):
                yield schema, rows
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            self._refuse_unsupported_column(file, names)
            raise
        if rows is None:
            yield _no_rows(schema)

    def _refuse_unsupported_column(self, file: pyarrow.parquet.ParquetFile, names: Sequence[str]) -> None:
        """Find the column that Arrow can write but not read. Its own error does not name it."""
        for name in names:
            try:
                for _ in file.iter_batches(columns=[name]):
                    pass
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                if isinstance(error, pa.ArrowNotImplementedError) or "Expected all lists to be of size" in str(error):
                    raise unreadable_column(self, file.schema_arrow.field(name), error) from None


class ArrowSource(_ColumnarSource):
    format_name = "Arrow"

    def _record_batches(self, content: IO[bytes], converter: ColumnConverter) -> Iterator[Rows]:
        is_stream = content.read(6) != b"ARROW1"
        packed, unpacked = self.path.stat().st_size, 0
        with pa.memory_map(str(self.path)) as mapped:  # A false length cannot then allocate more than the file has.
            reader = pyarrow.ipc.open_stream(mapped) if is_stream else pyarrow.ipc.open_file(mapped)
            names = self._names_to_read(reader.schema, converter)
            for rows in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
                rows = rows.select(names)
                rows.validate(full=True)
                unpacked += max(rows.get_total_buffer_size(), 8 * sum(map(_count_values, rows.columns), len(rows)))
                check_expansion(self.name, packed, unpacked)
                for first in range(0, len(rows), BATCH_ROWS):
                    yield reader.schema, rows[first : first + BATCH_ROWS]
            if not unpacked:
                yield _no_rows(reader.schema)


def _count_values(cells: pa.Array) -> int:
    """Count a column's values with those of its lists. Nulls and runs take no bytes, so a file may claim any number."""
    if pa.types.is_struct(cells.type):
        return sum((_count_values(cells.field(index)) for index in range(cells.type.num_fields)), len(cells))
    return len(cells) + (_count_values(cells.values) if hasattr(cells, "values") else 0)


def _data_fields(schema: pa.Schema) -> list[pa.Field]:
    return [field for field in schema if not field.name.startswith("__index_level_")]


def _no_rows(schema: pa.Schema) -> Rows:
    plain = pa.schema([(name, pa.string()) for name in schema.names])
    return plain, pa.RecordBatch.from_pylist([], plain)


def _byte_array_columns(metadata: pyarrow.parquet.FileMetaData) -> list[str]:
    """Return the text columns that are not nested.

    This asks the schema, because Arrow aborts the process when it is asked about a damaged column chunk.
    """
    columns = map(metadata.schema.column, range(metadata.num_columns))
    return [column.path for column in columns if column.physical_type == "BYTE_ARRAY" and column.name == column.path]
