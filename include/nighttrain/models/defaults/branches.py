"""The layers that turn each branch of the encoded inputs into a flat vector, which the dense layers can take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from nighttrain.features.image.encoder import IMAGE_BRANCH
from nighttrain.models.recipe import Recipe
from nighttrain.models.resnet import resnet
from nighttrain.models.simple_networks import cnn


def image_features(pixels: Any, recipe: Recipe, backbone: Path | None) -> Any:
    if recipe.kind == "mlp":
        return keras.layers.Flatten(name="flatten")(pixels)
    features = cnn(pixels) if recipe.kind == "cnn" else resnet(pixels, backbone)
    return keras.layers.Dropout(recipe.dropout, name="dropout")(features) if recipe.dropout else features


BRANCH_NETWORKS: dict[str, Callable[[Any, Recipe, Path | None], Any]] = {
    IMAGE_BRANCH: image_features,
}
"""A branch that is not listed is a flat vector already."""
