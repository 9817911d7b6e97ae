"""Finding the annotations that belong to some images, and making sources of the two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from nighttrain.errors import DataError, counted, quote
from nighttrain.ingest.readers import Source, is_table_name
from nighttrain.ingest.readers.annotated_images import AnnotatedImages
from nighttrain.ingest.readers.annotations import Annotations, ImageIndex, find_annotations
from nighttrain.ingest.readers.media_files import is_image_name
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.files import files_under, glob_paths, source_name
from nighttrain.ingest.sources.patterns import display_path, on_disk
from nighttrain.ingest.splits import SplitName
from nighttrain.store import in_bucket

_IMAGE_FOLDERS, _ANNOTATION_FOLDERS = ("images", "jpegimages"), ("labels", "annotations", "imagesets")


def annotated_sources(settings: IngestSettings, paths: Sequence[Path]) -> list[tuple[Source, SplitName | None]]:
    """Return one source for each folder of images and each split, or none if images or annotations are lacking."""
    data = settings.data
    files = files_under(paths)
    images = ImageIndex([(root, file) for root, file in files if is_image_name(file.name)], data.dated)
    if not images.files:
        return []
    search = partial(find_annotations, images, name=partial(source_name, settings), encoding=data.encoding)
    inside = None if data.annotations else search(files)
    annotations = inside
    if not annotations:
        elsewhere = _named_paths(settings, data.annotations) if data.annotations else _paths_beside(paths)
        annotations = search(files_under(elsewhere))
    if annotations is None:
        return []
    # An annotation without an image is reported only if it cannot belong to another day or to the test source.
    may_be_shared = not inside and (data.dated or data.test_source)
    complete = all(path.is_dir() for path in paths) and not may_be_shared
    return _sources(settings, images, annotations, complete)


def with_boxes_in(settings: IngestSettings, paths: Sequence[Path]) -> list[tuple[Source, SplitName | None]]:
    """Return the annotated sources of data whose task is not known yet, if it has no table and has a readable box."""
    if any(is_table_name(file.name) for _, file in files_under(paths)):
        return []
    sources = annotated_sources(settings, paths)
    return sources if any(isinstance(source, AnnotatedImages) and source.has_boxes for source, _ in sources) else []


def no_annotations(settings: IngestSettings, paths: Sequence[Path]) -> DataError:
    images = [file for _, file in files_under(paths) if is_image_name(file.name)]
    if not images:
        return DataError(
            f"{display_path(paths[0])}: {settings.task} needs image files, and there are none. Check data.source."
        )
    where = (
        f"in data.annotations, {quote(settings.data.annotations, 200)}"
        if settings.data.annotations
        else "in or beside it"
    )
    return DataError(
        f"{display_path(paths[0])}: none of its {counted(len(images), 'image')} has an annotation {where}. "
        f"Expected {images[0].stem}.xml (Pascal VOC), {images[0].stem}.txt (YOLO), or a COCO file that lists "
        f"{images[0].name}. If it is elsewhere, name its file or folder in data.annotations."
    )


def _sources(
    settings: IngestSettings, images: ImageIndex, annotations: Annotations, complete: bool
) -> list[tuple[Source, SplitName | None]]:
    splits = {file: images.split(file) or annotations.split(file) for file in images.files}
    divided = len(set(splits.values())) > 1  # One part of a data set, given alone, is split like any other data.
    groups: dict[tuple[Path, SplitName | None], list[Path]] = defaultdict(list)
    for file, split in splits.items():
        groups[file.parent, split if divided else None].append(file)
    without_image = [entry.place for entry in annotations.unused] if complete else []
    sources: list[tuple[Source, SplitName | None]] = []
    for (folder, split), files in groups.items():
        name = source_name(settings, folder)
        sources.append((AnnotatedImages(name, files, annotations, settings.data, without_image), split))
        without_image = []  # Only the first source reports them, so that each is counted once.
    return sources


def _named_paths(settings: IngestSettings, value: str) -> list[Path]:
    path = on_disk(settings, value)
    if paths := glob_paths(path):
        return paths
    raise DataError(
        f"{settings.file.name}: data.annotations is {quote(value, 200)}, and there is nothing at {display_path(path)}. "
        "A relative path starts at the spec's folder."
    )


def _paths_beside(paths: Sequence[Path]) -> list[Path]:
    """Return the places near the images where annotations are usually kept.

    Examples are instances.json beside photos/, Annotations/ beside JPEGImages/, and labels/train beside images/train.
    """

    def near(folder: Path) -> Iterator[Path]:
        yield from _files_in(folder, ".xml", ".txt", ".json")
        for top in [folder, *(above for above in folder.parents[:3] if above.name.lower() in _IMAGE_FOLDERS)]:
            yield from _files_in(top.parent, ".json")
            yield from (other for other in top.parent.glob("*") if other.name.lower() in _ANNOTATION_FOLDERS)

    folders = {path if path.is_dir() else path.parent for path in paths if not in_bucket(display_path(path))}
    return sorted({path for folder in folders for path in near(folder)})


def _files_in(folder: Path, *endings: str) -> Iterator[Path]:
    return (path for path in folder.glob("*") if path.suffix.lower() in endings and not path.name.startswith("."))
