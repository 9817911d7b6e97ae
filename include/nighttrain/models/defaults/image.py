"""The default recipe for images."""

import math

import numpy as np

from nighttrain.features.image.traits import COLOUR, HEIGHT, WIDTH
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.backbones.catalogue import RESNET_BLOCKS, blocks_that_fit, mobile_name, require_fit
from nighttrain.models.backbones.pretrained import parameters_of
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
    augmentations = ("shift", "flip", "light")

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        rows, traits = examples.rows["train"], examples.train.columns
        size = (
            spec.data.image_size or image_shape_before[:2] or default_size(traits[HEIGHT].median, traits[WIDTH].median)
        )
        photos = min(size) > _PHOTOS_FROM
        kind = kind_asked_for(spec) or ("resnet" if photos else "cnn")
        coloured = image_shape_before[2] == 3 if image_shape_before else traits[COLOUR].maximum > 0
        coloured = coloured or (kind == "resnet" and not spec.model.function)
        batch_size = spec.train.batch_size or int(np.clip(rows // 32, 16, 32 if photos else 64))

        is_resnet = kind == "resnet" and not spec.model.function
        blocks = _blocks(spec, len(examples.classes)) if is_resnet else None
        if kind == "resnet" and spec.model.pretrained:
            # The features of a network that is cut short are less ready for use, so they need more fine-tuning.
            epochs = np.clip(25_000 // rows, 8, 12) if blocks else np.clip(12_000 // rows, 4, 12)
        else:
            epochs = np.clip((60_000 if photos else 400_000) // rows, 8, 30)
        if photos:
            augment: tuple[str, ...] = ("shift", "flip", "light")
        else:
            augment = ("shift",) if rows < 20_000 else ()
        # A ResNet's features need no hidden layer, unless there are other columns to combine them with.
        hidden = () if kind == "resnet" and len(examples.columns.features) == 1 else (128,)
        recipe = Recipe.of(
            spec,
            kind,
            image_shape=(*size, 3 if coloured else 1),
            epochs=spec.train.epochs or int(epochs),
            steps=max(math.ceil(rows / batch_size), 8 if photos else 32),
            batch_size=batch_size,
            augment=augment,
            hidden=hidden if spec.model.hidden is None else spec.model.hidden,
            dropout=0.3,
        )
        if not recipe.backbone:
            return recipe.model_copy(update={"blocks": blocks})
        # The first stages find edges and textures, which need no fine-tuning. They are half of the work.
        never_tuned = () if blocks or mobile_name(recipe.backbone) else ("conv1", "layer1", "layer2")
        frozen_epochs = 1 if blocks else max(1, recipe.epochs // 3)
        # The default weights gain from a higher rate than is safe for unknown ones.
        factor = recipe.fine_tuning_factor if spec.model.backbone else 1 / 3
        fine_tuning = {"never_tuned": never_tuned, "frozen_epochs": frozen_epochs, "fine_tuning_factor": factor}
        return recipe.model_copy(update={"blocks": blocks, **fine_tuning})

    def check(self, spec: Spec, classes: int) -> None:
        photos = spec.data.image_size and min(spec.data.image_size) > _PHOTOS_FROM
        if (kind_asked_for(spec) or ("resnet" if photos else "cnn")) == "resnet" and not spec.model.function:
            _blocks(spec, classes)


def _blocks(spec: Spec, classes: int) -> int | None:
    """Return how many of the ResNet's blocks fit the size limit, or None if all do. Raise SpecError if none does."""
    backbone = spec.model.backbone
    if backbone and spec.model.pretrained:
        if "max_size_mb" in spec.export.model_fields_set:
            require_fit(spec, backbone, parameters_of(spec, backbone), classes)
        return None
    blocks = blocks_that_fit(spec, classes)
    return blocks if blocks < RESNET_BLOCKS else None


def default_size(median_height: float, median_width: float) -> tuple[int, ...]:
    """Return the default image size. Small images keep theirs, and photos become squares of a multiple of 32."""
    height, width = max(4, int(median_height)), max(4, int(median_width))
    if min(height, width) <= _PHOTOS_FROM and max(height, width) <= 4 * _LARGEST_DEFAULT_SIDE:
        return height, width
    side = int(np.clip(32 * round(math.sqrt(height * width) / 32), 64, _LARGEST_DEFAULT_SIDE))
    return side, side
