"""Converting Arrow's types to the cells that ingest parses. Parquet, Arrow and Avro files and frames all come here."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import DataError, quote
from nighttrain.features.date.parsing import IN_A_SECOND
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source, SourceInfo
from nighttrain.ingest.readers.nesting import Flattener, NestingError
from nighttrain.ingest.readers.tables.nested import cells_from

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())
_LARGEST_INT64 = 2**63 - 1


class ColumnConverter:
    """Converts the batches of one source, and gathers what is known about the source on the way."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._flattener = Flattener(source.reading)
        self._text_columns: set[str] = set()
        self._notes: dict[str, str] = {}

    def is_unread(self, name: str) -> bool:
        return self._flattener.is_unread(name)

    def batch(
        self, fields: Iterable[pa.Field], columns: Mapping[str, pa.Array | Sequence[Any]], positions: np.ndarray
    ) -> RawBatch:
        """Convert some rows. `columns` may lack an unread field, and may give Python values in place of an array."""
        converted: dict[str, pa.Array] = {}
        for field in fields:
            name = field.name.strip()
            if self.is_unread(name):
                converted[name] = pa.nulls(len(positions), pa.string())
                continue
            self._text_columns.update(_text_columns(name, field.type))
            try:
                converted.update(self._converted(name, field, columns[field.name]))
            except NestingError as error:
                raise DataError(f"{self._source.name}: {error}") from None
            except (pa.ArrowException, OverflowError, ValueError, KeyError) as error:
                # Nested values fail if they have a year after 9999, an unknown time zone, or two fields of one name.
                raise unreadable_column(self._source, field, error) from None
        info = SourceInfo(
            notes=tuple(self._notes.values()),
            text_columns=frozenset(self._text_columns),
            nesting=self._flattener.nesting,
        )
        return RawBatch(converted, positions, source_info=info)

    def _converted(self, name: str, field: pa.Field, cells: pa.Array | Sequence[Any]) -> dict[str, pa.Array]:
        if not isinstance(cells, pa.Array):
            return self._flattened(name, cells)
        cells = _decoded(field, cells)
        if _is_binary(cells.type) and not _is_utf8(cells):
            flat = self._flattened(name, cells.to_pylist())
            if not pa.types.is_large_binary(flat[name].type):
                self._notes[name] = (
                    f"column {quote(name)} holds bytes that are neither text nor images, so each distinct value is a "
                    "category. If they encode something, such as a geometry, export its parts as columns instead."
                )
            return flat
        if pa.types.is_nested(cells.type) or _is_binary(cells.type):
            if _is_variant(cells.type):
                raise ValueError("it is a variant, whose values have no fixed type")
            return self._flattened(name, cells.to_pylist())
        return {name: _plain_cells(cells)}

    def _flattened(self, name: str, values: Sequence[Any]) -> dict[str, pa.Array]:
        rows = [self._flattener.flatten({name: value}) for value in values]
        parts = list(dict.fromkeys(part for row in rows for part in row))
        spellings: dict[str, list[str]] = {}
        for part in parts:  # The keys of a map may be written in another case from row to row.
            spellings.setdefault(fold(part), []).append(part)
        self._source.checked_names(list(spellings))
        return {same[0]: cells_from([self._value(row, same) for row in rows]) for same in spellings.values()}

    def _value(self, row: Mapping[str, Any], names: Sequence[str]) -> Any:
        if len(names) == 1:
            return row.get(names[0])
        present = self._source.checked_names([name for name in names if name in row])
        return row[present[0]] if present else None


def unreadable_column(source: Source, field: pa.Field, cause: object) -> DataError:
    return DataError(
        f"{source.name}: the values of column {quote(field.name)}, whose type is {quote(field.type)[1:-1]}, cannot be "
        f"read ({quote(cause, 200)[1:-1]}). Add the column to data.drop, or export it as numbers, text or timestamps."
    )


def repeated_bytes(columns: Iterable[pa.Array]) -> int:
    """Return the size that the dictionary-encoded text columns will have once each row has its own copy."""
    sized = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    texts = (cells for cells in columns if pa.types.is_dictionary(cells.type) and cells.type.value_type in sized)
    return sum(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0 for cells in texts)


def _decoded(field: pa.Field, cells: pa.Array) -> pa.Array:
    """Undo dictionaries, run-end encoding and extension types."""
    if pa.types.is_dictionary(cells.type) or pa.types.is_run_end_encoded(cells.type):
        if cells.type.value_type in (pa.string_view(), pa.binary_view()):  # Arrow cannot pick values from these.
            return pa.array(cells.to_pylist(), cells.type.value_type)
        plain = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else pc.run_end_decode(cells)
        return _decoded(field, plain)
    # pandas registers its extension types only when it needs them. Until then, they are in the field's metadata.
    metadata = field.metadata or {}
    extension = getattr(cells.type, "extension_name", metadata.get(b"ARROW:extension:name", b"").decode())
    storage = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
    if extension == "pandas.period":
        frequency = getattr(cells.type, "freq", None) or json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
        return _periods(storage, frequency)
    if extension == "arrow.uuid":
        return pa.array([value and str(value) for value in cells.to_pylist()], pa.string())
    return storage.cast(pa.bool_()) if extension == "arrow.bool8" else storage


def _periods(ordinals: pa.Array, frequency: str) -> pa.Array:
    """Spell the periods as pandas does in a CSV file, such as 2024-03."""
    import pandas as pd

    periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(0).to_numpy(), freq=frequency)
    return pa.array(list(map(str, periods)), pa.string(), mask=ordinals.is_null().to_numpy(zero_copy_only=False))


def _plain_cells(cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_interval(kind):
        raise ValueError("an interval of months and days has no fixed length")
    if pa.types.is_duration(kind):
        return pc.divide(cells.view(pa.int64()).cast(pa.float64(), safe=False), float(IN_A_SECOND[kind.unit]))
    if pa.types.is_decimal(kind):
        # Arrow's direct cast to floats can miss the nearest one, which the same number in a CSV file would give.
        text = cells.cast(pa.string())
        return text if kind.scale == 0 else text.cast(pa.float64())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float32())
    if pa.types.is_timestamp(kind):
        return _in_a_known_zone(cells)
    if pa.types.is_uint64(kind) and (pc.max(cells).as_py() or 0) > _LARGEST_INT64:
        return cells.cast(pa.string())  # They are hashes or ids, which floats would merge.
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_date(kind):
        return cells
    return cells.cast(pa.string())


def _text_columns(name: str, kind: pa.DataType) -> Iterator[str]:
    """Yield the columns that are declared as text. A map of strings declares nothing, since it must hold any value."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        yield from _text_columns(name, kind.value_type)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _text_columns(f"{name}.{field.name}", field.type)
    elif kind in _TEXT_TYPES:
        yield fold(name)


def _is_binary(kind: pa.DataType) -> bool:
    return kind in _BINARY_TYPES or (pa.types.is_fixed_size_binary(kind) and not pa.types.is_decimal(kind))


def _is_utf8(cells: pa.Array) -> bool:
    try:
        cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _is_variant(kind: pa.DataType) -> bool:
    binary_fields = {field.name for field in kind if _is_binary(field.type)} if pa.types.is_struct(kind) else set()
    return binary_fields == {"metadata", "value"}


def _in_a_known_zone(stamps: pa.Array) -> pa.Array:
    """Replace an unknown time zone with UTC. Nothing is lost, since the values count from 1970 in UTC anyway."""
    try:
        pc.hour(pa.array([0], pa.int64()).view(stamps.type))
    except pa.ArrowInvalid:
        return stamps.view(pa.timestamp(stamps.type.unit, "UTC"))
    return stamps
