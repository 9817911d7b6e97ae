"""The default recipes for classification and regression. They follow the data wherever the spec is silent."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from nighttrain.errors import SpecError
from nighttrain.features.image import has_images
from nighttrain.features.image.traits import COLOUR, HEIGHT, WIDTH
from nighttrain.features.registry import without_bulky
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.planner import Planner
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)

_PHOTOS_FROM = 48
"""Images with longer sides than this count as photos, and smaller ones as icons or digits."""
_LARGEST_DEFAULT_SIDE = 160


class DensePlanner(Planner[T]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        _check_keys(spec, schema)

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        _check_keys(spec, examples.columns)
        if has_images(examples.columns):
            recipe = _image_recipe(spec, examples, image_shape_before)
        else:
            recipe = _table_recipe(spec, examples.rows["train"])
        return recipe.model_copy(update={"quantiles": spec.model.quantiles})


def _table_recipe(spec: Spec, rows: int) -> Recipe:
    batch_size = spec.train.batch_size or int(np.clip(rows // 32, 16, 256 if rows < 1_000_000 else 1024))
    hidden = (128, 64) if spec.model.hidden is None else spec.model.hidden
    return Recipe.of(
        spec,
        "mlp",
        epochs=spec.train.epochs or int(np.clip(30_000_000 // rows, 3, 100)),
        steps=max(math.ceil(rows / batch_size), 32),
        batch_size=batch_size,
        schedule="plateau",
        hidden=hidden,
        dropout=0.1 if min(hidden, default=0) >= 32 else 0.0,
    )


def _image_recipe(spec: Spec, examples: ExamplesSummary, shape_before: tuple[int, ...]) -> Recipe:
    rows, traits = examples.rows["train"], examples.train.columns
    size = spec.data.image_size or shape_before[:2] or _default_size(traits[HEIGHT].median, traits[WIDTH].median)
    photos = min(size) > _PHOTOS_FROM
    kind = _kind_asked_for(spec) or ("resnet" if photos else "cnn")
    coloured = shape_before[2] == 3 if shape_before else traits[COLOUR].maximum > 0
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


def _check_keys(spec: Spec, schema: Schema) -> None:
    """Refuse the keys for images where the data is a table, and the other way round."""
    if spec.model.quantiles is not None and not without_bulky(schema.features):
        raise SpecError(f"{spec.file.name}: model.quantiles is for tables, and the data is images. Remove it.")
    kind = _kind_asked_for(spec)
    for_images = {
        f"a model of kind {kind}": kind not in (None, "mlp"),
        "data.image_size": spec.data.image_size,
        "train.augment": spec.train.augment,
    }
    for key, value in for_images.items():
        if value and not has_images(schema):
            raise SpecError(f"{spec.file.name}: {key} is for images, and the data is a table. Remove it.")


def _kind_asked_for(spec: Spec) -> str | None:
    return spec.model.kind or ("resnet" if spec.model.model_fields_set & {"backbone", "pretrained"} else None)
