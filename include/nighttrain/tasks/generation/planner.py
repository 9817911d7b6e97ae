"""The default recipe of a generator."""

import base64
import math
from collections.abc import Sequence

import numpy as np

from nighttrain.errors import SpecError
from nighttrain.features.image.decoding import encode_png
from nighttrain.features.image.traits import COLOUR, HEIGHT, WIDTH
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.planner import Planner, grown_classes
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.generation.scoring import training_pixels
from nighttrain.tasks.generation.task import Generation

_LARGEST_DEFAULT_SIDE, _LARGEST_SIDE = 64, 128
_IMAGES_TO_SEE = 200_000
_IMAGES_IN_THE_MEAN = 1000


class GenerationPlanner(Planner[Generation]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        _check_size(spec, spec.data.image_size or ())

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        train, rows, traits = spec.train, examples.rows["train"], examples.train.columns
        own = traits[HEIGHT].median, traits[WIDTH].median
        scale = min(1, _LARGEST_DEFAULT_SIDE / max(own))
        size = spec.data.image_size or image_shape_before[:2] or tuple(max(4, round(scale * side)) for side in own)
        _check_size(spec, size)
        batch = train.batch_size or int(np.clip(rows // 32, 16, 64))
        steps = max(math.ceil(rows / batch), 100)
        epochs = train.epochs or int(np.clip(_IMAGES_TO_SEE // (steps * batch), 3, 40))
        coloured = image_shape_before[2] == 3 if image_shape_before else traits[COLOUR].maximum > 0
        shape = (*size, 3 if coloured else 1)
        # There is no augmentation by default, since the generator would learn to imitate it.
        return Recipe.of(
            spec, "gan", image_shape=shape, epochs=epochs, steps=steps, batch_size=batch, learning_rate=0.001
        )

    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> Generation:
        mean = training_pixels(examples, recipe.image_shape, recipe.pixel_range, _IMAGES_IN_THE_MEAN).mean(axis=0)
        return Generation(
            classes=grown_classes(spec, previous, examples.summary.classes),
            shape=recipe.image_shape,
            pixel_range=recipe.pixel_range,
            mean_image=base64.b64encode(encode_png(np.rint(mean).astype(np.uint8))).decode(),
        )


def _check_size(spec: Spec, size: tuple[int, ...]) -> None:
    if any(side > _LARGEST_SIDE for side in size):
        raise SpecError(
            f"{spec.file.name}: generation is for images of up to {_LARGEST_SIDE} pixels a side, and their size is "
            f"{list(size)}. Lower data.image_size."
        )
