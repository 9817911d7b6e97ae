"""Images: their preprocessing and augmentation, and the default network for small ones."""

from collections.abc import Callable
from typing import Any, Literal

import keras
import tensorflow as tf

from nighttrain.models.preprocessor import Preprocessor, Tensors


class ImageFront(Preprocessor):
    kind: Literal["image"] = "image"
    input: str
    shape: tuple[int, ...]
    augment: tuple[str, ...]

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Tensors]:
        return lambda raw: {"pixels": raw[self.input]}

    def prepared(self) -> tuple[dict[str, Any], Any]:
        pixels = keras.Input(self.shape, dtype="uint8", name="pixels")
        return {"pixels": pixels}, keras.layers.Rescaling(1 / 255, dtype="float32", name="prepare")(pixels)

    def augmented(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        pixels = batch["pixels"]
        rows, (height, width, _) = tf.shape(pixels)[0], self.shape
        draws = tf.random.stateless_uniform([5, rows, 1], seed, -1, 1)
        down, across = tf.range(height)[None, :], tf.range(width)[None, :]
        if "flip" in self.augment:
            across = tf.where(draws[0] > 0, width - 1 - across, across)
        if "shift" in self.augment:  # By up to a twelfth; the edge is repeated.
            down += tf.cast(tf.round(draws[1] * height / 12), tf.int32)
            across += tf.cast(tf.round(draws[2] * width / 12), tf.int32)
        for axis, indices, size in ((1, down, height), (2, across, width)):
            if {"flip", "shift"} & set(self.augment):
                indices = tf.broadcast_to(tf.clip_by_value(indices, 0, size - 1), [rows, size])
                pixels = tf.gather(pixels, indices, axis=axis, batch_dims=1)
        if "light" in self.augment:
            contrast, brightness = 1 + 0.15 * draws[3, ..., None, None], 15 * draws[4, ..., None, None]
            pixels = tf.saturate_cast((tf.cast(pixels, tf.float32) - 128) * contrast + 128 + brightness, tf.uint8)
        return {"pixels": tf.ensure_shape(pixels, batch["pixels"].shape)}


def cnn(features: Any) -> Any:
    """Convolutions, halving the picture between them until little of it is left."""
    block = 0
    while block < 3 or min(features.shape[1:3]) > 7:
        block += 1
        filters = min(16 * 2**block, 64 if block < 4 else 128)
        features = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False, name=f"conv_{block}")(features)
        if min(features.shape[1:3]) > 7:  # First, so that the next two layers have a quarter of the work.
            features = keras.layers.MaxPooling2D(name=f"pool_{block}")(features)
        # The usual momentum, 0.99, leaves the statistics far behind on a small data set.
        features = keras.layers.BatchNormalization(momentum=0.9, name=f"norm_{block}")(features)
        features = keras.layers.ReLU(name=f"relu_{block}")(features)
    return keras.layers.Flatten(name="flatten")(features)
