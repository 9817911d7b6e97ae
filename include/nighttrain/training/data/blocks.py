"""Training rows that do not fit in memory: parsed once, and kept in a temporary file.

Sources are often sorted by class or by day, so the rows are spread at random over blocks. Each block is then a random
sample, and shuffling within the blocks is as good as shuffling all rows.
"""

import errno
import os
import tempfile
from collections.abc import Iterable, Sequence

import numpy as np


class Blocks:
    def __init__(self, chunks: Iterable[Sequence[np.ndarray]], rows: int, count: int) -> None:
        """Write the rows into `count` blocks, whose sizes differ by at most one row.

        Each chunk holds some rows, as one array for each part of a row.
        """
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it is deleted when this object is
        self._capacity = (rows + count - 1) // count
        self._filled = [0] * count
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
        """Return `rows` rows of a block in random order. No row repeats before every row has been drawn once."""
        size = self._filled[block]
        content = os.pread(self._file.fileno(), size * self._row.itemsize, self._offset(block, 0))
        packed, order = np.frombuffer(content, self._row), np.resize(random.permutation(size), rows)
        return [packed[name][order] for name in self._row.names or ()]

    def _offset(self, block: int, row: int) -> int:
        return (block * self._capacity + row) * self._row.itemsize
