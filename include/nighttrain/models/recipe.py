"""What to train and for how long: the spec's settings, and defaults that follow the data where it is silent."""

import math
from typing import Literal, Self

import numpy as np

from nighttrain.errors import SpecError
from nighttrain.features.image.traits import COLOUR, HEIGHT, WIDTH
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.spec import Spec
from nighttrain.store import Record

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"

_PHOTOS_FROM = 48
_LARGEST_DEFAULT_SIDE = 160


class Recipe(Record):
    kind: str
    """Of the network, as its head knows it, or "function" for the user's own."""
    image_shape: tuple[int, ...]
    hidden: tuple[int, ...] = ()
    dropout: float | None = None
    quantiles: int | None = None
    """Of each number of a table, if the spec says."""
    backbone: str | None = None
    augment: tuple[str, ...]
    epochs: int
    frozen_epochs: int = 0
    """The first of the epochs, in which a pretrained backbone stays as it is."""
    steps: int
    """In an epoch. A small data set is gone through several times in each."""
    batch_size: int
    learning_rate: float
    schedule: Literal["plateau", "cosine"]
    patience: int
    seed: int

    @classmethod
    def of(
        cls,
        spec: Spec,
        kind: str,
        image_shape: tuple[int, ...],
        *,
        epochs: int,
        steps: int,
        batch_size: int,
        augment: tuple[str, ...] = (),
        learning_rate: float = 0.003,
    ) -> Self:
        """With what all tasks have in common. The spec overrules `kind`, `augment` and `learning_rate`."""
        model, train = spec.model, spec.train
        pretrained = kind == "resnet" and model.pretrained and not model.function
        return cls(
            kind="function" if model.function else kind,
            image_shape=image_shape,
            backbone=(model.backbone or DEFAULT_BACKBONE) if pretrained else None,
            augment=augment if train.augment is None else train.augment,
            epochs=epochs,
            frozen_epochs=math.ceil(epochs / 3) if pretrained else 0,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate if train.learning_rate is None else train.learning_rate,
            schedule="cosine" if image_shape else "plateau",
            patience=train.patience or (epochs if image_shape else 6),
            seed=train.seed,
        )


def choose_recipe(spec: Spec, examples: ExamplesSummary, before: tuple[int, ...]) -> Recipe:
    model, train, rows = spec.model, spec.train, examples.rows["train"]
    kind, shape = _kind_and_shape(spec, examples, before)
    pretrained = kind == "resnet" and model.pretrained
    if shape:
        photos = min(shape[:2]) > _PHOTOS_FROM
        batch = train.batch_size or int(np.clip(rows // 32, 16, 32 if photos else 64))
        steps = max(math.ceil(rows / batch), 8 if photos else 32)
        examples_to_see = 5000 if pretrained else 60_000 if photos else 400_000
        epochs = train.epochs or int(np.clip(examples_to_see // rows, 8, 12 if pretrained else 30))
        hidden: tuple[int, ...] = () if kind == "resnet" else (128,)
        augment = ("shift", "flip", "light") if photos else ("shift",) if rows < 20_000 else ()
    else:
        batch = train.batch_size or int(np.clip(rows // 32, 16, 256 if rows < 1_000_000 else 1024))
        steps = max(math.ceil(rows / batch), 32)
        epochs = train.epochs or int(np.clip(30_000_000 // rows, 3, 100))
        hidden, augment = (128, 64), ()
    hidden = hidden if model.hidden is None else model.hidden
    usual_dropout = 0.3 if shape else 0.1 if min(hidden, default=0) >= 32 else 0.0
    dropout = usual_dropout if model.dropout is None else model.dropout
    recipe = Recipe.of(spec, kind, shape, epochs=epochs, steps=steps, batch_size=batch, augment=augment)
    return recipe.model_copy(update={"hidden": hidden, "dropout": dropout, "quantiles": model.quantiles})


def check_keys(spec: Spec, has_images: bool) -> None:
    """Refuse the keys for images where the data is a table, and the other way round."""
    if has_images and spec.model.quantiles is not None:
        raise SpecError(f"{spec.file.name}: model.quantiles is for tables, and the data is images. Remove it.")
    kind = _kind_asked_for(spec)
    for_images = {
        f"a model of kind {kind}": kind not in (None, "mlp"),
        "data.image_size": spec.data.image_size,
        "train.augment": spec.train.augment,
    }
    for key, value in for_images.items():
        if value and not has_images:
            raise SpecError(f"{spec.file.name}: {key} is for images, and the data is a table. Remove it.")


def _kind_asked_for(spec: Spec) -> str | None:
    return spec.model.kind or ("resnet" if spec.model.model_fields_set & {"backbone", "pretrained"} else None)


def _kind_and_shape(spec: Spec, examples: ExamplesSummary, before: tuple[int, ...]) -> tuple[str, tuple[int, ...]]:
    check_keys(spec, examples.columns.has_images)
    if not examples.columns.has_images:
        return "mlp", ()

    traits = examples.train.columns
    size = height, width = max(4, int(traits[HEIGHT].median)), max(4, int(traits[WIDTH].median))
    if min(size) > _PHOTOS_FROM or max(size) > 4 * _LARGEST_DEFAULT_SIDE:
        size = (int(np.clip(32 * round(math.sqrt(height * width) / 32), 64, _LARGEST_DEFAULT_SIDE)),) * 2
    size = spec.data.image_size or before[:2] or size  # type: ignore[assignment]
    kind = _kind_asked_for(spec) or ("resnet" if min(size) > _PHOTOS_FROM else "cnn")
    coloured = traits[COLOUR].maximum > 0 or before[2:] == (3,) or (kind == "resnet" and not spec.model.function)
    return kind, (*size, 3 if coloured else 1)
