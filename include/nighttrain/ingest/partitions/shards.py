"""Writing a partition's records as shards, so that a source of images that has grown stores only its new images.

The records of such a source are cut into shards after certain rows, which are chosen by their own hash and size. A new
image therefore changes only the shard that it falls into. Each shard is an artifact that is named by its content, so
the other shards are found in the store and are not written again.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.features.hashing import mix
from nighttrain.ingest.records.framing import contents, write_records
from nighttrain.store import Document, Draft, Store, build_artifact

IDENTITIES = ".ids.npy"
_RECORDS = ".tfrecord"
_SHARED_NAME = "shard"
_SMALLEST_SHARED_BYTES = 32_000


def shared_shard_bytes(rows_in_run: int) -> int:
    """Return the usual size of a shared shard: 128 kB below 1,024 rows, and twice that for four times the rows.

    A new row costs about two shards of storage, and each night's commit lists every shard. Growing with the square
    root of the rows keeps both costs small.
    """
    size, rows = 128_000, 1024
    while rows <= rows_in_run:
        size, rows = 2 * size, 4 * rows
    return size


@dataclass(frozen=True)
class ShardRows:
    records: pa.Array
    side_files: dict[str, np.ndarray]
    """Arrays with one entry for each record, by the ending of the file that stores them."""

    @classmethod
    def joined(cls, parts: Sequence["ShardRows"]) -> "ShardRows":
        side_files = {
            ending: np.concatenate([part.side_files[ending] for part in parts]) for ending in parts[0].side_files
        }
        return cls(pa.concat_arrays([part.records for part in parts]), side_files)

    def where(self, chosen: np.ndarray) -> "ShardRows":
        return ShardRows(self.records.filter(chosen), {end: array[chosen] for end, array in self.side_files.items()})

    def between(self, start: int, stop: int) -> "ShardRows":
        return ShardRows(self.records[start:stop], {end: array[start:stop] for end, array in self.side_files.items()})

    def digest(self) -> str:
        data, offsets = contents(self.records)
        total = hashlib.sha256(data)
        for array in (offsets, *self.side_files.values()):
            total.update(array.tobytes())
        return total.hexdigest()

    def save(self, stem: Path) -> None:
        write_records(stem.with_suffix(_RECORDS), self.records)
        for ending, array in self.side_files.items():
            np.save(stem.with_suffix(ending), array)


class ShardWriter:
    """Without `shared_bytes`, the rows of each call of `add` are one shard in the draft's own folder."""

    def __init__(self, store: Store, draft: Draft, shared_bytes: int | None) -> None:
        self._store = store
        self._draft = draft
        self._shared_bytes = shared_bytes
        self._written: Counter[str] = Counter()
        self._pending: dict[str, list[ShardRows]] = defaultdict(list)
        self._pending_bytes: Counter[str] = Counter()

    def add(self, split: str, rows: ShardRows) -> None:
        if not self._shared_bytes:
            rows.save(self._draft.folder / self._next_name(split))
            return
        sizes = np.diff(contents(rows.records)[1])
        # The ids are mixed again, because their top bits have chosen the split and are alike within it.
        chances = mix(rows.side_files[IDENTITIES]["id"]) / 2.0**64
        start = 0
        for stop, (size, chance) in enumerate(zip(sizes.tolist(), chances.tolist(), strict=True), 1):
            self._pending_bytes[split] += size
            is_boundary = chance < size / self._shared_bytes and self._pending_bytes[split] >= _SMALLEST_SHARED_BYTES
            if is_boundary or self._pending_bytes[split] >= 8 * self._shared_bytes:
                self._pending[split].append(rows.between(start, stop))
                self._write_pending(split)
                start = stop
        if start < len(sizes):
            self._pending[split].append(rows.between(start, len(sizes)))

    def finish(self) -> None:
        for split in list(self._pending):
            self._write_pending(split)

    def _write_pending(self, split: str) -> None:
        rows, name = ShardRows.joined(self._pending.pop(split)), self._next_name(split)
        if self._pending_bytes.pop(split) < _SMALLEST_SHARED_BYTES:
            rows.save(self._draft.folder / name)
            return

        def write(draft: Draft) -> Document:
            rows.save(draft.folder / _SHARED_NAME)
            return Document()

        shard = build_artifact(self._store, "shard", [rows.digest(), list(rows.side_files)], Document, write)
        for ending in (_RECORDS, *rows.side_files):
            self._draft.refer_to(shard, _SHARED_NAME + ending, name + ending)

    def _next_name(self, split: str) -> str:
        number = self._written[split]
        self._written[split] += 1
        return f"{split}/{number:05d}"
