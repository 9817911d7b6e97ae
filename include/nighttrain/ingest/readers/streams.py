"""Opening a file as bytes, and decompressing it within a limit."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from nighttrain.errors import DataError
from nighttrain.ingest import limits

_START_BYTES = 32_768
_GZIP_START = b"\x1f\x8b\x08"
_GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


def open_file(path: Path, name: str) -> io.BufferedReader:
    """Open a file as it is on disk. Raise DataError if it cannot be opened."""
    try:
        return path.open("rb")
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise DataError(
            f"{name}: cannot read the file ({error.strerror}). Check the file and its permissions."
        ) from None


def is_gzip(path: Path, name: str) -> bool:
    with open_file(path, name) as file:
        return file.read(3) == _GZIP_START


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file, and decompress it on the fly if it is gzip."""
    with open_file(path, name) as file:
        if file.peek(3)[:3] != _GZIP_START:
            yield file
            return
        try:
            # Decompressing up to the limit takes a second, but parsing up to it takes minutes. So a suspicious file is
            # decompressed once before any of it is parsed.
            if _starts_like_a_bomb(file):
                whole = _LimitedGzip(file, name)
                while whole.read(1 << 20):
                    pass
            yield io.BufferedReader(_LimitedGzip(file, name), 1 << 20)
        except _GZIP_ERRORS as error:
            raise DataError(f"{name}: the gzip file is cut short or damaged ({error}). Copy it again.") from None


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Raise DataError if a compressed file expands beyond the limit."""
    if unpacked > max(limits.EXPANSION_FLOOR, limits.EXPANSION * packed):
        raise DataError(
            f"{name}: the file expands to more than {limits.EXPANSION} times its size. "
            "If it is really data, store it uncompressed."
        )


def _starts_like_a_bomb(file: IO[bytes]) -> bool:
    """Return whether the start of a gzip file expands more than the limit allows."""
    start, size = io.BytesIO(file.read(_START_BYTES)), 0
    with suppress(*_GZIP_ERRORS), gzip.GzipFile(fileobj=start) as unpacked:
        while size < limits.EXPANSION * _START_BYTES and (block := unpacked.read1(1 << 16)):
            size += len(block)
    return size >= limits.EXPANSION * _START_BYTES


class _LimitedGzip(io.RawIOBase):
    """A gzip stream that raises DataError as soon as it has expanded beyond the limit."""

    def __init__(self, packed: IO[bytes], name: str) -> None:
        self._name, self._packed_size = name, packed.seek(0, io.SEEK_END)
        packed.seek(0)
        self._file = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        check_expansion(self._name, self._packed_size, self._file.tell())
        return size
