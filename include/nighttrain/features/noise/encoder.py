"""Noise goes into the network as it is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.noise.normal import fixed_normal
from nighttrain.features.schema import Input


class NoiseEncoder(Encoder):
    learns_from_data: ClassVar[bool] = False

    input: Input

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        """An input without a column is given the whole serialised records. They seed its noise."""

        def draw(seeds: np.ndarray) -> np.ndarray:
            return fixed_normal(seeds, *item.shape)

        seeds = tf.strings.to_hash_bucket_fast(values, 2**62)
        return tf.ensure_shape(tf.numpy_function(draw, [seeds], tf.float32, stateful=False), [None, *item.shape])

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        (noise,) = inputs
        return cls(input=noise)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        return lambda raw: Compact(tensors={self.input.name: raw[self.input.name]})

    def keras_inputs(self) -> dict[str, Any]:
        return {self.input.name: keras.Input(self.input.shape, name=self.input.name)}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        return [inputs[self.input.name]]

    def augment(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        """Each step gets fresh noise. It is part of the batch, so a resumed run draws what an unbroken one would."""
        rows = tf.shape(batch[self.input.name])[0]
        return {**batch, self.input.name: tf.random.stateless_normal([rows, *self.input.shape], seed)}
