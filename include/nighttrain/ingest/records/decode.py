"""Decoding the records that ingest wrote back into rows, a whole column at a time.

They hold their features in the order of the names, each with one value, as `encode` describes. So all records of a
batch can be walked in step, which is many times faster than making a protobuf object of each.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column
from nighttrain.ingest.records.encode import FLOAT_LIST, INT64_LIST, list_kind, name_field, value_shape
from nighttrain.ingest.records.framing import binary_array, read_shards

_BATCH_BYTES = 4_000_000


def read_rows(
    shards: Iterable[Path], stored: Sequence[Column], wanted: Sequence[Column], batch_rows: int, step: int = 1
) -> Iterator[pa.RecordBatch]:
    """Yield the `wanted` columns of every `step`th record, in order."""
    batch, size = [], 0
    for record in read_shards(shards, step):
        batch.append(record)
        size += len(record)
        if len(batch) == batch_rows or size > _BATCH_BYTES:
            yield _decode_batch(batch, stored, wanted)
            batch, size = [], 0
    if batch:
        yield _decode_batch(batch, stored, wanted)


def _decode_batch(records: list[bytes], stored: Sequence[Column], wanted: Sequence[Column]) -> pa.RecordBatch:
    names = {column.name: name_field(column.name) for column in stored}
    padding = bytes(max(map(len, names.values())) + 2)  # The search for a name may read past the last record.
    data = np.frombuffer(b"".join([*records, padding]), np.uint8)
    offsets, ends = _field_bounds(data, np.cumsum([0, *map(len, records[:-1])]))
    columns = {column.name: column for column in stored}
    decoded = dict.fromkeys((column.name for column in wanted), pa.nulls(len(records)))
    for name, key in sorted(names.items()):
        entry, after = _field_bounds(data, offsets)
        # A record has this column if it has a further entry, and that entry starts with the column's name.
        entry_starts = sliding_window_view(data, len(key))[entry]
        present = (offsets < ends) & (entry_starts == np.frombuffer(key, np.uint8)).all(axis=1)
        offsets = np.where(present, after, offsets)
        if name in decoded:
            values = _decode_values(data, entry[present] + len(key), columns[name])
            decoded[name] = values.take(pa.array(np.cumsum(present) - 1, mask=~present))
    assert (offsets == ends).all(), "The records hold a column that is not among the stored ones."
    return pa.record_batch(
        {column.name: decoded[column.name].cast(type_of(column).arrow_type(column)) for column in wanted}
    )


def _decode_values(data: np.ndarray, features: np.ndarray, column: Column) -> pa.Array:
    lists, _ = _field_bounds(data, features)
    values, _ = _field_bounds(data, lists)
    starts, ends = _field_bounds(data, values)
    kind, shape = list_kind(column), value_shape(column)
    if kind == FLOAT_LIST:
        floats = data[starts[:, None] + np.arange(4 * math.prod(shape))].view("<f4").ravel()
        return pa.FixedSizeListArray.from_arrays(floats, *shape) if shape else pa.array(floats)
    if kind == INT64_LIST:
        return pa.array(_read_varints(data, starts)[0])
    # The array alternates between the bytes that separate two values and the values themselves.
    with_gaps = binary_array(data, np.concatenate([[0], np.stack([starts, ends], axis=1).ravel()]))
    return with_gaps.take(np.arange(1, len(with_gaps), 2))


def _field_bounds(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the end of the contents of the protobuf fields whose tags are at these offsets."""
    sizes, starts = _read_varints(data, offsets + 1)
    return starts, starts + sizes


def _read_varints(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the varints at these offsets, and the offsets that follow them."""
    numbers, after = (data[offsets] & 0x7F).astype(np.int64), offsets + 1
    longer, shift = np.flatnonzero(data[offsets] & 0x80), 7
    while len(longer):
        more = data[after[longer]]
        numbers[longer] |= (more & 0x7F).astype(np.int64) << shift
        after[longer] += 1
        longer, shift = longer[more >= 0x80], shift + 7
    return numbers, after
