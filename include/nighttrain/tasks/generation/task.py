"""Making pictures like those of the data: of a class that is asked for, if the data has classes."""

import base64
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL.Image import Image

from nighttrain.errors import SpecError
from nighttrain.features.image import decoding
from nighttrain.features.image.traits import COLOUR, HEIGHT, WIDTH
from nighttrain.features.inputs import Feed, Input, fixed_normal
from nighttrain.features.schema import IMAGE, Schema
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, sample_of
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.metric import Metric, Outputs
from nighttrain.tasks.base.task import OutputInfo, Task, grown_classes
from nighttrain.tasks.generation import report
from nighttrain.tasks.generation.distance import KERNEL_DISTANCE, PICTURE, as_truth, copied_shares, variety

if TYPE_CHECKING:
    from nighttrain.tasks.base.head import Head

NOISE, CONDITION = "noise", "class_name"
NOISE_SIZE = 64

_LARGEST_DEFAULT_SIDE, _LARGEST_SIDE = 64, 128
_IMAGES_TO_SEE = 200_000
_MEAN_OF_IMAGES, _SEARCHED_IMAGES = 1000, 10_000
_LEAST_VARIETY, _MOST_COPIES = 1 / 3, 0.1
_SAME_WITHIN = {16: 0.5, 8: 5}  # Grey levels, on average over a picture, by the bits of the weights.


class Generation(Task):
    curves: ClassVar[dict[str, dict[str, str]]] = {
        "Losses in training": {"generator": "generator_loss", "discriminator": "discriminator_loss"},
        "Kernel distance in training": {"validation": "val_kernel_distance"},
    }

    kind: Literal["generation"] = "generation"
    classes: tuple[str, ...]
    """Empty for a generator without a condition."""
    shape: tuple[int, ...]
    mean_image: str
    """A PNG, in base64."""

    @classmethod
    def check(cls, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        _check_size(spec, spec.data.image_size or ())

    @classmethod
    def recipe(cls, spec: Spec, examples: ExamplesSummary, shape_before: tuple[int, ...]) -> Recipe:
        train, rows, traits = spec.train, examples.rows["train"], examples.train.columns
        own = traits[HEIGHT].median, traits[WIDTH].median
        scale = min(1, _LARGEST_DEFAULT_SIDE / max(own))
        size = spec.data.image_size or shape_before[:2] or tuple(max(4, round(scale * side)) for side in own)
        _check_size(spec, size)
        batch = train.batch_size or int(np.clip(rows // 32, 16, 64))
        steps = max(math.ceil(rows / batch), 100)
        epochs = train.epochs or int(np.clip(_IMAGES_TO_SEE // (steps * batch), 3, 40))
        shape = (*size, 3 if traits[COLOUR].maximum > 0 or shape_before[2:] == (3,) else 1)
        # No augmentation by default: the generator would learn to make what that makes.
        return Recipe.of(spec, "gan", shape, epochs=epochs, steps=steps, batch_size=batch, learning_rate=0.001)

    @classmethod
    def fit(cls, spec: Spec, examples: ExamplesArtifact, previous: Task | None, image_shape: tuple[int, ...]) -> Self:
        mean = _training_pixels(examples, image_shape, _MEAN_OF_IMAGES).mean(axis=0)
        return cls(
            classes=grown_classes(spec, previous, examples.summary.classes),
            shape=image_shape,
            mean_image=base64.b64encode(decoding.encode_png(np.rint(mean).astype(np.uint8))).decode(),
        )

    @staticmethod
    def labels(column: Callable[[str], pa.Array], label: str) -> pa.Array:
        real = column(IMAGE)
        return pa.StructArray.from_arrays([real, column(label) if label else pa.nulls(len(real))], [IMAGE, CONDITION])

    def inputs(self, schema: Schema, image_shape: tuple[int, ...]) -> tuple[Input, ...]:
        noise = Input(name=NOISE, column="", type="noise", shape=(NOISE_SIZE,))
        return (noise, Input(name=CONDITION, column=schema.label.name, type="category")) if self.classes else (noise,)

    def purpose(self, label: str) -> str:
        return "Makes a picture from noise" + (", of any class in labels.txt" if self.classes else "")

    @property
    def picture_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def default_metric(self) -> str:
        return "kernel_distance"

    def metrics(self) -> dict[str, Metric]:
        return {"kernel_distance": KERNEL_DISTANCE}

    def head(self) -> "Head":
        from nighttrain.tasks.generation.head import GenerationHead

        return GenerationHead(self)

    def truth(self, labels: pa.Array) -> np.ndarray:
        classes = np.zeros(len(labels))
        if self.classes or labels.field(CONDITION).null_count < len(labels):
            classes = pc.index_in(labels.field(CONDITION), pa.array(self.classes, pa.string())).fill_null(-1).to_numpy()
        return as_truth(classes, _pixels(labels.field(IMAGE), self.shape))

    def trivial(self, rows: int) -> Outputs:
        mean = decoding.pixels(base64.b64decode(self.mean_image), self.shape)
        return {PICTURE: np.broadcast_to(mean, (rows, *self.shape))}

    def describe(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        return {"prediction": [decoding.encode_png(pixels) for pixels in outputs[PICTURE]]}

    def describe_outputs(self) -> dict[str, OutputInfo]:
        colours = "RGB" if self.shape[2] == 3 else "grey"
        return {PICTURE: OutputInfo("uint8", self.shape, f"{colours} pixels from 0 to 255, row by row", "pixels")}

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        """A pixel that lies between two levels may be rounded either way."""
        apart = np.abs(ours[PICTURE].astype(np.int16) - theirs[PICTURE]).reshape(len(ours[PICTURE]), -1)
        return apart.max(axis=1) <= 1 if bits == 32 else apart.mean(axis=1) <= _SAME_WITHIN[bits]

    def details(self, truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Detail]:
        return report.picture_details(self.classes, truth, outputs)

    def showcase(self, run: Callable[[Feed], Outputs]) -> Image:
        """With classes, each column has one noise."""
        names = self.classes[: report.MOST_CLASSES]
        seeds = np.arange(report.ACROSS * (len(names) or report.LINES_WITHOUT_CLASSES))
        feed = {NOISE: fixed_normal(seeds % report.ACROSS if names else seeds, NOISE_SIZE)}
        if names:
            feed[CONDITION] = np.array([name.encode() for name in names], object).repeat(report.ACROSS)
        return report.grid(list(run(feed)[PICTURE].reshape(-1, report.ACROSS, *self.shape)), names)

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        objections = []
        if (spread := variety(truth, outputs)) < _LEAST_VARIETY:
            objections.append(
                f"It has collapsed: its pictures differ from each other {spread:.0%} as much as real ones do, and "
                f"{_LEAST_VARIETY:.0%} is needed. Train for longer, or lower train.learning_rate."
            )
        if examples:
            made, real = copied_shares(truth, outputs, _training_pixels(examples, self.shape, _SEARCHED_IMAGES))
            if made > real + _MOST_COPIES:
                objections.append(
                    f"It copies: {made:.0%} of its pictures all but repeat a training image, and {real:.0%} of the "
                    "real test images do. Add images, or lower train.epochs."
                )
        return objections

    def shared_with(self, other: Self) -> Self:
        return self.model_copy(update={"classes": tuple(name for name in self.classes if name in other.classes)})

    def knows(self, truth: np.ndarray) -> np.ndarray:
        return truth["class"] >= 0


def _check_size(spec: Spec, size: tuple[int, ...]) -> None:
    if any(side > _LARGEST_SIDE for side in size):
        raise SpecError(
            f"{spec.file.name}: generation is for images of up to {_LARGEST_SIDE} pixels a side, and their size is "
            f"{list(size)}. Lower data.image_size."
        )


def _pixels(cells: pa.Array, shape: tuple[int, ...]) -> np.ndarray:
    return Input(name=IMAGE, column=IMAGE, type="image", shape=shape).values(cells)


def _training_pixels(examples: ExamplesArtifact, shape: tuple[int, ...], count: int) -> np.ndarray:
    return _pixels(sample_of(examples, "train", examples.summary.columns.features, count)[0], shape)
