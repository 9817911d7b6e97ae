"""The label of an image in which objects are marked. A cell holds it as JSON, whichever format it was read from:

    {"width": 640, "height": 480, "boxes": [["cat", 260, 177, 491, 376], ["person", 0, 0, 90, 60, true]]}

The edges are left, top, right and bottom, in pixels of the upright image. `true` marks a crowd.
"""

import json
import math
from collections.abc import Container, Mapping
from typing import NamedTuple, Self

import pyarrow as pa

BOXES = "boxes"
BOX_COUNT, SMALLEST_BOX = "boxes in the image", "smallest box"


class Box(NamedTuple):
    name: str
    left: float
    top: float
    right: float
    bottom: float
    crowd: bool = False
    """A region with many objects that are not marked singly. Finding them there is neither right nor wrong."""


class ImageBoxes(NamedTuple):
    width: int
    height: int
    boxes: list[Box]

    @classmethod
    def from_cell(cls, cell: str) -> Self:
        fields = json.loads(cell)
        return cls(fields["width"], fields["height"], [Box(*box) for box in fields["boxes"]])

    def to_cell(self) -> str:
        """To a hundredth of a pixel and in one order, so that it does not depend on how the file spelt them."""
        boxes = sorted([box.name, *map(_rounded, box[1:5]), *([True] if box.crowd else [])] for box in self.boxes)
        return json.dumps({"width": self.width, "height": self.height, "boxes": boxes}, ensure_ascii=False)


def parse_cells(cells: pa.Array) -> list[ImageBoxes]:
    return [ImageBoxes.from_cell(cell) for cell in cells.to_pylist()]


def class_names(cells: pa.Array) -> pa.Array:
    """One for each box."""
    return pa.array([box.name for image in parse_cells(cells) for box in image.boxes], pa.string())


def relabelled(cells: pa.Array, names: Mapping[str, str], left_out: Container[str]) -> pa.Array:
    """Rename the boxes' classes, and then remove the boxes of some classes."""

    def rename(image: ImageBoxes) -> ImageBoxes:
        boxes = [box._replace(name=names.get(box.name, box.name)) for box in image.boxes]
        return image._replace(boxes=[box for box in boxes if box.name not in left_out])

    return pa.array([rename(image).to_cell() for image in parse_cells(cells)], pa.string())


def box_traits(name: str, cells: pa.Array) -> dict[str, pa.Array]:
    """What the statistics hold in place of the cells. A box's size is its side as a share of the image's."""
    images = parse_cells(cells)
    areas = ([(b.right - b.left) * (b.bottom - b.top) / i.width / i.height for b in i.boxes] for i in images)
    return {
        BOX_COUNT: pa.array([len(image.boxes) for image in images], pa.int64()),
        SMALLEST_BOX: pa.array([math.sqrt(min(shares)) if shares else None for shares in areas], pa.float64()),
        name: class_names(cells),
    }


def _rounded(pixels: float) -> float:
    value = round(float(pixels), 2)
    return int(value) if value.is_integer() else value
