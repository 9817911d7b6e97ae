"""The TFRecord container: each record is its length, that length's checksum, its bytes and their checksum."""

import struct
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.ingest import limits
from nighttrain.store.documents import Damaged

_HEAD, _SIZE = struct.Struct("<QI"), struct.Struct("<Q")
_MASK_DELTA = 0xA282EAD8


class BrokenRecord(Exception):
    """Its text says what is wrong with the record that was to come next."""


def write_records(path: Path, records: pa.Array) -> None:
    """Write an array of type large_binary, one record for each value."""
    sizes, index = np.unique(np.diff(contents(records)[1]), return_inverse=True)
    heads = pa.array([_HEAD.pack(size, _checksum(_SIZE.pack(size))) for size in sizes.tolist()], records.type)
    tails = _tails(records.to_numpy(zero_copy_only=False))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents(joined(heads.take(index), records, rows_as_binary(tails)))[0])


def read_records(file: IO[bytes]) -> Iterator[bytes]:
    while head := file.read(_HEAD.size):
        if not starts_a_record(head):
            raise BrokenRecord("its length is cut short or damaged")
        size, _ = _HEAD.unpack(head)
        if size > limits.RECORD_BYTES:
            raise BrokenRecord(f"it has {size:,} bytes, and the limit is {limits.RECORD_BYTES:,}")
        record, tail = file.read(size), file.read(4)
        if len(tail) < 4:
            raise BrokenRecord("the file ends in the middle of it")
        if int.from_bytes(tail, "little") != _checksum(record):
            raise BrokenRecord("its checksum is wrong")
        yield record


def read_shards(shards: Iterable[Path], step: int) -> Iterator[bytes]:
    """Every `step`th record of the files that ingest wrote. Only those are checked."""
    passed = 0
    for shard in shards:
        content = shard.read_bytes()
        bounds = _bounds(content)
        if bounds[-1] != len(content):
            raise _damaged(shard)
        chosen = slice(-passed % step, None, step)
        starts, ends = bounds[:-1][chosen] + _HEAD.size, bounds[1:][chosen] - 4
        records = [content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        if (np.frombuffer(content, np.uint8)[ends[:, None] + np.arange(4)] != _tails(records)).any():
            raise _damaged(shard)
        yield from records
        passed += len(bounds) - 1


def _bounds(content: bytes) -> np.ndarray:
    """Where each record's frame starts, and where the last ends."""
    bounds, at, last, size_at = [0], 0, len(content) - _HEAD.size, _SIZE.unpack_from
    while at < last:
        bounds.append(at := at + size_at(content, at)[0] + _HEAD.size + 4)
    return np.array(bounds)


def _tails(records: Collection[bytes]) -> np.ndarray:
    """The four bytes that follow each record."""
    checksums = np.fromiter(map(google_crc32c.value, records), "<u4", len(records))
    return (((checksums >> 15) | (checksums << 17)) + np.uint32(_MASK_DELTA)).view(np.uint8).reshape(-1, 4)


def _damaged(shard: Path) -> Damaged:
    return Damaged(f"{shard} is damaged. Start a new run, which builds it again.")


def starts_a_record(head: bytes) -> bool:
    return len(head) >= _HEAD.size and _HEAD.unpack_from(head)[1] == _checksum(head[:8])


def joined(*parts: pa.Array, null_handling: str = "emit_null") -> pa.Array:
    """Row by row, the parts' bytes one after the other."""
    empty = pa.scalar(b"", pa.large_binary())
    return pc.binary_join_element_wise(*parts, empty, null_handling=null_handling)


def rows_as_binary(matrix: np.ndarray) -> pa.Array:
    rows, width = matrix.shape
    return binary_array(np.ascontiguousarray(matrix), np.arange(rows + 1, dtype=np.int64) * width)


def binary_array(data: np.ndarray, offsets: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.reshape(-1))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def contents(values: pa.Array) -> tuple[pa.Buffer, np.ndarray]:
    """The bytes of all values of a large_binary array, and where each starts among them."""
    _, offsets, data = values.buffers()
    starts = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return data[starts[0] : starts[-1]], starts - starts[0]


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF
