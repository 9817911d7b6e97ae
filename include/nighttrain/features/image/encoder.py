"""An image is scaled to the range from 0 to 1, and augmented during training."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.image.decoding import stacked_pixels
from nighttrain.features.schema import Input

PIXELS = "pixels"
IMAGE_BRANCH = "image"


class ImageEncoder(Encoder):
    branch: ClassVar[str] = IMAGE_BRANCH
    learns_from_data: ClassVar[bool] = False

    input: Input
    augmentations: tuple[str, ...]

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        """Pillow decodes the images here too, so that training sees the very pixels that `predict` does."""

        def decode(contents: Sequence[bytes]) -> np.ndarray:
            return stacked_pixels(contents, item.shape, item.pixel_range)

        return tf.ensure_shape(tf.numpy_function(decode, [values], tf.uint8, stateful=False), [None, *item.shape])

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        (image,) = inputs
        return cls(input=image, augmentations=data.augmentations)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        return lambda raw: Compact(tensors={PIXELS: raw[self.input.name]})

    def keras_inputs(self) -> dict[str, Any]:
        return {PIXELS: keras.Input(self.input.shape, dtype="uint8", name=PIXELS)}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        return [keras.layers.Rescaling(1 / 255, dtype="float32", name="prepare_pixels")(inputs[PIXELS])]

    def augment(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        return {**batch, PIXELS: augment_pixels(batch[PIXELS], self.augmentations, seed)}


def augment_pixels(images: tf.Tensor, augmentations: Collection[str], seed: tf.Tensor) -> tf.Tensor:
    """Flip, shift and relight each image at random, as far as `augmentations` names those."""
    rows, (height, width) = tf.shape(images)[0], images.shape[1:3]
    flip, shift_down, shift_across, contrast, brightness = tf.unstack(
        tf.random.stateless_uniform([5, rows, 1], seed, -1, 1)
    )
    # Flipping and shifting both choose, for each new row and column of pixels, the old one to copy.
    down, across = tf.range(height)[None, :], tf.range(width)[None, :]
    if "flip" in augmentations:
        across = tf.where(flip > 0, width - 1 - across, across)
    if "shift" in augmentations:  # It moves by up to a twelfth, and repeats the edge.
        down += tf.cast(tf.round(shift_down * height / 12), tf.int32)
        across += tf.cast(tf.round(shift_across * width / 12), tf.int32)
    pixels = images
    if "flip" in augmentations or "shift" in augmentations:
        for axis, indices, size in ((1, down, height), (2, across, width)):
            indices = tf.broadcast_to(tf.clip_by_value(indices, 0, size - 1), [rows, size])
            pixels = tf.gather(pixels, indices, axis=axis, batch_dims=1)
    if "light" in augmentations:
        factor, offset = 1 + 0.15 * contrast[..., None, None], 15 * brightness[..., None, None]
        pixels = tf.saturate_cast((tf.cast(pixels, tf.float32) - 128) * factor + 128 + offset, tf.uint8)
    return tf.ensure_shape(pixels, images.shape)
