"""The sizes and checksums of stored files, and finding the files that no longer match them."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from nighttrain.store.documents import Record


class File(Record):
    size: int
    sha256: str

    @classmethod
    def at(cls, path: Path) -> "File":
        with path.open("rb") as content:
            return cls(size=path.stat().st_size, sha256=hashlib.file_digest(content, "sha256").hexdigest())

    @classmethod
    def of(cls, content: bytes) -> "File":
        return cls(size=len(content), sha256=hashlib.sha256(content).hexdigest())


def damaged_files(folder: Path, expected: Mapping[str, File]) -> list[str]:
    """Return the names of the files that are missing or have changed. A process hashes an unchanged file only once."""
    return [name for name, file in expected.items() if not is_intact(folder / name, file)]


def is_intact(path: Path, expected: File) -> bool:
    return _file_at(path) == expected


def _file_at(path: Path) -> File | None:
    if not path.is_file():
        return None
    status = path.stat()
    return _hashed(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=100_000)
def _hashed(path: Path, *cache_key: int) -> File:
    return File.at(path)
