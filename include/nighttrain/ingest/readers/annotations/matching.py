"""Which annotation belongs to which image: the one of the same name, unless their folders contradict each other."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nighttrain.errors import DataError
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.annotations.base import Annotation
from nighttrain.ingest.splits import SPLIT_FOLDERS, SplitName

_DAY = re.compile(r"\d{4}-\d\d-\d\d|^[\d_-]+$")


@dataclass(frozen=True)
class FoundAnnotation:
    """An annotation that has been found. It is read only if an image takes it."""

    place: str
    image: str
    """The image's file name, with or without its ending."""
    folders: tuple[str, ...]
    split: SplitName | None
    read: Callable[[], Annotation]


def split_named_by(names: Iterable[str]) -> SplitName | None:
    """As in images/train, valid/labels, val2017 and instances_test.json. The last name that tells decides."""
    words = [word for name in names for word in re.findall(r"[a-z]+", name.lower())]
    return next((SPLIT_FOLDERS[word] for word in reversed(words) if word in SPLIT_FOLDERS), None)


class Images:
    """Each with its folders below the source, which may name its split."""

    def __init__(self, images: Sequence[tuple[Path, Path]]) -> None:
        self.files = [file for _, file in images]
        self._splits = {file.parent: _split_of(root, file) for root, file in images}
        self._folders = {folder: _with_days(folder.parts) for folder in self._splits}
        self._all_folders = set().union(*self._folders.values())

    def split(self, file: Path) -> SplitName | None:
        return self._splits[file.parent]

    def may_be_in(self, folders: Iterable[str]) -> bool:
        """Not if the folders name a day that none of the images is of."""
        return self._marks(folders) <= self._all_folders

    def could_take(self, entry: FoundAnnotation) -> bool:
        """Whether its image would be among these, if there were one."""
        return any(self._fit(folder, entry) is not None for folder in self._folders)

    def matched(self, entries: Iterable[FoundAnnotation]) -> dict[Path, FoundAnnotation]:
        by_name = defaultdict(list)
        for entry in entries:
            by_name[fold(entry.image)].append(entry)
        matches = {}
        for file in self.files:
            named = by_name.get(fold(file.name)) or by_name.get(fold(file.stem), [])
            ranked = [(fit, entry) for entry in named if (fit := self._fit(file.parent, entry)) is not None]
            ranked.sort(key=lambda pair: -pair[0])
            if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
                raise DataError(
                    f"{file}: both {ranked[0][1].place} and {ranked[1][1].place} annotate an image of this name. "
                    "Remove one, or name the annotations that are meant in data.annotations."
                )
            if ranked:
                matches[file] = ranked[0][1]
        return matches

    def _fit(self, folder: Path, entry: FoundAnnotation) -> int | None:
        """How much their places have in common; None if they contradict each other."""
        marks, split = self._marks(entry.folders), self._splits[folder]
        if not marks <= self._folders[folder] or (split and entry.split and split != entry.split):
            return None
        return len(marks) + (split is not None and split == entry.split)

    def _marks(self, folders: Iterable[str]) -> set[str]:
        """Those that can tell images apart: days, and names that some images' folders have too."""
        return {name for name in _with_days(folders) if name in self._all_folders or _DAY.fullmatch(name)}


def _with_days(folders: Iterable[str]) -> set[str]:
    return {name for folder in folders for name in (folder, *_DAY.findall(folder))}


def _split_of(root: Path, file: Path) -> SplitName | None:
    top = file.parent if root == file else root
    return split_named_by(filter(is_split_folder, [top.name, *file.parent.relative_to(top).parts]))


def is_split_folder(name: str) -> bool:
    """Named for a split and nothing else, as val2017 is and test_tubes is not."""
    return name.lower().rstrip("0123456789") in SPLIT_FOLDERS
