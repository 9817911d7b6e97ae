"""The last layer, the loss and the output of a regression model."""

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.batch import Batch
from nighttrain.tasks.dense.head import DenseHead
from nighttrain.tasks.regression.task import PREDICTION, Regression


class RegressionHead(DenseHead[Regression]):
    """The network predicts the label in standard deviations from its mean."""

    widths = (1,)

    def last_layer(self) -> keras.layers.Layer:
        return keras.layers.Dense(1, dtype="float32", name="head")

    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        return keras.losses.MeanSquaredError()

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.cast((tf.cast(labels, tf.float64) - self.task.mean) / self.task.deviation, tf.float32)[:, None]

    def truth(self, batch: Batch) -> np.ndarray:
        return batch.targets.numpy()[:, 0].astype(np.float64) * self.task.deviation + self.task.mean

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        # The clip keeps the converter from folding the scale into the last weights, where float16 could not hold it.
        standard = tf.clip_by_value(tf.reshape(raw, [-1]), -1e6, 1e6)
        return {PREDICTION: standard * self.task.deviation + self.task.mean}
