"""Images. The records hold the file's own bytes, and the model takes pixels of one size."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.features.base import FeatureType, ParsedColumn, ParseOptions, Snippet
from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import Evidence
from nighttrain.features.image import snippets
from nighttrain.features.image.decoding import RESIZING, decode, stacked_pixels
from nighttrain.features.image.traits import THUMBNAILS, TRAITS, inspect_images, thumbnails_of
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column, Input, Schema

IMAGE = "image"
"""The readers give this name to the column that holds the images, whatever the file calls it."""


class ImageType(FeatureType):
    name = "image"
    description = "an image"
    is_bulky = True
    dtype = "uint8"
    meaning = "upright pixels from 0 to 255"
    holds = "pixels"
    encoder = "nighttrain.features.image.encoder:ImageEncoder"

    def is_likely(self, evidence: Evidence) -> bool:
        return evidence.images > 0

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        traits, problems = inspect_images(cells)
        return ParsedColumn(cells, problems=problems, extras=traits)

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.large_binary()

    def side_files(self, rows: pa.RecordBatch) -> dict[str, np.ndarray]:
        return {THUMBNAILS: thumbnails_of(rows)}

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        return {trait: rows[trait] for trait in TRAITS}

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return dict.fromkeys(TRAITS, NumberDrift())

    def to_json(self, value: Any, timezone: str) -> str:
        image = decode(value)
        return f"{image.width}x{image.height} {'grey' if image.mode == 'L' else 'RGB'}"

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return stacked_pixels(rows[item.column].to_pylist(), item.shape)

    def compact_bytes(self, item: Input) -> int:
        return math.prod(item.shape)

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return snippets.python(*item.shape)

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return snippets.kotlin(*item.shape)

    def instructions(self, item: Input) -> str:
        height, width, channels = item.shape
        return (
            f"Decoding and resizing are the caller's part. The image must be {'RGB' if channels == 3 else 'grey'}, "
            f"{width} wide and {height} high: {RESIZING}."
        )


IMAGE_COLUMN = Column(name=IMAGE, type=ImageType.name)


def image_input(shape: tuple[int, ...]) -> Input:
    return Input(name=IMAGE, column=IMAGE, type=ImageType.name, shape=shape)


def has_images(schema: Schema) -> bool:
    return any(column.type == ImageType.name for column in schema.features)
