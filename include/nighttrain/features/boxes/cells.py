"""The label of an image in which objects are marked. A cell holds it as JSON, whichever format it was read from:

    {"width": 640, "height": 480, "boxes": [["cat", 260, 177, 491, 376], ["person", 0, 0, 90, 60, true]]}

The edges are left, top, right and bottom, in pixels of the upright image. `true` marks a crowd.
"""

import json
from typing import NamedTuple, Self

import pyarrow as pa

BOXES = "boxes"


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
        """The edges are rounded and the boxes sorted, so that the cell does not depend on how the file had them."""
        boxes = sorted([box.name, *map(_rounded, box[1:5]), *([True] if box.crowd else [])] for box in self.boxes)
        return json.dumps({"width": self.width, "height": self.height, "boxes": boxes}, ensure_ascii=False)


def parse_cells(cells: pa.Array) -> list[ImageBoxes]:
    return [ImageBoxes.from_cell(cell) for cell in cells.to_pylist()]


def _rounded(pixels: float) -> float:
    value = round(float(pixels), 2)
    return int(value) if value.is_integer() else value
