"""Encoding rows as serialised `tf.train.Example`s, a whole column at a time.

Making a protobuf object for each row is many times slower. But the bytes before a value on the wire depend
only on the column and on the value's size in bytes, so they can be looked up, and Arrow can join the parts:

    Example { 1: Features { 1: entry { 1: name, 2: Feature { kind: List { 1: value } } } ... } }

A missing value leaves its feature out.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column
from nighttrain.ingest.records.framing import binary_array, joined, rows_as_binary

BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3


def list_kind(column: Column) -> int:
    """Return which of a tf.train.Feature's three lists holds this column's values."""
    stored = type_of(column).arrow_type(column)
    if pa.types.is_integer(stored):
        return INT64_LIST
    return FLOAT_LIST if pa.types.is_floating(stored) or value_shape(column) else BYTES_LIST


def value_shape(column: Column) -> tuple[int, ...]:
    """Return the shape of one value in the records. It is empty unless the value is an array."""
    stored = type_of(column).arrow_type(column)
    return (stored.list_size,) if pa.types.is_fixed_size_list(stored) else ()


def name_field(name: str) -> bytes:
    return _field_header(1, len(name.encode())) + name.encode()


def encode_examples(rows: pa.RecordBatch, columns: Sequence[Column]) -> pa.Array:
    parts: list[pa.Array] = []
    for column in sorted(columns, key=lambda column: column.name):
        parts += _entry(column, rows[column.name])
    features = joined(*parts, null_handling="replace")
    return joined(_headers_by_size(features, lambda size: _field_header(1, size)), features)


def _entry(column: Column, values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each row's header bytes and value bytes for one column. Both are null where the value is missing."""
    kind = list_kind(column)
    if kind == BYTES_LIST:
        payload = values.cast(pa.large_binary())
    else:
        numbers = _as_matrix(values) if value_shape(column) else values.fill_null(0).to_numpy()
        payload = _varints(numbers) if kind == INT64_LIST else _floats(numbers)
        if values.null_count:
            payload = pc.if_else(values.is_valid(), payload, pa.scalar(None, payload.type))
    name = name_field(column.name)

    def header(size: int) -> bytes:
        prefix = b""
        for number in (1, kind, 2):
            prefix = _field_header(number, len(prefix) + size) + prefix
        prefix = name + prefix
        return _field_header(1, len(prefix) + size) + prefix

    return _headers_by_size(payload, header), payload


def _as_matrix(arrays: pa.Array) -> np.ndarray:
    size = arrays.type.list_size
    numbers = arrays.values[arrays.offset * size : (arrays.offset + len(arrays)) * size]
    return numbers.to_numpy(zero_copy_only=False).reshape(len(arrays), size)


def _headers_by_size(values: pa.Array, header: Callable[[int], bytes]) -> pa.Array:
    """Return each value's header, calling `header` only once for each distinct size."""
    sizes = pc.binary_length(values).dictionary_encode()
    return pa.array([header(size) for size in sizes.dictionary.to_pylist()], pa.large_binary()).take(sizes.indices)


def _field_header(number: int, size: int) -> bytes:
    """Return the tag and the length that begin a length-delimited protobuf field."""
    header = bytearray([number << 3 | 2])
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def _floats(numbers: np.ndarray) -> pa.Array:
    floats = numbers.astype("<f4") + np.float32(0)  # Adding zero turns -0.0 into 0.0.
    return rows_as_binary(floats.view(np.uint8).reshape(len(numbers), 4 * math.prod(numbers.shape[1:])))


def _varints(numbers: np.ndarray) -> pa.Array:
    """Encode numbers as varints. Each byte holds seven bits, lowest first, and its top bit says that more follow."""
    rest = numbers.astype(np.int64).view(np.uint64)
    bits = int(rest.max(initial=0)).bit_length()
    width = max(1, math.ceil(bits / 7))
    groups = np.empty((len(rest), width), np.uint8)
    used = np.ones((len(rest), width), bool)
    sizes = np.ones(len(rest), np.int64)
    for position in range(width):
        low, rest = rest.astype(np.uint8) & 0x7F, rest >> np.uint64(7)
        more = rest != 0
        groups[:, position] = low | (more.view(np.uint8) << 7)
        used[:, position + 1 : position + 2] = more[:, None]
        sizes += more
    return binary_array(groups[used], np.concatenate([[0], np.cumsum(sizes)]))
