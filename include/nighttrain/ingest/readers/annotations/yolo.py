"""The YOLO format, which has a text file for each image with a line for each object, and a file of class names."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from nighttrain.errors import DataError, quote
from nighttrain.features.boxes.cells import Box
from nighttrain.ingest.readers.annotations.base import Annotation, AnnotationError, class_name, number, read_text
from nighttrain.spec.yaml_file import MAX_DEPTH, is_too_deep

log = logging.getLogger(__name__)

NAME_LISTS = ("classes.txt", "labels.txt", "*.names", "_darknet.labels")

_FOLDERS_SEARCHED = 3  # These are labels/train, labels, and the data set's own folder.


@dataclass(frozen=True)
class ClassList:
    file: str
    names: Mapping[int, str]


def read_yolo(path: Path, name: str, encoding: str | None, classes: ClassList | None) -> Annotation:
    boxes = {}
    for position, line in enumerate(read_text(path, name, encoding).splitlines(), 1):
        cells = line.partition("#")[0].split()
        if not cells:
            continue
        place = f"{name}, line {position}"
        if len(cells) < 5 or len(cells) % 2 == 0:
            raise AnnotationError(
                f"{place}: expected a class number, then the centre's x and y, the width and the height, with spaces "
                f"between them, got {quote(line.strip())}. Correct it."
            )
        values = [number(cell, place, "a coordinate") for cell in cells[1:]]
        if min(values[2:]) > 2:
            raise AnnotationError(
                f"{place}: expected coordinates from 0 to 1, got {quote(line.strip())}, which looks like pixels. "
                "Divide them by the image's width and height."
            )
        if len(values) == 4:
            x, y, width, height = values
            edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        else:  # The line is a polygon for segmentation, so take its bounding box.
            edges = min(values[0::2]), min(values[1::2]), max(values[0::2]), max(values[1::2])
        boxes[place] = Box(_class_of(cells[0], place, classes), *edges)
    return Annotation(boxes, in_shares=True)


def find_class_list(folder: Path, encoding: str | None) -> ClassList | None:
    """Return the list of class names that is nearest to a folder of labels, if there is one."""
    for near in [folder, *folder.parents][:_FOLDERS_SEARCHED]:
        for pattern in NAME_LISTS:
            if path := min(near.glob(pattern), default=None):
                lines = read_text(path, str(path), encoding).rstrip().splitlines()
                return ClassList(path.name, {index: class_name(line) for index, line in enumerate(lines)})
        for path in sorted([*near.glob("*.yaml"), *near.glob("*.yml")]):
            if names := _names_in_yaml(path, encoding):
                return ClassList(path.name, names)
    log.info("No classes.txt or data.yaml names the classes of %s, so their numbers are their names.", folder)
    return None


def _names_in_yaml(path: Path, encoding: str | None) -> dict[int, str]:
    text = read_text(path, str(path), encoding)
    if "names" not in text:
        return {}
    if re.search("^kpt_shape:", text, re.MULTILINE):  # The lines of poses cannot be told from polygons.
        raise DataError(f"{path}: expected labels of boxes, and kpt_shape says that they are poses. Export boxes.")
    try:
        if is_too_deep(text):
            raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        content = yaml.load(text, yaml.BaseLoader)  # This loader keeps a class "no" as text.
        names = content.get("names") if isinstance(content, dict) else None
        if isinstance(names, list):
            names = dict(enumerate(names))
        if not isinstance(names, dict):
            return {}
        if not all(isinstance(name, str) for name in names.values()):  # Through aliases, a list can be of any size.
            raise ValueError("a list or keys stand in the place of a name")
        cached_class_name = cache(class_name)  # Aliases can repeat one very long name many times.
        return {int(index): cached_class_name(name) for index, name in names.items()}
    except (yaml.YAMLError, ValueError) as error:
        raise DataError(
            f"{path}: expected the classes as in names: [cat, dog], and it cannot be read "
            f"({' '.join(str(error).split())}). Correct it."
        ) from None


def _class_of(cell: str, place: str, classes: ClassList | None) -> str:
    index = number(cell, place, "the class")
    if not index.is_integer() or index < 0:
        raise AnnotationError(
            f"{place}: expected the line to start with a class number from 0, got {quote(cell)}. Correct it."
        )
    if classes and not classes.names.get(int(index)):
        raise AnnotationError(
            f"{place}: expected a class that {classes.file} names, counted from 0, and it has no name for "
            f"{quote(cell)}. Correct one of the two files."
        )
    return classes.names[int(index)] if classes else str(int(index))
