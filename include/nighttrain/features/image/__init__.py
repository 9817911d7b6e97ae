"""Images. The records hold the file's own bytes, and the model takes pixels of one size."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from nighttrain.features.base import MediaType, ParsedColumn, ParseOptions, Snippet, TensorForm
from nighttrain.features.drift import DriftTest
from nighttrain.features.image import snippets
from nighttrain.features.image.decoding import ENDINGS, RESIZING, decode, looks_encoded, stacked_pixels
from nighttrain.features.image.ranges import scaling_rule
from nighttrain.features.image.traits import LEVELS, THUMBNAILS, TRAITS, inspect_images, thumbnails_of
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column, Input, PixelRange, Schema

IMAGE = "image"
"""The readers give this name to the column that holds the images, whatever the file calls it."""


class ImageType(MediaType):
    name = "image"
    description = "an image"
    noun = "image"
    endings = ENDINGS
    dtype = "uint8"
    meaning = "upright pixels from 0 to 255"
    holds = "pixels"
    encoder = "nighttrain.features.image.encoder:ImageEncoder"

    def recognises(self, content: bytes) -> bool:
        return looks_encoded(content)

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        traits, problems = inspect_images(cells)
        return ParsedColumn(cells, problems=problems, extras=traits)

    def side_files(self, rows: pa.RecordBatch) -> dict[str, np.ndarray]:
        return {THUMBNAILS: thumbnails_of(rows)}

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        return {trait: rows[trait] for trait in (*TRAITS, *LEVELS)}

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return dict.fromkeys(TRAITS, NumberDrift())

    def to_json(self, value: Any, timezone: str) -> str:
        image = decode(value)
        return f"{image.width}x{image.height} {'grey' if image.mode == 'L' else 'RGB'}"

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return stacked_pixels(rows[item.column].to_pylist(), item.shape, item.pixel_range)

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        scaling = f"; for more than 8 bits, {scaling_rule(item.pixel_range)}" if item.pixel_range else ""
        return TensorForm(self.dtype, item.shape, self.meaning + scaling)

    def compact_bytes(self, item: Input) -> int:
        return math.prod(item.shape)

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return snippets.python(item.shape, item.pixel_range)

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return snippets.kotlin(item.shape, item.pixel_range)

    def instructions(self, item: Input) -> str:
        height, width, channels = item.shape
        return (
            f"Decoding and resizing are the caller's part. The image must be {'RGB' if channels == 3 else 'grey'}, "
            f"{width} wide and {height} high: {RESIZING}. If it is grey with 16 bits, then before resizing, "
            f"{scaling_rule(item.pixel_range)}."
        )


IMAGE_COLUMN = Column(name=IMAGE, type=ImageType.name)


def image_input(shape: tuple[int, ...], pixel_range: PixelRange | None = None) -> Input:
    return Input(name=IMAGE, column=IMAGE, type=ImageType.name, shape=shape, pixel_range=pixel_range)


def with_pixel_range(inputs: Iterable[Input], pixel_range: PixelRange | None) -> list[Input]:
    return [
        item.model_copy(update={"pixel_range": pixel_range}) if item.type == ImageType.name else item for item in inputs
    ]


def has_images(schema: Schema) -> bool:
    return any(column.type == ImageType.name for column in schema.features)
