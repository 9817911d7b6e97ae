"""The layers that turn each branch of the encoded inputs into a flat vector, which the dense layers can take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from nighttrain.features.audio.encoder import SPECTROGRAM_BRANCH
from nighttrain.features.image.encoder import IMAGE_BRANCH
from nighttrain.features.window.encoder import WINDOW_BRANCH
from nighttrain.models.backbones.catalogue import mobile_name
from nighttrain.models.backbones.mobile import mobile_network
from nighttrain.models.backbones.resnet import resnet
from nighttrain.models.recipe import Recipe
from nighttrain.models.simple_networks import cnn, sequence_cnn, side_by_side


def image_features(pixels: Any, recipe: Recipe, backbone: Path | None) -> Any:
    if recipe.kind == "mlp":
        return keras.layers.Flatten(name="flatten")(pixels)
    if recipe.kind == "cnn":
        features = cnn(pixels)
    elif name := mobile_name(recipe.backbone):
        features = mobile_network(pixels, name, backbone)
    else:
        features = resnet(pixels, backbone, blocks=recipe.blocks)
    return _with_dropout(features, recipe)


def sound_features(spectrogram: Any, recipe: Recipe, backbone: Path | None) -> Any:
    return _with_dropout(sequence_cnn(spectrogram), recipe)


def window_features(readings: Any, recipe: Recipe, backbone: Path | None) -> Any:
    """Each channel's level, such as gravity's direction, is kept apart from its movement, which it would drown out."""
    levels = keras.ops.mean(readings, axis=1, keepdims=True)
    of_levels = keras.layers.Dense(32, activation="relu", name="levels")(keras.ops.squeeze(levels, 1))
    return _with_dropout(side_by_side([sequence_cnn(readings - levels), of_levels], "movement_and_levels"), recipe)


def _with_dropout(features: Any, recipe: Recipe) -> Any:
    return keras.layers.Dropout(recipe.dropout, name="dropout")(features) if recipe.dropout else features


BRANCH_NETWORKS: dict[str, Callable[[Any, Recipe, Path | None], Any]] = {
    IMAGE_BRANCH: image_features,
    SPECTROGRAM_BRANCH: sound_features,
    WINDOW_BRANCH: window_features,
}
"""A branch that is not listed is a flat vector already."""
