"""The local cache of objects in buckets and of decoded photos. Processes share it, and it is always safe to delete."""

import base64
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import google_crc32c

_DAY_SECONDS = 86_400
UNUSED_SECONDS = 7 * _DAY_SECONDS


def folder() -> Path:
    """Return the cache folder, which has one subfolder for each bucket."""
    return _remove_unused(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nighttrain" / "buckets")


def remembered(name: str, compute: Callable[[], bytes]) -> bytes:
    """Return bytes that are costly to compute. `name` must stand for all that they depend on."""
    path = None
    with suppress(OSError):
        path = folder() / ".computed" / name  # No bucket's name starts with a dot.
        stored = path.read_bytes()
        if google_crc32c.Checksum(stored[4:]).digest() == stored[:4]:
            mark_as_used(path)
            return stored[4:]
    content = compute()
    if path:
        with suppress(OSError), atomic_write(path) as partial:
            partial.write_bytes(google_crc32c.Checksum(content).digest() + content)
    return content


def files(under: Path) -> set[str]:
    return {Path(parent, name).relative_to(under).as_posix() for parent, _, names in os.walk(under) for name in names}


def has_checksum(path: Path, crc32c: str) -> bool:
    """Return whether the file has that checksum, and mark the file as recently used."""
    mark_as_used(path)
    try:
        status = path.stat()
        return _checksum(path, status.st_ino, status.st_size, status.st_ctime_ns) == crc32c
    except OSError:
        return False


def mark_as_used(path: Path) -> None:
    """Touch the file if it exists, but at most once a day, because a touched file is hashed again."""
    with suppress(OSError):
        status = path.stat()
        if status.st_atime < time.time() - _DAY_SECONDS:
            os.utime(path, ns=(time.time_ns(), status.st_mtime_ns))


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, then move the finished file to `path` atomically."""
    partial = _scratch() / secrets.token_hex(8)
    try:
        yield partial
        os.utime(partial)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staging_folder(final: Path) -> Iterator[Path]:
    """Yield a private temporary folder. If the block succeeds, link its files into the folder `final`."""
    with TemporaryDirectory(dir=_scratch()) as scratch:
        yield Path(scratch)
        for name in files(Path(scratch)):
            link(Path(scratch, name), final / name)


def link(source: Path, target: Path) -> None:
    """Hard-link a file into the cache. Errors are ignored, because the link only saves a download."""
    with suppress(OSError), atomic_write(target) as path:
        path.hardlink_to(source)


def remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _scratch() -> Path:
    scratch = folder() / ".writing"
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch


@lru_cache(maxsize=100_000)
def _checksum(path: Path, *cache_key: int) -> str:
    checksum = google_crc32c.Checksum()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum.update(block)
    return base64.b64encode(checksum.digest()).decode()


@cache
def _remove_unused(root: Path) -> Path:
    """Delete the files that have not been used for a week, and return `root`. This runs once in each process."""
    oldest = time.time() - UNUSED_SECONDS
    for parent, _, names in os.walk(root, topdown=False):
        with suppress(OSError):
            for path in (Path(parent, name) for name in names):
                if max(path.stat().st_atime, path.stat().st_mtime) < oldest:
                    path.unlink()
            if Path(parent).stat().st_mtime < oldest:
                Path(parent).rmdir()  # This fails harmlessly unless the folder is empty.
    return root
