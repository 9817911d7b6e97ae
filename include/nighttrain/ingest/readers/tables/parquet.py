"""The reader for Parquet files."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch, Source
from nighttrain.ingest.readers.streams import check_expansion, open_file
from nighttrain.ingest.readers.tables.nested import NestingError, cells_from, flattened


class ParquetSource(Source):
    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        first = 1
        for rows in self._record_batches():
            columns: dict[str, pa.Array] = {}
            try:
                for name in rows.schema.names:
                    columns.update(typed_columns(name.strip(), rows[name]))
            except NestingError as error:
                raise DataError(f"{self.name}: {error}") from None
            except pa.ArrowException as error:
                raise self._damaged(error) from None
            yield RawBatch(columns, np.arange(first, first + len(rows)))
            first += len(rows)

    def _record_batches(self) -> Iterator[pa.RecordBatch]:
        try:
            with open_file(self.path, self.name) as content:
                metadata = pyarrow.parquet.read_metadata(content)
                packed = self.path.stat().st_size
                size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
                check_expansion(self.name, packed, max(size, metadata.num_rows))
                # A small file may store one long text once for many rows. Reading it as a dictionary lets us measure
                # it before it is copied for each row.
                as_dictionaries = _text_columns(metadata) if size < BATCH_BYTES else None
                file = pyarrow.parquet.ParquetFile(content, metadata=metadata, read_dictionary=as_dictionaries)
                names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
                self.checked_names(names)
                batch_rows = int(np.clip(BATCH_BYTES * metadata.num_rows // max(size, 1), 16, BATCH_ROWS))
                rows = None
                for rows in file.iter_batches(batch_rows, columns=names):
                    rows.validate(full=True)  # Otherwise Arrow does not check that the text is UTF-8.
                    check_expansion(self.name, packed, _repeated_bytes(rows.columns))
                    yield rows
                if rows is None:
                    yield pa.record_batch({name: pa.array([], pa.string()) for name in names})
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> DataError:
        cause = quote(str(error).strip(), 200)[1:-1]
        return DataError(f"{self.name}: the Parquet file is cut short or damaged ({cause}). Copy it again.")


def _text_columns(metadata: pyarrow.parquet.FileMetaData) -> list[str]:
    """Return the text columns that are not nested.

    This asks the schema, because Arrow aborts the process when it is asked about a damaged column chunk.
    """
    columns = map(metadata.schema.column, range(metadata.num_columns))
    return [column.path for column in columns if column.physical_type == "BYTE_ARRAY" and column.name == column.path]


def _repeated_bytes(columns: Sequence[pa.Array]) -> int:
    """Return the size that the dictionary-encoded text columns will have once each row has its own copy."""
    texts = (cells for cells in columns if pa.types.is_dictionary(cells.type) and _is_bytes(cells.type.value_type))
    return sum(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0 for cells in texts)


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def typed_columns(name: str, cells: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Yield an Arrow column in a type that ingest can parse. A nested column yields one column for each part."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    kind = cells.type
    if pa.types.is_nested(kind) or "binary" in str(kind):
        rows = [flattened({name: value}) for value in _python_values(name, cells)]
        for part in dict.fromkeys(part for row in rows for part in row):
            yield part, cells_from([row.get(part) for row in rows])
    elif pa.types.is_duration(kind):
        yield name, pc.divide(cells.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.float64(), safe=False), 1e9)
    elif pa.types.is_decimal(kind):
        yield name, cells.cast(pa.string() if kind.scale == 0 else pa.float64())
    elif pa.types.is_float16(kind):
        yield name, cells.cast(pa.float32())
    elif pa.types.is_timestamp(kind):
        yield name, _in_a_known_zone(cells)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_date(kind):
        yield name, cells
    else:
        yield name, cells.cast(pa.string())


def _python_values(name: str, cells: pa.Array) -> list[object]:
    try:
        return cells.to_pylist()
    except (OverflowError, ValueError, KeyError) as error:
        # The cause is a year after 9999, an unknown time zone, or two fields of one name.
        raise NestingError(
            f"the nested values of column {quote(name)} cannot be read ({quote(error, 200)[1:-1]}). "
            "Correct them, or remove the column."
        ) from None


def _in_a_known_zone(stamps: pa.Array) -> pa.Array:
    """Replace an unknown time zone with UTC. Nothing is lost, since the values count from 1970 in UTC anyway."""
    try:
        pc.hour(pa.array([0], pa.int64()).view(stamps.type))
    except pa.ArrowInvalid:
        return stamps.view(pa.timestamp(stamps.type.unit, "UTC"))
    return stamps
