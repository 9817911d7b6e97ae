"""Finding the annotations of some images, in Pascal VOC, YOLO or COCO format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath

from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.annotations.base import Annotation, Misread
from nighttrain.ingest.readers.annotations.coco import read_coco
from nighttrain.ingest.readers.annotations.matching import FoundAnnotation, Images, is_split_folder, split_named_by
from nighttrain.ingest.readers.annotations.voc import read_image_set, read_voc
from nighttrain.ingest.readers.annotations.yolo import NAME_LISTS, find_class_list, read_yolo
from nighttrain.ingest.splits import SPLIT_FOLDERS, SplitName

__all__ = ["Annotation", "Annotations", "Files", "Images", "find_annotations"]

log = logging.getLogger(__name__)

Files = Sequence[tuple[Path, Path]]
"""Each file with the folder in which the search for it started."""


@dataclass(frozen=True)
class Annotations:
    format: str
    of: dict[Path, FoundAnnotation]
    unused: list[FoundAnnotation]
    """Those whose image is missing."""
    listed: dict[str, SplitName] = field(default_factory=dict)
    """The splits that VOC's lists give, by the images' names."""

    def read(self, image: Path) -> Annotation:
        if image not in self.of:
            if self.format == "YOLO":  # There, an image without objects needs no file.
                return Annotation()
            return Annotation(
                problem=f"no {self.format} annotation has its name. If it shows no objects, give it one without any."
            )
        try:
            return self.of[image].read()
        except Misread as error:
            return Annotation(problem=str(error))

    def split(self, image: Path) -> SplitName | None:
        listed = self.listed.get(image.stem) or self.listed.get(image.name)
        return listed or (self.of[image].split if image in self.of else None)


def find_annotations(
    images: Images, files: Files, name: Callable[[Path], str], encoding: str | None
) -> Annotations | None:
    """Of the formats among the files, the one that annotates the most images."""
    search = _Search(images, files, name, encoding)
    found: list[Annotations] = []
    for format_, search_for in (("Pascal VOC", search.voc), ("YOLO", search.yolo), ("COCO", search.coco)):
        if found and len(found[-1].of) == len(images.files):
            break
        entries = list(search_for())
        if matches := images.matched(entries):
            used = set(matches.values())
            unused = [entry for entry in entries if entry not in used and images.could_take(entry)]
            found.append(Annotations(format_, matches, unused, search.image_sets()))
    best = max(found, key=lambda annotations: len(annotations.of), default=None)
    if best:
        first = next(iter(best.of.values())).place
        log.info(
            "%s annotations, as in %s, are of %d of %d images.", best.format, first, len(best.of), len(images.files)
        )
    return best


@dataclass(frozen=True)
class _Search:
    images: Images
    files: Files
    name: Callable[[Path], str]
    encoding: str | None

    def voc(self) -> Iterator[FoundAnnotation]:
        for path, folders in self._ending_in(".xml"):
            yield self._entry(path, folders, partial(read_voc, path, self.name(path), self.encoding))

    def yolo(self) -> Iterator[FoundAnnotation]:
        classes = cache(partial(find_class_list, encoding=self.encoding))
        stems = {file.stem for file in self.images.files}

        def read(path: Path) -> Annotation:
            return read_yolo(path, self.name(path), self.encoding, classes(path.parent))

        for path, folders in self._ending_in(".txt"):
            is_a_list = path.name in NAME_LISTS or path.stem.lower() in SPLIT_FOLDERS or "ImageSets" in path.parts
            if path.stem in stems or not (is_a_list or path.stem.lower().startswith(("readme", "license"))):
                yield self._entry(path, folders, partial(read, path))

    def coco(self) -> Iterator[FoundAnnotation]:
        for path, folders in self._ending_in(".json"):
            if not self.images.may_be_in([*folders, path.stem]):
                continue  # Not even opened: a fault in a later day's file must not stop this run.
            split = split_named_by([*filter(is_split_folder, folders), path.stem])
            for image, annotation in _coco(
                path, self.name(path), self.encoding, path.stat().st_mtime_ns, path.stat().st_size
            ).items():
                place, within = f"{self.name(path)}, image {quote(image, 200)}", image.parts[:-1]
                own_split = split_named_by(filter(is_split_folder, within)) or split
                yield FoundAnnotation(
                    place, image.name, (*folders, path.stem, *within), own_split, partial(_itself, annotation)
                )

    def image_sets(self) -> dict[str, SplitName]:
        listed: dict[str, SplitName] = {}
        for path, _ in self._ending_in(".txt"):
            if path.parts[-3:-1] == ("ImageSets", "Main") and (split := SPLIT_FOLDERS.get(path.stem)):
                for image in read_image_set(path, self.name(path), self.encoding):
                    if listed.setdefault(image, split) != split:
                        raise DataError(
                            f"{self.name(path)}: it lists {quote(image)}, which is also in the {listed[image]} split. "
                            "Remove it from one of the lists."
                        )
        return listed

    def _ending_in(self, ending: str) -> Iterator[tuple[Path, tuple[str, ...]]]:
        for root, path in self.files:
            if path.suffix.lower() == ending:
                yield path, (root.name, *path.relative_to(root).parts[:-1]) if root != path else ()

    def _entry(self, path: Path, folders: tuple[str, ...], read: Callable[[], Annotation]) -> FoundAnnotation:
        return FoundAnnotation(
            self.name(path), path.stem, folders, split_named_by(filter(is_split_folder, folders)), read
        )


@lru_cache(maxsize=1)
def _coco(path: Path, name: str, encoding: str | None, *version: int) -> dict[PurePosixPath, Annotation]:
    """One file may serve every day of the window."""
    return read_coco(path, name, encoding) or {}


def _itself(annotation: Annotation) -> Annotation:
    return annotation
