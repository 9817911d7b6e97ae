"""What an annotation file says of one image, before it is held against that image."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nighttrain.errors import DataError, quote
from nighttrain.features.boxes.cells import Box
from nighttrain.ingest import limits
from nighttrain.ingest.readers.streams import open_text


@dataclass(frozen=True)
class Annotation:
    boxes: Mapping[str, Box] = field(default_factory=dict)
    """By their places, in the file's own units."""
    size: tuple[float, float] | None = None
    """The width and height of the image, if the file states them."""
    in_shares: bool = False
    """Whether the edges run from 0 to 1."""
    problem: str | None = None
    """Why the image cannot be used. With an object left unmarked, it would teach the model to overlook objects."""


class Misread(Exception):
    """Its text starts with the place."""


def read_text(path: Path, name: str, encoding: str | None) -> str:
    with open_text(path, name, encoding, []) as file:
        text = file.read(limits.ANNOTATION_BYTES)
    if len(text) == limits.ANNOTATION_BYTES:
        raise DataError(f"{name}: an annotation file may have {limits.ANNOTATION_BYTES:,} bytes. Split it.")
    return text


def number(value: object, place: str, what: str) -> float:
    """No coordinate is written with a mark between thousands, so a comma stands before decimals."""
    try:
        if math.isfinite(parsed := float(str(value).replace(",", "."))):
            return parsed
    except ValueError:
        pass
    found = "nothing" if value is None or not str(value).strip() else quote(value)
    raise Misread(f"{place}: expected a number as {what}, got {found}. Correct it.")


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Tools that never opened the image write 0, or nothing."""
    try:
        size = number(width, "", ""), number(height, "", "")
    except Misread:
        return None
    return size if min(size) > 0 else None


def class_name(text: object) -> str:
    name = " ".join(str("" if text is None else text).split())
    return name.encode(errors="backslashreplace").decode()  # JSON can hold half of a surrogate pair.
