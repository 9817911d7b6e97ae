"""The default recipe for images."""

import math

import numpy as np

from nighttrain.features.image.traits import COLOUR, HEIGHT, WIDTH
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.defaults.base import Defaults, kind_asked_for
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec

_PHOTOS_FROM = 48
"""Images with longer sides than this count as photos, and smaller ones as icons or digits."""
_LARGEST_DEFAULT_SIDE = 160


class ImageDefaults(Defaults):
    description = "images"
    kinds = ("mlp", "cnn", "resnet")
    own_keys = ("data.image_size", "train.augment")

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        rows, traits = examples.rows["train"], examples.train.columns
        default_size = _default_size(traits[HEIGHT].median, traits[WIDTH].median)
        size = spec.data.image_size or image_shape_before[:2] or default_size
        photos = min(size) > _PHOTOS_FROM
        kind = kind_asked_for(spec) or ("resnet" if photos else "cnn")
        coloured = image_shape_before[2] == 3 if image_shape_before else traits[COLOUR].maximum > 0
        coloured = coloured or (kind == "resnet" and not spec.model.function)
        batch_size = spec.train.batch_size or int(np.clip(rows // 32, 16, 32 if photos else 64))

        if kind == "resnet" and spec.model.pretrained:
            images_to_see, most_epochs = 5000, 12
        else:
            images_to_see, most_epochs = 60_000 if photos else 400_000, 30
        if photos:
            augment: tuple[str, ...] = ("shift", "flip", "light")
        else:
            augment = ("shift",) if rows < 20_000 else ()
        # A ResNet's features need no hidden layer, unless there are other columns to combine them with.
        hidden = () if kind == "resnet" and len(examples.columns.features) == 1 else (128,)
        return Recipe.of(
            spec,
            kind,
            image_shape=(*size, 3 if coloured else 1),
            epochs=spec.train.epochs or int(np.clip(images_to_see // rows, 8, most_epochs)),
            steps=max(math.ceil(rows / batch_size), 8 if photos else 32),
            batch_size=batch_size,
            augment=augment,
            hidden=hidden if spec.model.hidden is None else spec.model.hidden,
            dropout=0.3,
        )


def _default_size(median_height: float, median_width: float) -> tuple[int, ...]:
    """Return the default image size. Small images keep theirs, and photos become squares of a multiple of 32."""
    height, width = max(4, int(median_height)), max(4, int(median_width))
    if min(height, width) <= _PHOTOS_FROM and max(height, width) <= 4 * _LARGEST_DEFAULT_SIDE:
        return height, width
    side = int(np.clip(32 * round(math.sqrt(height * width) / 32), 64, _LARGEST_DEFAULT_SIDE))
    return side, side
