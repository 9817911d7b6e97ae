"""The last layer, the loss and the output of a regression model."""

import math

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.batch import Batch
from nighttrain.models.ensemble import RowLoss
from nighttrain.tasks.dense.head import DenseHead
from nighttrain.tasks.regression.task import PREDICTION, Regression

_TWEEDIE_POWER = 1.8
"""At 2, only relative errors would count, but no label could be zero. At 1, large labels would dominate."""
_LOG_LIMIT = 30.0


class RegressionHead(DenseHead[Regression]):
    """The network predicts the label in standard deviations from its mean.

    On the log scale, it predicts the logarithm of the label's ratio to its mean.
    """

    widths = (1,)

    def loss(self, width: int, activated: bool) -> RowLoss:
        return tweedie_deviance if self.task.scale == "log" else keras.losses.mean_squared_error

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        origin, unit = self._origin_and_unit
        return tf.cast((tf.cast(labels, tf.float64) - origin) / unit, tf.float32)[:, None]

    def truth(self, batch: Batch) -> np.ndarray:
        origin, unit = self._origin_and_unit
        return batch.targets.numpy()[:, 0].astype(np.float64) * unit + origin

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        if self.task.scale == "log":
            logarithm = tf.clip_by_value(
                tf.reshape(raw, [-1]), -_LOG_LIMIT, math.log(self.task.highest / self.task.mean)
            )
            return {PREDICTION: tf.exp(logarithm) * self.task.mean}
        # The clip keeps the converter from folding the scale into the last weights, where float16 could not hold it.
        standard = tf.clip_by_value(tf.reshape(raw, [-1]), -1e6, 1e6)
        prediction = standard * self.task.deviation + self.task.mean
        return {PREDICTION: tf.maximum(prediction, 0.0) if self.task.never_negative else prediction}

    @property
    def _origin_and_unit(self) -> tuple[float, float]:
        return (0, self.task.mean) if self.task.scale == "log" else (self.task.mean, self.task.deviation)


def tweedie_deviance(truth: tf.Tensor, logarithm: tf.Tensor) -> tf.Tensor:
    """Return each row's loss. Its optimum is the mean, whereas the squared error of logarithms would aim too low."""
    logarithm = tf.clip_by_value(logarithm, -_LOG_LIMIT, _LOG_LIMIT)
    falling, rising = _TWEEDIE_POWER - 1, 2 - _TWEEDIE_POWER
    too_low = truth * tf.exp(-falling * logarithm) / falling
    too_high = tf.exp(rising * logarithm) / rising
    at_best = truth**rising / (falling * rising)
    return 2 * tf.reduce_mean(too_low + too_high - at_best, axis=-1)
