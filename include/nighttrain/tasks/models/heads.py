"""The end of a network: its last layer, its loss, and how its raw output becomes the model's named outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from nighttrain.tasks.class_metrics import CLASS_INDEX, PROBABILITIES


class Head(ABC):
    widths: tuple[int, ...]
    """The sizes of a last layer that it can make sense of."""

    @abstractmethod
    def layer(self) -> keras.layers.Layer: ...

    @abstractmethod
    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        """`activated` says that the network ends in a softmax or a sigmoid."""

    @abstractmethod
    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        """The records' labels as the loss takes them."""

    @abstractmethod
    def truth(self, targets: np.ndarray) -> np.ndarray:
        """Those again as the metrics take them."""

    @abstractmethod
    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]: ...


class ClassificationHead(Head):
    def __init__(self, classes: Sequence[str], priors: np.ndarray, weights: Sequence[float] | None) -> None:
        self.widths = (len(classes), 1) if len(classes) == 2 else (len(classes),)
        self._priors, self._weights = priors, weights
        indices = tf.lookup.KeyValueTensorInitializer(list(classes), tf.range(len(classes), dtype=tf.int32))
        self._indices = tf.lookup.StaticHashTable(indices, -1)

    def layer(self) -> keras.layers.Layer:
        # Starting from each class's share spares a rare class the first epochs of being pushed towards zero.
        bias = np.log(self._priors).astype(np.float32)
        return keras.layers.Dense(
            len(bias), bias_initializer=keras.initializers.Constant(bias), dtype="float32", name="head"
        )

    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        kind = keras.losses.BinaryCrossentropy if width == 1 else keras.losses.SparseCategoricalCrossentropy
        return kind(from_logits=not activated)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return self._indices.lookup(labels)

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        if raw.shape[-1] == 1:
            second = raw if activated else tf.sigmoid(raw)
            probabilities = tf.concat([1 - second, second], axis=1)
        else:
            probabilities = raw if activated else tf.nn.softmax(raw)
        if self._weights is None:
            return {PROBABILITIES: probabilities}
        answer = tf.argmax(probabilities * tf.constant(self._weights, tf.float32), axis=1, output_type=tf.int32)
        return {PROBABILITIES: probabilities, CLASS_INDEX: answer}


class RegressionHead(Head):
    """The network predicts the label in standard deviations from its mean."""

    widths = (1,)

    def __init__(self, mean: float, deviation: float, output: str) -> None:
        self._mean, self._deviation, self._output = mean, deviation, output

    def layer(self) -> keras.layers.Layer:
        return keras.layers.Dense(1, dtype="float32", name="head")

    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        return keras.losses.MeanSquaredError()

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.cast((tf.cast(labels, tf.float64) - self._mean) / self._deviation, tf.float32)[:, None]

    def truth(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, 0].astype(np.float64) * self._deviation + self._mean

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        # The clip keeps the converter from folding the scale into the last weights, where float16 could not hold it.
        standard = tf.clip_by_value(tf.reshape(raw, [-1]), -1e6, 1e6)
        return {self._output: standard * self._deviation + self._mean}
