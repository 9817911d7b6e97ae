"""Turning rows of nested Python values, as JSON and `tf.train.Example` have them, into flat columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError
from nighttrain.features.registry import media_type_of_content
from nighttrain.features.schema import by_folded, fold
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch, Source, SourceInfo, UnreadRow
from nighttrain.ingest.readers.nesting import Flattener, NestingError


class SizedRow(NamedTuple):
    position: int
    values: Mapping[str, Any]
    size: int
    """The size of the row in the file, in bytes."""


def cells_from(values: Sequence[Any]) -> pa.Array:
    """Return an array of encoded files or of numbers if the values allow it, and otherwise an array of text."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, timedelta | Decimal) for kind in kinds):
        return cells_from(list(map(_as_number, values)))
    if kinds == {bytes}:
        if any(value and media_type_of_content(value) for value in values):
            return pa.array(values, pa.large_binary())
    elif kinds <= {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def batches_of_mappings(source: Source, rows: Iterable[SizedRow | UnreadRow]) -> Iterator[RawBatch]:
    chunk: list[SizedRow] = []
    unread: list[UnreadRow] = []
    flattener, size = Flattener(source.reading), 0
    info = SourceInfo(nesting=flattener.nesting)
    for row in rows:
        if len(chunk) + len(unread) >= BATCH_ROWS or size >= BATCH_BYTES / 4:
            yield _batch(source, chunk, unread, info)
            chunk, unread, size = [], [], 0
        if isinstance(row, UnreadRow):
            unread.append(row)
            continue
        try:
            chunk.append(row._replace(values=flattener.flatten(row.values)))
        except NestingError as error:
            raise DataError(f"{source.place(row.position)}: {error}") from None
        size += row.size
    yield _batch(source, chunk, unread, info)


def _batch(source: Source, chunk: Sequence[SizedRow], unread: Sequence[UnreadRow], info: SourceInfo) -> RawBatch:
    rows = [row.values for row in chunk]
    keys = list(dict.fromkeys(key for row in rows for key in row if key))
    names = by_folded(keys)
    source.checked_names(list(names))
    if len(names) < len(keys):  # Some rows spell a key in another case.
        rows = [{names.get(fold(key), key): value for key, value in row.items()} for row in rows]
    columns = {_text(name): cells_from([row.get(name) for row in rows]) for name in names.values()}
    return RawBatch(columns, np.array([row.position for row in chunk], np.int64), unread, source_info=info)


def _as_number(value: Any) -> Any:
    """Return a duration as seconds, and a decimal as a number. Any other value stays as it is."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    return value.total_seconds() if isinstance(value, timedelta) else value


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair.
