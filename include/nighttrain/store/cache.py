"""This machine's copies of objects in buckets. Any number of processes may share them, and all may be deleted."""

import base64
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import google_crc32c

_DAY_SECONDS = 86_400
UNUSED_SECONDS = 7 * _DAY_SECONDS


def folder() -> Path:
    """Objects are under their bucket's name, at their own paths."""
    return _swept(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nighttrain" / "buckets")


def files(under: Path) -> set[str]:
    return {Path(parent, name).relative_to(under).as_posix() for parent, _, names in os.walk(under) for name in names}


def holds(path: Path, crc32c: str) -> bool:
    """Whether the file has that checksum. It then counts as used."""
    try:
        status = path.stat()
        if status.st_atime < time.time() - _DAY_SECONDS:  # Not each time, since a touched file is hashed again.
            os.utime(path, ns=(time.time_ns(), status.st_mtime_ns))
        return _checksum(path, status.st_ino, status.st_size, status.st_ctime_ns) == crc32c
    except OSError:
        return False


@contextmanager
def arriving(path: Path) -> Iterator[Path]:
    """A place to write a file that then appears at the path, whole."""
    partial = _scratch() / secrets.token_hex(8)
    try:
        yield partial
        os.utime(partial)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def workplace(final: Path) -> Iterator[Path]:
    """A folder that no other process sees. If the block succeeds, its files are kept under the final one."""
    with TemporaryDirectory(dir=_scratch()) as scratch:
        yield Path(scratch)
        for name in files(Path(scratch)):
            link(Path(scratch, name), final / name)


def link(source: Path, target: Path) -> None:
    """It only saves a download, so it may fail."""
    with suppress(OSError), arriving(target) as path:
        path.hardlink_to(source)


def forget(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _scratch() -> Path:
    (scratch := folder() / ".writing").mkdir(parents=True, exist_ok=True)
    return scratch


@lru_cache(maxsize=100_000)
def _checksum(path: Path, *unchanged_while: int) -> str:
    checksum = google_crc32c.Checksum()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum.update(block)
    return base64.b64encode(checksum.digest()).decode()


@cache
def _swept(root: Path) -> Path:
    """Once in each process, what has not been used for a week goes."""
    oldest = time.time() - UNUSED_SECONDS
    for parent, _, names in os.walk(root, topdown=False):
        with suppress(OSError):
            for path in (Path(parent, name) for name in names):
                if max(path.stat().st_atime, path.stat().st_mtime) < oldest:
                    path.unlink()
            if Path(parent).stat().st_mtime < oldest:
                Path(parent).rmdir()  # If it is empty.
    return root
