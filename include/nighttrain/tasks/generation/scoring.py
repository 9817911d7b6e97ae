"""How a generator is judged."""

import base64
from collections.abc import Callable
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.image import IMAGE, IMAGE_COLUMN
from nighttrain.features.image.decoding import pixels, stacked_pixels
from nighttrain.features.schema import PixelRange
from nighttrain.ingest.examples import ExamplesArtifact, sample_of
from nighttrain.tasks.base.metric import Metric
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.generation.distance import KERNEL_DISTANCE, PICTURE, as_truth, copied_shares, variety
from nighttrain.tasks.generation.task import CONDITION, Generation

_SEARCHED_IMAGES = 10_000
_LEAST_VARIETY = 1 / 3
_MOST_COPIES = 0.1
# How many grey levels two pictures may be apart on average, by the bits of the weights.
_SAME_WITHIN = {16: 0.5, 8: 5}


class GenerationScoring(Scoring[Generation]):
    @staticmethod
    def labels(column: Callable[[str], pa.Array], label: str) -> pa.Array:
        real = column(IMAGE)
        return pa.StructArray.from_arrays([real, column(label) if label else pa.nulls(len(real))], [IMAGE, CONDITION])

    def truth(self, labels: pa.Array) -> np.ndarray:
        classes = np.zeros(len(labels))
        if self.task.classes or labels.field(CONDITION).null_count < len(labels):
            classes = (
                pc.index_in(labels.field(CONDITION), pa.array(self.task.classes, pa.string())).fill_null(-1).to_numpy()
            )
        real = stacked_pixels(labels.field(IMAGE).to_pylist(), self.task.shape, self.task.pixel_range)
        return as_truth(classes, real)

    @property
    def default_metric(self) -> str:
        return "kernel_distance"

    def metrics(self) -> dict[str, Metric]:
        return {"kernel_distance": KERNEL_DISTANCE}

    def trivial(self, rows: int) -> Outputs:
        mean = pixels(base64.b64decode(self.task.mean_image), self.task.shape)
        return {PICTURE: np.broadcast_to(mean, (rows, *self.task.shape))}

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        """Return whether each pair of images matches. A pixel between two levels may be rounded either way."""
        apart = np.abs(ours[PICTURE].astype(np.int16) - theirs[PICTURE]).reshape(len(ours[PICTURE]), -1)
        return apart.max(axis=1) <= 1 if bits == 32 else apart.mean(axis=1) <= _SAME_WITHIN[bits]

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        objections = []
        spread = variety(truth, outputs)
        if spread < _LEAST_VARIETY:
            objections.append(
                f"It has collapsed: its pictures differ from each other {spread:.0%} as much as real ones do, and "
                f"{_LEAST_VARIETY:.0%} is needed. Train for longer, or lower train.learning_rate."
            )
        if examples:
            trained_on = training_pixels(examples, self.task.shape, self.task.pixel_range, _SEARCHED_IMAGES)
            made, real = copied_shares(truth, outputs, trained_on)
            if made > real + _MOST_COPIES:
                objections.append(
                    f"It copies: {made:.0%} of its pictures all but repeat a training image, and {real:.0%} of the "
                    "real test images do. Add images, or lower train.epochs."
                )
        return objections

    def shared_with(self, other: Generation) -> Self:
        shared = tuple(name for name in self.task.classes if name in other.classes)
        return type(self)(self.task.model_copy(update={"classes": shared}))

    def knows(self, truth: np.ndarray) -> np.ndarray:
        return truth["class"] >= 0


def training_pixels(
    examples: ExamplesArtifact, shape: tuple[int, ...], pixel_range: PixelRange | None, count: int
) -> np.ndarray:
    return stacked_pixels(sample_of(examples, "train", [IMAGE_COLUMN], count)[0].to_pylist(), shape, pixel_range)
