"""Finding the annotations of a set of images, in Pascal VOC, YOLO or COCO format."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath

from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.annotations.base import Annotation, AnnotationError
from nighttrain.ingest.readers.annotations.coco import read_coco
from nighttrain.ingest.readers.annotations.matching import FoundAnnotation, ImageIndex
from nighttrain.ingest.readers.annotations.split_lists import lists_images
from nighttrain.ingest.readers.annotations.voc import read_image_set, read_voc
from nighttrain.ingest.readers.annotations.yolo import NAME_LISTS, find_class_list, read_yolo
from nighttrain.ingest.splits import SPLIT_FOLDERS, SplitName, is_split_folder, split_named_by

__all__ = ["Annotation", "Annotations", "Files", "ImageIndex", "find_annotations"]

log = logging.getLogger(__name__)

_UPLOAD_FOLDER = re.compile(r"^(.*/)?upload/\d+/")
"""Label Studio lists each image under the number of its project."""

Files = Sequence[tuple[Path, Path]]
"""Pairs of the folder in which a search started and a file that it found."""


@dataclass(frozen=True)
class Annotations:
    format: str
    by_image: dict[Path, FoundAnnotation]
    unused: list[FoundAnnotation]
    """The annotations whose image is missing."""
    listed_splits: dict[str, SplitName] = field(default_factory=dict)
    """The split of each image name that VOC's ImageSets folder lists."""

    def read(self, image: Path) -> Annotation:
        if image not in self.by_image:
            if self.format == "YOLO":  # In YOLO, an image without objects needs no file.
                return Annotation()
            return Annotation(
                problem=f"no {self.format} annotation has its name. If it shows no objects, give it an empty one."
            )
        try:
            return self.by_image[image].read()
        except AnnotationError as error:
            return Annotation(problem=str(error))

    def split(self, image: Path) -> SplitName | None:
        listed = self.listed_splits.get(image.stem) or self.listed_splits.get(image.name)
        return listed or (self.by_image[image].split if image in self.by_image else None)


def find_annotations(
    images: ImageIndex, files: Files, name: Callable[[Path], str], encoding: str | None
) -> Annotations | None:
    """Return the annotations among the files, in the format that covers the most images. `name` names a file."""
    search = _Search(images, files, name, encoding)
    found: list[Annotations] = []
    for format_name, search_format in (("Pascal VOC", search.voc), ("YOLO", search.yolo), ("COCO", search.coco)):
        entries = list(search_format())
        matches = images.match(entries)
        if matches:
            used = set(matches.values())
            unused = [entry for entry in entries if entry not in used and images.could_match(entry)]
            found.append(Annotations(format_name, matches, unused, search.image_sets()))
        if len(matches) == len(images.files) > 0:
            break
    if not found:
        return None
    best = max(found, key=lambda annotations: len(annotations.by_image))
    log.info(
        "Found %s annotations for %d of %d images, such as %s.",
        best.format,
        len(best.by_image),
        len(images.files),
        next(iter(best.by_image.values())).place,
    )
    return best


@dataclass(frozen=True)
class _Search:
    images: ImageIndex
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
            is_a_document = path.stem.lower().startswith(("readme", "license"))
            if path.stem in stems or not (is_a_list or is_a_document or lists_images(path)):
                yield self._entry(path, folders, partial(read, path))

    def coco(self) -> Iterator[FoundAnnotation]:
        for path, folders in self._ending_in(".json"):
            if not self.images.may_be_in([*folders, path.stem]):
                continue  # The file is not even opened, because a fault in a later day's file must not stop this run.
            file_split = split_named_by([*filter(is_split_folder, folders), path.stem])
            status = path.stat()
            annotations = _read_coco_cached(path, self.name(path), self.encoding, status.st_mtime_ns, status.st_size)
            for image, annotation in annotations.items():
                image_folders = PurePosixPath(_UPLOAD_FOLDER.sub("", str(image))).parts[:-1]
                yield FoundAnnotation(
                    place=f"{self.name(path)}, image {quote(image, 200)}",
                    image=image.name,
                    folders=(*folders, path.stem, *image_folders),
                    split=split_named_by(filter(is_split_folder, image_folders)) or file_split,
                    read=partial(_already_read, annotation),
                )

    def image_sets(self) -> dict[str, SplitName]:
        """Return the split of each image that VOC's ImageSets/Main folder lists."""
        listed: dict[str, SplitName] = {}
        for path, _ in self._ending_in(".txt"):
            split = SPLIT_FOLDERS.get(path.stem)
            if split and path.parts[-3:-1] == ("ImageSets", "Main"):
                for image in read_image_set(path, self.name(path), self.encoding):
                    if listed.setdefault(image, split) != split:
                        raise DataError(
                            f"{self.name(path)}: it lists {quote(image)}, which is also in the {listed[image]} split. "
                            "Remove it from one of the lists."
                        )
        return listed

    def _ending_in(self, ending: str) -> Iterator[tuple[Path, tuple[str, ...]]]:
        """Yield each file with that extension, and the names of the folders that lead to it."""
        for root, path in self.files:
            if path.suffix.lower() == ending:
                folders = (root.name, *path.relative_to(root).parts[:-1]) if root != path else ()
                yield path, folders

    def _entry(self, path: Path, folders: tuple[str, ...], read: Callable[[], Annotation]) -> FoundAnnotation:
        return FoundAnnotation(
            self.name(path), path.stem, folders, split_named_by(filter(is_split_folder, folders)), read
        )


@lru_cache(maxsize=1)
def _read_coco_cached(path: Path, name: str, encoding: str | None, *version: int) -> dict[PurePosixPath, Annotation]:
    """Read a COCO file once, since it may serve every day of the window. `version` makes an edit miss the cache."""
    return read_coco(path, name, encoding) or {}


def _already_read(annotation: Annotation) -> Annotation:
    return annotation
