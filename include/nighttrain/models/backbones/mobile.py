"""The mobile networks of keras.applications, as backbones."""

import warnings
from pathlib import Path
from typing import Any

import keras

from nighttrain.errors import SpecError, StageError
from nighttrain.models.backbones import BACKBONE
from nighttrain.models.backbones.catalogue import MOBILE_NETWORKS


def mobile_network(pixels: Any, name: str, weights_file: Path | None) -> Any:
    """Give the pooled features. Without a file, Keras downloads its ImageNet weights, and caches them."""
    build = getattr(keras.applications, name)
    options = {"include_top": False, "input_shape": pixels.shape[1:], "pooling": "avg"}
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of each image size that it was not trained on.
            network = build(weights=str(weights_file) if weights_file else "imagenet", **options)
    except Exception as error:  # Keras raises a plain Exception if a download fails.
        said = str(error).strip().partition("\n")[0][:300]
        if weights_file:
            raise SpecError(
                f"model.weights: expected the weights of {name} without its top, as Keras saves them in a .h5 file, "
                f"and {weights_file} is something else ({said})."
            ) from None
        raise StageError(
            f"Keras could not download the weights of {name} ({said}). Download them elsewhere, and name the file in "
            "model.weights."
        ) from None
    scale, offset = (255.0, 0.0) if MOBILE_NETWORKS[name].takes_raw_pixels else (2.0, -1.0)
    scaled = keras.layers.Rescaling(scale, offset, dtype="float32", name="prepare_colours")(pixels)
    return keras.Model(network.input, network.output, name=BACKBONE)(scaled)
