"""Training rows that do not fit in memory: parsed once, and kept in a temporary file.

Sources are often sorted by class or by day, so the rows are dealt out at random among blocks. Each block is then a
fair sample, and shuffling within blocks is as good as shuffling all.
"""

import errno
import os
import tempfile
from collections.abc import Iterable, Sequence

import numpy as np


class Blocks:
    def __init__(self, chunks: Iterable[Sequence[np.ndarray]], rows: int, count: int) -> None:
        """Each chunk is some rows, as one array for each of their parts. The blocks differ by at most one row."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it has no name, so it goes when this object does
        self._capacity, self._filled = -(-rows // count), [0] * count
        try:
            self._write(chunks, count)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            # The file has no name, so the error would not tell which disk is full.
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None

    def _write(self, chunks: Iterable[Sequence[np.ndarray]], count: int) -> None:
        random, done = np.random.default_rng(0), 0
        for parts in chunks:
            self._row = np.dtype([("", part.dtype, part.shape[1:]) for part in parts])
            packed = np.rec.fromarrays(list(parts), self._row)[random.permutation(len(parts[0]))]
            for first in range(min(count, len(packed))):
                block, share = (done + first) % count, packed[first::count]
                self._file.seek(self._offset(block, self._filled[block]))
                self._file.write(share.tobytes())
                self._filled[block] += len(share)
            done += len(packed)
        self._file.flush()

    def __len__(self) -> int:
        return len(self._filled)

    def draw(self, block: int, rows: int, random: np.random.Generator) -> list[np.ndarray]:
        """So many rows of a block in random order, none twice before all have come once."""
        size = self._filled[block]
        content = os.pread(self._file.fileno(), size * self._row.itemsize, self._offset(block, 0))
        packed, order = np.frombuffer(content, self._row), np.resize(random.permutation(size), rows)
        return [packed[name][order] for name in self._row.names or ()]

    def _offset(self, block: int, row: int) -> int:
        return (block * self._capacity + row) * self._row.itemsize
