"""Turning rows of nested Python values, as JSON and `tf.train.Example` have them, into flat columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, quote
from nighttrain.features.image.decoding import looks_encoded
from nighttrain.features.schema import by_folded, fold
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch, Source, UnreadRow

_NESTED = (dict, list)


class SizedRow(NamedTuple):
    position: int
    values: Mapping[str, Any]
    size: int
    """The size of the row in the file, in bytes."""


class NestingError(DataError):
    """A row's nested values cannot become columns. The reader adds the row's place to the message."""


def flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten a row: `{"a": {"b": 1}, "c": [2, 3]}` gets the columns `a.b`, `c_0` and `c_1`."""
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if not isinstance(value, _NESTED):
            flat[name.strip()] = value
            continue
        # Each inner value repeats the name, so the limits are checked first. The limit on the name also bounds the
        # depth of the recursion.
        if len(name) > limits.NESTED_NAME_CHARACTERS:
            raise NestingError(
                f"the name of nested values may have {limits.NESTED_NAME_CHARACTERS:,} characters, and {quote(name)} "
                "has more. Shorten its keys, or nest them less deeply."
            )
        if len(flat) + len(value) > limits.COLUMNS:
            raise NestingError(
                f"with the {len(value):,} values of {quote(name)} the row has too many columns: the limit is "
                f"{limits.COLUMNS:,}. If they are pixels, store them as PNG or JPEG."
            )
        if isinstance(value, dict):
            flat |= flattened({f"{name}.{key}": inner for key, inner in value.items()})
        else:
            flat |= flattened({f"{name}_{index}": inner for index, inner in enumerate(value)})
    return flat


def cells_from(values: Sequence[Any]) -> pa.Array:
    """Return an array of encoded images or of numbers if the values allow it, and otherwise an array of text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bytes}:
        if any(value and looks_encoded(value) for value in values):
            return pa.array(values, pa.large_binary())
    elif kinds <= {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def batches_of_mappings(source: Source, rows: Iterable[SizedRow | UnreadRow]) -> Iterator[RawBatch]:
    chunk: list[SizedRow] = []
    unread: list[UnreadRow] = []
    size = 0
    for row in rows:
        if len(chunk) + len(unread) >= BATCH_ROWS or size >= BATCH_BYTES / 4:
            yield _batch(source, chunk, unread)
            chunk, unread, size = [], [], 0
        if isinstance(row, UnreadRow):
            unread.append(row)
        else:
            chunk.append(row)
            size += row.size
    yield _batch(source, chunk, unread)


def _batch(source: Source, chunk: Sequence[SizedRow], unread: Sequence[UnreadRow]) -> RawBatch:
    rows = [row.values for row in chunk]
    keys = list(dict.fromkeys(key for row in rows for key in row if key))
    names = by_folded(keys)
    source.checked_names(list(names))
    if len(names) < len(keys):  # Some rows spell a key in another case.
        rows = [{names.get(fold(key), key): value for key, value in row.items()} for row in rows]
    columns = {_text(name): cells_from([row.get(name) for row in rows]) for name in names.values()}
    return RawBatch(columns, np.array([row.position for row in chunk], np.int64), unread)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair.
