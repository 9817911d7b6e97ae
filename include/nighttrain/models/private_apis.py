"""Every use that Nighttrain makes of a private part of TensorFlow or Keras.

Any upgrade of those may break this module. tests/models/test_private_apis.py checks each use on its own.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
from tensorflow.lite.python.convert_phase import ConverterError
from tensorflow.python.ops import gen_image_ops

__all__ = [
    "CombinedNmsOutput",
    "ConverterError",
    "argument_names",
    "combined_nms_op",
    "layers_of",
    "own_weights",
    "replacing_combined_nms",
]

combined_nms_op = gen_image_ops.combined_non_max_suppression
CombinedNmsOutput = gen_image_ops._CombinedNonMaxSuppressionOutput


def layers_of(model: keras.layers.Layer) -> list[keras.layers.Layer]:
    """List the model and all layers within it, at any depth. `Model.layers` does not look into a custom layer."""
    return list(model._flatten_layers())


def own_weights(layer: keras.layers.Layer) -> list[keras.Variable]:
    """List a layer's weights, without those of the layers within it."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def argument_names(signature: Any) -> list[str]:
    """List a SavedModel signature's arguments as callers spell them. Its structured signature changes their case."""
    return list(signature._arg_keywords)


@contextmanager
def replacing_combined_nms(replacement: Callable[..., Any]) -> Iterator[None]:
    """Within the block, `tf.image.combined_non_max_suppression` calls the replacement, however it was imported."""
    gen_image_ops.combined_non_max_suppression = replacement
    try:
        yield
    finally:
        gen_image_ops.combined_non_max_suppression = combined_nms_op


def one_scale_for_each_dense_layer(converter: Any) -> None:
    """One scale for each of its channels would need a runtime of 2.17 or later."""
    converter._experimental_disable_per_channel_quantization_for_dense_layers = True
