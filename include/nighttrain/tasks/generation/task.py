"""What is stored with a generator."""

from collections.abc import Sequence
from typing import Literal

from nighttrain.features.category import CategoryType
from nighttrain.features.image.decoding import encode_png
from nighttrain.features.inputs import Shapes
from nighttrain.features.noise import NoiseType
from nighttrain.features.schema import Input, PixelRange, Schema
from nighttrain.tasks.base.outputs import OutputInfo, Outputs
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.generation.distance import PICTURE

NOISE = "noise"
CONDITION = "class_name"
NOISE_SIZE = 64


class Generation(Task):
    kind: Literal["generation"] = "generation"
    classes: tuple[str, ...]
    """This is empty for a generator that takes no class."""
    shape: tuple[int, ...]
    pixel_range: PixelRange | None = None
    mean_image: str
    """What the trivial model answers with, as a PNG in base64."""

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def picture_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def picture_range(self) -> PixelRange | None:
        return self.pixel_range

    def inputs(self, schema: Schema, shapes: Shapes) -> tuple[Input, ...]:
        noise = Input(name=NOISE, column="", type=NoiseType.name, shape=(NOISE_SIZE,))
        if not self.classes:
            return (noise,)
        return noise, Input(name=CONDITION, column=schema.label.name, type=CategoryType.name)

    def purpose(self, label: str) -> str:
        return "Makes a picture from noise" + (", of any class in labels.txt" if self.classes else "")

    def describe_outputs(self) -> dict[str, OutputInfo]:
        colours = "RGB" if self.shape[2] == 3 else "grey"
        meaning = f"{colours} pixels from 0 to 255, row by row"
        if self.pixel_range:
            meaning += ", which stand for the values from {:.7g} to {:.7g}".format(*self.pixel_range)
        return {PICTURE: OutputInfo("uint8", self.shape, meaning, "pixels")}

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        return {"prediction": [encode_png(pixels) for pixels in outputs[PICTURE]]}
