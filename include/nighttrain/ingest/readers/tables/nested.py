"""Rows that are mappings of Python values, as JSON and `tf.train.Example` have them, as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, quote
from nighttrain.features.image.decoding import looks_encoded
from nighttrain.features.schema import by_folded, fold
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch, Source, Unread

Sized = tuple[int, Mapping[str, Any], int]
"""A row's position, its values and its size in bytes."""

_NESTED = (dict, list)


class BadNesting(DataError):
    """A row's nested values cannot become columns. The reader puts the place before its text."""


def flattened(row: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}, "c": [2, 3]}` as the columns `a.b`, `c_0` and `c_1`."""
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if not isinstance(value, _NESTED):
            flat[name.strip()] = value
            continue
        # Each inner value repeats the name, so both are checked before any is made. That also bounds the depth.
        if len(name) > limits.NESTED_NAME_CHARACTERS:
            raise BadNesting(
                f"the name of nested values may have {limits.NESTED_NAME_CHARACTERS:,} characters, and {quote(name)} "
                "has more. Shorten its keys, or nest them less deeply."
            )
        if len(flat) + len(value) > limits.COLUMNS:
            raise BadNesting(
                f"with the {len(value):,} values of {quote(name)} it has too many columns: the limit is "
                f"{limits.COLUMNS:,}. If they are pixels, store them as PNG or JPEG."
            )
        if isinstance(value, dict):
            flat |= flattened({f"{name}.{key}": inner for key, inner in value.items()})
        else:
            flat |= flattened({f"{name}_{index}": inner for index, inner in enumerate(value)})
    return flat


def cells_from(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bytes}:
        if any(value and looks_encoded(value) for value in values):
            return pa.array(values, pa.large_binary())
    elif kinds <= {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def batches_from(source: Source, rows: Iterable[Sized | Unread]) -> Iterator[RawBatch]:
    chunk: list[Sized] = []
    unread: list[Unread] = []
    size = 0
    for row in rows:
        if len(chunk) + len(unread) >= BATCH_ROWS or size >= BATCH_BYTES / 4:
            yield _batch(source, chunk, unread)
            chunk, unread, size = [], [], 0
        if isinstance(row, Unread):
            unread.append(row)
        else:
            chunk.append(row)
            size += row[2]
    yield _batch(source, chunk, unread)


def _batch(source: Source, chunk: Sequence[Sized], unread: Sequence[Unread]) -> RawBatch:
    rows = [row for _, row, _ in chunk]
    keys = list(dict.fromkeys(key for row in rows for key in row if key))
    names = by_folded(keys)
    source.checked_names(list(names))
    if len(names) < len(keys):  # Rows that spell a key in different ways.
        rows = [{names.get(fold(key), key): value for key, value in row.items()} for row in rows]
    columns = {_text(name): cells_from([row.get(name) for row in rows]) for name in names.values()}
    return RawBatch(columns, np.array([position for position, _, _ in chunk], np.int64), unread)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair.
