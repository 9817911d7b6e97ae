"""Matching annotations to images. An image gets the annotation of its name, unless their folders contradict."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nighttrain.errors import DataError
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.annotations.base import Annotation
from nighttrain.ingest.splits import SplitName, is_split_folder, split_named_by

_DAY = re.compile(r"\d{4}-\d\d-\d\d|^[\d_-]{6,}$")
_NUMBERED = re.compile(r"[\d_-]+")


@dataclass(frozen=True)
class FoundAnnotation:
    """An annotation that has been found. It is read only if it is matched to an image."""

    place: str
    image: str
    """The image's file name, with or without its extension."""
    folders: tuple[str, ...]
    split: SplitName | None
    read: Callable[[], Annotation]


class ImageIndex:
    """The images of a source, with the days and splits that their folders name."""

    def __init__(self, images: Sequence[tuple[Path, Path]], dated: bool) -> None:
        self.files = [file for _, file in images]
        self._splits = {file.parent: _split_of(root, file) for root, file in images}
        self._folders = {folder: _with_days(folder.parts) for folder in self._splits}
        self._all_folders = set().union(*self._folders.values())
        self._dated = dated
        tops = {file.parent: file.parent if root == file else root for root, file in images}
        # The three folders down to the source may be a year, a month and a day.
        near = {name for folder, top in tops.items() for name in folder.parts[max(0, len(top.parts) - 3) :]}
        self._numberings = {_numbering(name) for name in _with_days(near) if _NUMBERED.fullmatch(name)}

    def split(self, file: Path) -> SplitName | None:
        return self._splits[file.parent]

    def may_be_in(self, folders: Iterable[str]) -> bool:
        """Return False if the folders name a day that none of the images belongs to."""
        return self._distinguishing_names(folders) <= self._all_folders

    def could_match(self, entry: FoundAnnotation) -> bool:
        """Return whether the annotation's image would be among these, if it existed."""
        return any(self._score(folder, entry) is not None for folder in self._folders)

    def match(self, entries: Iterable[FoundAnnotation]) -> dict[Path, FoundAnnotation]:
        """Return the annotation of each image that has one. Raise DataError if two fit an image equally well."""
        by_name = defaultdict(list)
        for entry in entries:
            by_name[fold(entry.image)].append(entry)
        matches = {}
        for file in self.files:
            same_name = by_name.get(fold(file.name)) or by_name.get(fold(file.stem), [])
            scores = [self._score(file.parent, entry) for entry in same_name]
            best_score = max((score for score in scores if score is not None), default=None)
            if best_score is None:
                continue
            best = [entry for entry, score in zip(same_name, scores, strict=True) if score == best_score]
            if len(best) > 1:
                raise DataError(
                    f"{file}: both {best[0].place} and {best[1].place} annotate an image of this name. "
                    "Remove one, or name the annotations that are meant in data.annotations."
                )
            matches[file] = best[0]
        return matches

    def _score(self, folder: Path, entry: FoundAnnotation) -> int | None:
        """Return how much an image's folder and an annotation's have in common, or None if they contradict."""
        names = self._distinguishing_names(entry.folders)
        split = self._splits[folder]
        splits_differ = split and entry.split and split != entry.split
        if splits_differ or not names <= self._folders[folder]:
            return None
        same_split = split is not None and split == entry.split
        return len(names) + same_split

    def _distinguishing_names(self, folders: Iterable[str]) -> set[str]:
        """Return the folder names that can tell images apart.

        They are names that an image's folder has too, days of dated data, and numbers of the form that the images' own
        folders have. Any other number, such as that of a labelling tool's project, says nothing.
        """
        return {
            name
            for name in _with_days(folders)
            if name in self._all_folders
            or _numbering(name) in self._numberings
            or (self._dated and _DAY.fullmatch(name))
        }


def _numbering(name: str) -> str:
    return re.sub(r"\d", "0", name)


def _with_days(folders: Iterable[str]) -> set[str]:
    """Return the folder names, and any days that are part of them."""
    return {name for folder in folders for name in (folder, *_DAY.findall(folder))}


def _split_of(root: Path, file: Path) -> SplitName | None:
    top = file.parent if root == file else root
    return split_named_by(filter(is_split_folder, [top.name, *file.parent.relative_to(top).parts]))
