"""What Nighttrain asks of storage. It is no more than a bucket can do: in particular, nothing is ever renamed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from nighttrain import cloud


class Store(ABC):
    """Objects under keys such as `releases/log/000007.json`. A prefix is a key's leading folders."""

    access: cloud.Access
    """The credentials with which this store's pipeline reaches Google Cloud. A store on a disk has them too, since
    its pipeline's data, serving folder or registry may be there."""

    @abstractmethod
    def uri(self, key: str = "") -> str:
        """Where a person or another program finds this key."""

    @abstractmethod
    def read(self, key: str) -> bytes | None:
        """The object's content, or None if there is no such object."""

    @abstractmethod
    def create(self, key: str, content: bytes) -> bool:
        """Store the object, whole, unless the key is taken. Of racing writers, exactly one gets True."""

    @abstractmethod
    def replace(self, key: str, content: bytes) -> None:
        """Store the object, whole, in the place of any earlier one."""

    @abstractmethod
    def children(self, prefix: str) -> list[str]:
        """The sorted names of the objects and folders directly under a prefix."""

    @abstractmethod
    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of each object anywhere under a prefix, by its path from there."""

    @abstractmethod
    def delete(self, prefix: str) -> None:
        """Remove everything under a prefix, if there is anything.

        The objects directly under it go first. So if this is killed, no commit is left without the files that it lists.
        """

    @abstractmethod
    def copy(self, keys: Mapping[str, str]) -> None:
        """Give objects that never change a further key each, without reading them. It maps new keys to old."""

    @abstractmethod
    def fetch(self, prefix: str, *, wanted: Callable[[str], object] | None = None) -> Path:
        """A local folder, not to be changed, that holds the objects under a prefix: at least those `wanted`."""

    @abstractmethod
    def writing(self, prefix: str) -> AbstractContextManager[Path]:
        """A local folder whose files are stored under the prefix by the time that the block has ended."""

    @abstractmethod
    def flush(self, prefix: str, folder: Path) -> None:
        """Within `writing`: store what its folder holds so far."""


def checked(key: str) -> PurePosixPath:
    relative = PurePosixPath(key)
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError(f"The key {key!r} leads out of the store.")
    return relative
