"""Bounding boxes: the label of an image in which objects are marked."""

import json
import math
from collections import Counter
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.errors import listing, quote
from nighttrain.features.base import ColumnType, ParsedColumn, ParseOptions, Slices
from nighttrain.features.boxes.cells import ImageBoxes, parse_cells
from nighttrain.features.category import MOST_SLICES
from nighttrain.features.category.drift import CategoryDrift
from nighttrain.features.drift import DriftTest
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column
from nighttrain.features.statistics import ColumnStatistics

BOX_COUNT = "boxes in the image"
SMALLEST_BOX = "smallest box"


class BoxesType(ColumnType):
    name = "boxes"
    description = "boxes"
    has_classes = True

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        """The readers of annotations have already written the cells in our own form."""
        return ParsedColumn(cells)

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.string()

    def class_names(self, values: pa.Array) -> pa.Array:
        return pa.array([box.name for image in parse_cells(values) for box in image.boxes], pa.string())

    def relabel(self, values: pa.Array, renamed: Mapping[str, str], refused: Container[str]) -> pa.Array:
        cells = []
        for image in parse_cells(values):
            boxes = [box._replace(name=renamed.get(box.name, box.name)) for box in image.boxes]
            cells.append(image._replace(boxes=[box for box in boxes if box.name not in refused]).to_cell())
        return pa.array(cells, pa.string())

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        images = parse_cells(rows[column.name])
        return {
            BOX_COUNT: pa.array([len(image.boxes) for image in images], pa.int64()),
            SMALLEST_BOX: pa.array(map(_smallest_side, images), pa.float64()),
            column.name: self.class_names(rows[column.name]),
        }

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return {BOX_COUNT: NumberDrift(), SMALLEST_BOX: NumberDrift(), column.name: CategoryDrift()}

    def slices(self, column: Column, values: pa.Array, edges: tuple[float, ...], timezone: str) -> Slices | None:
        return None if edges else _slices_by_class(values)

    def to_json(self, value: Any, timezone: str) -> Any:
        return json.loads(value)["boxes"]

    def summary(self, statistics: ColumnStatistics) -> str:
        return listing(statistics.categories, 5)


def _smallest_side(image: ImageBoxes) -> float | None:
    """The side of a square as large as the smallest box, as a share of the image's side."""
    areas = [(box.right - box.left) * (box.bottom - box.top) / image.width / image.height for box in image.boxes]
    return math.sqrt(min(areas)) if areas else None


def _slices_by_class(values: pa.Array) -> Slices:
    """Each class has a slice of the images that show it."""
    shown = [{box.name for box in image.boxes} for image in parse_cells(values)]
    commonest = Counter(name for names in shown for name in sorted(names)).most_common(MOST_SLICES)
    for name, _ in sorted(commonest):
        yield f"with {quote(name, most=len(name))}", np.array([name in names for names in shown])
