"""The store as a folder, on a local or a shared disk."""

import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nighttrain import cloud
from nighttrain.errors import SpecError
from nighttrain.store.base import Store, checked

_UNFINISHED = ".writing-"
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK, errno.EXDEV)


@dataclass(frozen=True)
class LocalStore(Store):
    root: Path
    access: cloud.Access

    def uri(self, key: str = "") -> str:
        return str(self._path(key))

    def read(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            return None

    def create(self, key: str, content: bytes, cache_control: str | None = None) -> bool:
        path = self._path(key)
        with _temporary_file_beside(path, content) as temporary:
            try:
                path.hardlink_to(temporary)  # A link is atomic, and unlike a rename it fails if the name is taken.
            except FileExistsError:
                return False
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                raise SpecError(
                    f"The store {self.root} is on a file system without hard links ({error.strerror}), and Nighttrain "
                    "needs them to commit its files safely. Set --store or NIGHTTRAIN_STORE to a folder on another "
                    "disk, or to gs://BUCKET/FOLDER."
                ) from None
        return True

    def update(self, key: str, change: Callable[[bytes | None], bytes | None], cache_control: str) -> None:
        folder = self._path(key).parent
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / f"{_UNFINISHED}lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # The lock ends with the process, so a killed writer blocks nobody.
            content = change(self.read(key))
            if content is not None:
                self.replace(key, content)

    def replace(self, key: str, content: bytes) -> None:
        path = self._path(key)
        with _temporary_file_beside(path, content) as temporary:
            temporary.replace(path)

    def children(self, prefix: str) -> list[str]:
        try:
            return sorted(path.name for path in self._path(prefix).iterdir() if not path.name.startswith(_UNFINISHED))
        except FileNotFoundError:
            return []

    def sizes(self, prefix: str) -> dict[str, int]:
        folder = self._path(prefix)
        sizes = {}
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):  # The file was deleted after it was listed.
                if path.is_file() and not path.name.startswith(_UNFINISHED):
                    sizes[path.relative_to(folder).as_posix()] = path.stat().st_size
        return sizes

    def delete(self, prefix: str) -> None:
        folder = self._path(prefix)
        with suppress(FileNotFoundError):
            for path in filter(Path.is_file, folder.iterdir()):
                path.unlink(missing_ok=True)
            shutil.rmtree(folder)

    def copy(self, keys: Mapping[str, str]) -> None:
        for new_key, key in keys.items():
            path = self._path(new_key)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                path.hardlink_to(self._path(key))
            except OSError:
                shutil.copyfile(self._path(key), path)

    def fetch(self, prefix: str, *, wanted: Callable[[str], object] | None = None) -> Path:
        return self._path(prefix)

    def fetch_objects(self, keys: Iterable[str], is_intact: Callable[[str, Path], bool]) -> dict[str, Path]:
        return {key: self._path(key) for key in keys}

    @contextmanager
    def writing(self, prefix: str) -> Iterator[Path]:
        folder = self._path(prefix)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        self.flush(prefix, folder)

    def flush(self, prefix: str, folder: Path) -> None:
        for path in (*folder.rglob("*"), folder):
            _fsync(path)

    def _path(self, key: str) -> Path:
        return self.root / checked(key)


@contextmanager
def _temporary_file_beside(path: Path, content: bytes) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(_UNFINISHED + secrets.token_hex(8))
    try:
        temporary.write_bytes(content)
        _fsync(temporary)
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)
    _fsync(path.parent)


def _fsync(path: Path) -> None:
    """Force the file to disk. Without this, a power cut could keep a commit and lose the files that it lists."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
