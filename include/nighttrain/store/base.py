"""The storage interface. It needs only what a bucket can do; in particular, nothing is ever renamed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from nighttrain import cloud


class Store(ABC):
    """A store holds objects under keys such as `releases/log/000007.json`. A prefix is a key's leading folders."""

    access: cloud.Access
    """These credentials give the pipeline access to Google Cloud.

    A store on a disk has them too, because the pipeline's data, serving folder or registry may be in the cloud.
    """

    @property
    def seconds_between_writes(self) -> float:
        """A key cannot be written more often than this. A write that comes sooner waits."""
        return 0

    @abstractmethod
    def uri(self, key: str = "") -> str:
        """Return the path or URL at which a person or another program finds this key."""

    @abstractmethod
    def read(self, key: str) -> bytes | None:
        """Return the object's content, or None if there is no such object."""

    @abstractmethod
    def create(self, key: str, content: bytes, cache_control: str | None = None) -> bool:
        """Store the object atomically unless the key exists. If writers race, exactly one of them gets True.

        A bucket serves the object with `cache_control` as its Cache-Control header. A disk cannot store one.
        """

    @abstractmethod
    def update(self, key: str, change: Callable[[bytes | None], bytes | None], cache_control: str) -> None:
        """Replace the object by what `change` makes of its content, with no other `update` in between.

        `change` gets None if there is no object, and returns None to leave it as it is. It may be called again.
        """

    @abstractmethod
    def replace(self, key: str, content: bytes) -> None:
        """Store the object atomically, replacing any earlier one."""

    @abstractmethod
    def children(self, prefix: str) -> list[str]:
        """Return the sorted names of the objects and folders directly under a prefix."""

    @abstractmethod
    def sizes(self, prefix: str) -> dict[str, int]:
        """Return the size of every object under a prefix, keyed by its path relative to the prefix."""

    @abstractmethod
    def delete(self, prefix: str) -> None:
        """Remove everything under a prefix, if there is anything.

        The objects directly under the prefix are removed first, so an interrupted call never leaves a commit without
        the files that it lists.
        """

    @abstractmethod
    def copy(self, keys: Mapping[str, str]) -> None:
        """Copy immutable objects within the store without reading them. `keys` maps each new key to the old one."""

    @abstractmethod
    def fetch(self, prefix: str, *, wanted: Callable[[str], object] | None = None) -> Path:
        """Return a local folder with the objects under a prefix, or at least those that `wanted` accepts.

        The caller must not change the folder.
        """

    @abstractmethod
    def fetch_objects(self, keys: Iterable[str], is_intact: Callable[[str, Path], bool]) -> dict[str, Path]:
        """Return a local path for each of these immutable objects. There is no file at the path of a missing one.

        A bucket is asked only for the objects whose cached copy `is_intact` rejects, and is never listed.
        """

    @abstractmethod
    def writing(self, prefix: str) -> AbstractContextManager[Path]:
        """Yield a local folder whose files are stored under the prefix by the time the block ends."""

    @abstractmethod
    def flush(self, prefix: str, folder: Path) -> None:
        """Store what the folder holds so far. Call this inside a `writing` block."""


def checked(key: str) -> PurePosixPath:
    """Return the key as a relative path, or raise ValueError if it points outside the store."""
    relative = PurePosixPath(key)
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError(f"The key {key!r} leads out of the store.")
    return relative
