"""Each channel of a window is standardised, and the window is augmented during training."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.schema import Input
from nighttrain.features.window.resampling import read_at

READINGS = "readings"
WINDOW_BRANCH = "window"

_LARGEST_SCORE = 30.0
"""This tames a sensor's glitch. It also keeps the converter from folding the scales into weights of few bits."""


class WindowEncoder(Encoder):
    branch: ClassVar[str] = WINDOW_BRANCH
    needs_sample: ClassVar[bool] = True

    input: Input
    augmentations: tuple[str, ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.io.decode_raw(values, tf.float32), [-1, *item.shape])

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        (item,) = inputs
        readings = data.sample[item.name].reshape(-1, item.shape[1]).astype(np.float64)
        usual = readings.clip(*np.quantile(readings, [0.001, 0.999], axis=0))
        scales = np.select(
            [usual.std(axis=0) > 0, readings.std(axis=0) > 0], [usual.std(axis=0), readings.std(axis=0)], 1
        )
        centres = usual.mean(axis=0)
        return cls(input=item, augmentations=data.augmentations, centres=centres.tolist(), scales=scales.tolist())

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        centres, factors = np.array(self.centres, np.float32), 1 / np.array(self.scales, np.float32)

        def standardise(raw: Tensors) -> Compact:
            scores = (raw[self.input.name] - centres) * factors
            return Compact(tensors={READINGS: tf.maximum(tf.minimum(scores, _LARGEST_SCORE), -_LARGEST_SCORE)})

        return standardise

    def keras_inputs(self) -> dict[str, Any]:
        return {READINGS: keras.Input(self.input.shape, name=READINGS)}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        return [inputs[READINGS]]

    def augment(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        windows, (length, channels) = batch[READINGS], self.input.shape
        rows = tf.shape(windows)[0]
        if "speed" in self.augmentations:
            speed = 1.15 ** tf.random.stateless_uniform([rows, 1], seed, -1, 1)
            windows = read_at(windows, (tf.range(length, dtype=tf.float32)[None] - length / 2) * speed + length / 2)
        if "gain" in self.augmentations:  # Each channel is scaled, and takes in a little of the others, as if tilted.
            spread = np.where(np.eye(channels), 0.18, 0.1 * min(1, (6 / channels) ** 0.5)).astype(np.float32)
            mixing = tf.eye(channels) + spread * tf.random.stateless_normal([rows, channels, channels], seed + 2**20)
            windows = tf.matmul(windows, mixing)
        if "noise" in self.augmentations:
            windows += 0.01 * tf.random.stateless_normal(tf.shape(windows), seed + 2**21)
        return {**batch, READINGS: tf.ensure_shape(windows, [None, length, channels])}
