"""Finding the image or audio files that a table names, on a disk or in a bucket."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import commonprefix
from pathlib import Path
from typing import TYPE_CHECKING

from nighttrain.cloud import DEFAULT_ACCESS, Access
from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.media_files import FilesByName, is_image_name, is_media_name
from nighttrain.ingest.splits import SplitName, split_named_by
from nighttrain.store import cache, in_bucket

if TYPE_CHECKING:
    from nighttrain.store.gcs import GcsStore

_DEPTH = 3
_MOST_FOLDERS = 3000


def local_path(folder: Path, text: str) -> Path:
    """Return the path that a cell or a key names. An object in a bucket has its place in the cache."""
    text = text.replace("\\", "/").replace("\0", "")
    path = cache.folder() / text.removeprefix("gs://") if in_bucket(text) else folder / text
    return Path(os.path.normpath(path)) if is_remote(path) else path


def is_remote(path: Path) -> bool:
    return path.is_relative_to(cache.folder())


def shown(path: Path) -> str:
    return f"gs://{path.relative_to(cache.folder())}" if is_remote(path) else str(path)


def split_of_table(table: Path) -> SplitName | None:
    return "test" if "submission" in table.name.lower() else split_named_by([table.name])


def contradict(one: SplitName | None, other: SplitName | None) -> bool:
    """Return whether only one of two splits is the test split. Validation images often lie among the training ones."""
    return bool(one and other) and (one == "test") != (other == "test")


@dataclass
class MediaSearch:
    """The tables of a run share one search, so that each folder is listed once."""

    folder: Path | None = None
    """The folder that `data.images` or `data.audio` names."""
    takes_ids: bool = False
    """Whether a column of ids may be taken for the names of files without being asked. The same goes for paths of
    audio files, which earlier versions read as text."""
    access: Access = DEFAULT_ACCESS
    _indexes: dict[Path, FilesByName] = field(default_factory=dict)

    def has_files_near(self, table: Path) -> bool:
        return any(map(self._index, self._folders_near(table)))

    def likeliest(self, table: Path, text: str) -> Path | None:
        return next(iter(self._best(table, text)), None)

    def find(self, table: Path, text: str) -> Path | None:
        """Return the file of this name or id near the table. Raise DataError if two fit equally well."""
        best = self._best(table, text)
        if len(best) > 1:
            raise DataError(
                f"{shown(table)}: {quote(text)} could be {shown(best[0])} or {shown(best[1])}. Name their folder in "
                f"data.{'images' if is_image_name(best[0].name) else 'audio'}, or write whole paths."
            )
        return best[0] if best else None

    def _best(self, table: Path, text: str) -> list[Path]:
        """Return the likeliest files of this name. A table of test rows gets none from train/, nor the reverse."""
        own_split = split_of_table(table)
        for top in self._folders_near(table):
            ranked = defaultdict(list)
            for file in self._index(top).find(text)[0]:
                folders = file.parent.relative_to(top if top == table.parent else top.parent).parts
                split = split_named_by(folders)
                if contradict(split, own_split):
                    continue
                is_usual = any("image" in name.lower() for name in folders)
                fit = table.stem in folders, bool(split) and split == own_split, is_usual, -len(folders)
                ranked[is_image_name(file.name), *fit].append(file)
            if ranked:
                return ranked[max(ranked)]
        return []

    def download(self, paths: Sequence[Path]) -> None:
        """Fetch those that are in a bucket, with one listing for each top folder."""
        by_top = defaultdict(set)
        for path in filter(is_remote, paths):
            if len(parts := path.relative_to(cache.folder()).parts) > 1:
                by_top[parts[: min(2, len(parts) - 1)]].add(path)
        for group in by_top.values():
            folder = Path(os.path.commonpath([path.parent for path in group]))
            names = {path.relative_to(folder).as_posix() for path in group}
            start = commonprefix(list(names))  # noqa: RUF071 - a bucket is listed by any start of a name.
            self._bucket(folder).fetch("", start, names.__contains__)

    def _folders_near(self, table: Path) -> list[Path]:
        """A bucket is searched only under `data.images`, because listing all that is near a table can take long."""
        beside = [] if is_remote(table) else [table.parent, table.parent.parent / "images"]
        return [*([self.folder] if self.folder else []), *beside]

    def _index(self, top: Path) -> FilesByName:
        if top not in self._indexes:
            files = (top / name for name in self._bucket(top).sizes("")) if is_remote(top) else _media_under(top)
            self._indexes[top] = FilesByName(file for file in files if is_media_name(file.name))
        return self._indexes[top]

    def _bucket(self, folder: Path) -> "GcsStore":
        from nighttrain.store.gcs import GcsStore

        return GcsStore.at(folder.relative_to(cache.folder()).as_posix(), self.access)


def _media_under(top: Path) -> Iterator[Path]:
    """Yield the nearest files first. The search is limited, since a table may lie in a home folder."""
    waiting = deque([(top, 0)])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        folder, depth = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name.startswith((".", "__")):
                    continue
                if is_media_name(entry.name):
                    yield folder / entry.name
                elif depth < _DEPTH and entry.is_dir():
                    waiting.append((folder / entry.name, depth + 1))
