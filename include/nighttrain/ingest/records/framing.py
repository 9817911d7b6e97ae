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

_HEADER, _SIZE = struct.Struct("<QI"), struct.Struct("<Q")
_FOOTER_BYTES = 4
_MASK_DELTA = 0xA282EAD8


class BrokenRecord(Exception):
    """The next record cannot be read. The message says what is wrong with it."""


def write_records(path: Path, records: pa.Array) -> None:
    """Write an array of type large_binary, one record for each value."""
    _, offsets = contents(records)
    sizes, index = np.unique(np.diff(offsets), return_inverse=True)
    headers = pa.array([_HEADER.pack(size, _checksum(_SIZE.pack(size))) for size in sizes.tolist()], records.type)
    footers = _footers(records.to_numpy(zero_copy_only=False))
    framed, _ = contents(joined(headers.take(index), records, rows_as_binary(footers)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(framed)


def read_records(file: IO[bytes]) -> Iterator[bytes]:
    while header := file.read(_HEADER.size):
        if not starts_a_record(header):
            raise BrokenRecord("its length is cut short or damaged")
        size, _ = _HEADER.unpack(header)
        if size > limits.RECORD_BYTES:
            raise BrokenRecord(f"it has {size:,} bytes, and the limit is {limits.RECORD_BYTES:,}")
        record, footer = file.read(size), file.read(_FOOTER_BYTES)
        if len(footer) < _FOOTER_BYTES:
            raise BrokenRecord("the file ends in the middle of it")
        if int.from_bytes(footer, "little") != _checksum(record):
            raise BrokenRecord("its checksum is wrong")
        yield record


def read_shards(shards: Iterable[Path], step: int) -> Iterator[bytes]:
    """Yield every `step`th record of the files that ingest wrote. Only the yielded records' checksums are verified."""
    seen = 0
    for shard in shards:
        content = shard.read_bytes()
        offsets = _frame_offsets(content)
        if offsets[-1] != len(content):
            raise _damaged(shard)
        chosen = slice(-seen % step, None, step)
        starts = offsets[:-1][chosen] + _HEADER.size
        ends = offsets[1:][chosen] - _FOOTER_BYTES
        records = [content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        stored_footers = np.frombuffer(content, np.uint8)[ends[:, None] + np.arange(_FOOTER_BYTES)]
        if (stored_footers != _footers(records)).any():
            raise _damaged(shard)
        yield from records
        seen += len(offsets) - 1


def _frame_offsets(content: bytes) -> np.ndarray:
    """Return the offset at which each record's frame starts, followed by the end of the last one."""
    offsets = [0]
    offset = 0
    last = len(content) - _HEADER.size
    overhead = _HEADER.size + _FOOTER_BYTES
    while offset < last:
        offset += _SIZE.unpack_from(content, offset)[0] + overhead
        offsets.append(offset)
    return np.array(offsets)


def _footers(records: Collection[bytes]) -> np.ndarray:
    """Return the masked CRC-32C that follows each record, as four bytes."""
    checksums = np.fromiter(map(google_crc32c.value, records), "<u4", len(records))
    return (((checksums >> 15) | (checksums << 17)) + np.uint32(_MASK_DELTA)).view(np.uint8).reshape(-1, 4)


def _damaged(shard: Path) -> Damaged:
    return Damaged(f"{shard} is damaged. Start a new run, which builds it again.")


def starts_a_record(header: bytes) -> bool:
    return len(header) >= _HEADER.size and _HEADER.unpack_from(header)[1] == _checksum(header[:8])


def joined(*parts: pa.Array, null_handling: str = "emit_null") -> pa.Array:
    """Concatenate the bytes of the parts, row by row."""
    empty = pa.scalar(b"", pa.large_binary())
    return pc.binary_join_element_wise(*parts, empty, null_handling=null_handling)


def rows_as_binary(matrix: np.ndarray) -> pa.Array:
    rows, width = matrix.shape
    return binary_array(np.ascontiguousarray(matrix), np.arange(rows + 1, dtype=np.int64) * width)


def binary_array(data: np.ndarray, offsets: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.reshape(-1))]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def contents(values: pa.Array) -> tuple[pa.Buffer, np.ndarray]:
    """Return the bytes of all values of a large_binary array, and the offset of each value in them."""
    _, offsets, data = values.buffers()
    starts = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return data[starts[0] : starts[-1]], starts - starts[0]


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF
