"""What all annotation formats share: the annotation of one image, and the parsing of its values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nighttrain.errors import DataError, quote
from nighttrain.features.boxes.cells import Box
from nighttrain.ingest import limits
from nighttrain.ingest.readers.text import open_text


@dataclass(frozen=True)
class Annotation:
    """What an annotation file says about one image.

    Its repr goes into the digest of a source, so renaming a field would make every image be ingested again.
    """

    boxes: Mapping[str, Box] = field(default_factory=dict)
    """The boxes in the file's own units, by their places in the file."""
    size: tuple[float, float] | None = None
    """The width and height of the image, if the file states them."""
    in_shares: bool = False
    """Whether the coordinates run from 0 to 1."""
    problem: str | None = None
    """Why the image cannot be used. Dropping only the faulty box would teach the model to overlook objects."""


class AnnotationError(Exception):
    """An annotation cannot be read, so its image is skipped. The message starts with the place of the fault."""


def read_text(path: Path, name: str, encoding: str | None) -> str:
    with open_text(path, name, encoding) as file:
        text = file.stream.read(limits.ANNOTATION_BYTES)
    if len(text) == limits.ANNOTATION_BYTES:
        raise DataError(f"{name}: an annotation file may have {limits.ANNOTATION_BYTES:,} bytes. Split it.")
    return text


def number(value: object, place: str, what: str) -> float:
    """Parse a coordinate. Coordinates never have thousands separators, so a comma is a decimal mark."""
    try:
        parsed = float(str(value).replace(",", "."))
    except ValueError:
        parsed = math.nan
    if math.isfinite(parsed):
        return parsed
    found = "nothing" if value is None or not str(value).strip() else quote(value)
    raise AnnotationError(f"{place}: expected a number as {what}, got {found}. Correct it.")


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Return the image size that an annotation states, or None. Some tools write 0 or nothing there."""
    try:
        size = number(width, "", ""), number(height, "", "")
    except AnnotationError:
        return None
    return size if min(size) > 0 else None


def class_name(text: object) -> str:
    name = " ".join(str("" if text is None else text).split())
    return name.encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair.
