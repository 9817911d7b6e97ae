"""The default network for tables: several small networks that are trained side by side, and answer together.

Each member has its own loss, so they stay different, and their mean is steadier than any one of them. The idea is
TabM's (Gorishniy et al., 2025). The layers of all members are packed into a few matrices, so the whole ensemble needs
no more ops than one network does.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

MEMBER_WIDTH = 32

RowLoss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""Gives each row's loss, from the targets and the network's output."""

# The scales start at 1 and must be able to reach 0, which is far for a weight. So they learn this much faster.
_SCALE_SPEED = 5.0


def ensemble(features: Any, members: int, dropout: float, bias: np.ndarray) -> Any:
    """Build the ensemble on a flat vector. `bias` has the starting value of each output."""
    features = FeatureScales(name="scales")(features)
    hidden = keras.layers.Dense(members * MEMBER_WIDTH, activation="relu", name="dense_1")(features)
    hidden = keras.layers.Dropout(dropout, name="dropout_1")(hidden)
    hidden = SharedDense(name="dense_2")(hidden)
    hidden = keras.layers.Dropout(dropout, name="dropout_2")(hidden)
    return MemberHeads(bias, dtype="float32", name="head")(hidden, features)


def mean_over_members(loss: RowLoss, outputs: int) -> RowLoss:
    """Adapt a loss to `MemberHeads`, whose output in training has the answers of all members."""

    def member_loss(targets: tf.Tensor, raw: tf.Tensor) -> tf.Tensor:
        members = raw.shape[-1] // outputs
        losses = loss(tf.repeat(targets, members, axis=0), tf.reshape(raw, [-1, outputs]))
        return tf.reduce_mean(tf.reshape(losses, [-1, members]), axis=1)

    return member_loss


class FeatureScales(keras.layers.Layer):
    """Multiplies each feature by a learnt scale, so that a useless one can be turned down for all members at once."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.offsets = self.add_weight(shape=shape[-1:], initializer="zeros", name="offsets")

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return features * (1 + _SCALE_SPEED * self.offsets)


class SharedDense(keras.layers.Layer):
    """A dense layer that each member applies to its own units. They share the kernel, and each has its own bias."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(MEMBER_WIDTH, MEMBER_WIDTH), name="kernel")
        self.bias = self.add_weight(shape=shape[-1:], initializer="zeros", name="bias")

    def call(self, units: tf.Tensor) -> tf.Tensor:
        mixed = tf.matmul(tf.reshape(units, [-1, MEMBER_WIDTH]), self.kernel)
        return tf.nn.relu(tf.reshape(mixed, [-1, units.shape[-1]]) + self.bias)


class MemberHeads(keras.layers.Layer):
    """Gives the mean of the members' answers. In training it gives all their answers, side by side.

    Each answer includes a linear function of the features, which spares the members from learning the plain trends.
    """

    def __init__(self, bias: np.ndarray, **options: Any) -> None:
        super().__init__(**options)
        self._starting_bias, self._outputs = bias, len(bias)

    def build(self, units_shape: tuple[int, ...], features_shape: tuple[int, ...]) -> None:
        self._members = units_shape[-1] // MEMBER_WIDTH
        self.kernel = self.add_weight(shape=(units_shape[-1], self._outputs), name="kernel")
        self.linear = self.add_weight(shape=(features_shape[-1], self._outputs), initializer="zeros", name="linear")
        start = keras.initializers.Constant(self._starting_bias)
        self.bias = self.add_weight(shape=(self._outputs,), initializer=start, name="bias")

    def call(self, units: tf.Tensor, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        common = tf.matmul(features, self.linear) + self.bias
        if not training:
            return common + tf.matmul(units, self.kernel) / self._members
        by_member = tf.reshape(units, [-1, self._members, MEMBER_WIDTH])
        kernels = tf.reshape(self.kernel, [self._members, MEMBER_WIDTH, self._outputs])
        own = tf.einsum("rmu,muo->rmo", by_member, kernels)
        return tf.reshape(common[:, None] + own, [-1, self._members * self._outputs])
