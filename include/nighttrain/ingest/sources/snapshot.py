"""Making sure that a source is still what it was when its checksum was taken.

What ingest stores is filed under that checksum. If the file was rewritten in between, the rows of one version would
be stored for good under the name of another.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from nighttrain.errors import DataError, StageError
from nighttrain.ingest.readers import Source


class SourceChanged(StageError):
    """A source changed while it was being read.

    This is not a DataError, because Airflow should try again. The writer has probably finished by then.
    """

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(
            f"{name} changed while it was being read, so nothing of it was stored. Run again when it is complete. "
            "To keep a run from reading a day that is still being written, set data.ready_file."
        )


class _Stamp(NamedTuple):
    content: tuple[int, int, int]
    """The file's inode, size and time of modification."""
    status_changed: int
    """This time also moves when a writer restores the time of modification, and when a link is made."""


@dataclass(frozen=True)
class Snapshot:
    """A source's checksum, with what the file system said of its files just before."""

    source: Source
    stamps: list[_Stamp]
    digest: str

    @classmethod
    def of(cls, source: Source) -> Self:
        stamps = [_stamp(path) for path in source.files()]
        return cls(source, stamps, source.digest())

    @property
    def size(self) -> int:
        return sum(size for _, size, _ in (stamp.content for stamp in self.stamps))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raise if the source has changed by the end of the block. That then also explains an error in reading it."""
        try:
            yield
        except DataError:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        now = [_stamp(path) for path in self.source.files()]
        if now == self.stamps:
            return
        rewritten = [stamp.content for stamp in now] != [stamp.content for stamp in self.stamps]
        if rewritten or self.source.digest() != self.digest:
            raise SourceChanged.of(self.source.name) from None


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return _Stamp((0, 0, 0), 0)
    return _Stamp((status.st_ino, status.st_size, status.st_mtime_ns), status.st_ctime_ns)
