"""The Pascal VOC format, which has one XML file for each image, and lists of the splits in ImageSets/Main."""

import re
from pathlib import Path
from xml.etree import ElementTree

from nighttrain.errors import quote
from nighttrain.features.boxes.cells import Box
from nighttrain.ingest.readers.annotations.base import (
    Annotation,
    AnnotationError,
    class_name,
    number,
    read_text,
    stated_size,
)
from nighttrain.ingest.readers.streams import open_bytes
from nighttrain.spec.sections.data import is_file_encoding

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path, name: str, encoding: str | None) -> Annotation:
    """Read one image's annotation.

    Coordinates are taken as labelling tools write them, without an offset of one. An object that is marked `difficult`
    counts like any other.
    """
    encoding = _declared_encoding(path, name) or encoding
    try:
        root = ElementTree.fromstring(read_text(path, name, encoding).strip())
    except ElementTree.ParseError as error:
        raise AnnotationError(
            f"{name}: expected Pascal VOC XML, and it is not valid XML ({error}). Export it again."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise AnnotationError(f"{name}: expected Pascal VOC's <annotation>, got {quote(root.tag)}. Export it as VOC.")

    boxes = {}
    for position, found in enumerate(root.iter("object"), 1):
        place = f"{name}, object {position}"
        label = class_name(found.findtext("name"))
        if not label:
            raise AnnotationError(f"{place}: expected its class in <name>, got nothing. Add it.")
        left, top, right, bottom = (number(found.findtext(f"bndbox/{edge}"), place, f"<{edge}>") for edge in _EDGES)
        boxes[place] = Box(label, left, top, right, bottom)
    return Annotation(boxes, stated_size(root.findtext("size/width"), root.findtext("size/height")))


def read_image_set(path: Path, name: str, encoding: str | None) -> list[str]:
    """Return the names of the images that a file in ImageSets/Main lists."""
    return [line.strip() for line in read_text(path, name, encoding).splitlines() if line.strip()]


def _declared_encoding(path: Path, name: str) -> str | None:
    """Return the code page that the XML declaration names. ElementTree itself refuses some, such as GBK."""
    with open_bytes(path, name) as file:
        declaration = re.search(rb"<\?xml[^>]*encoding=.((?!utf)[\w-]+)", file.read(200), re.IGNORECASE)
    if not declaration:
        return None
    encoding = declaration[1].decode()
    if not is_file_encoding(encoding):
        raise AnnotationError(
            f"{name}: expected a known encoding in its first line, got {quote(encoding)}. Save it as UTF-8."
        )
    return encoding
