"""The last layer, the loss and the output of a regression model."""

import math
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.batch import Batch
from nighttrain.models.ensemble import RowLoss
from nighttrain.tasks.dense.head import DenseHead
from nighttrain.tasks.regression.task import PREDICTION, Regression

_LOG_LIMIT = 30.0


class RegressionHead(DenseHead[Regression]):
    """The network predicts the label in standard deviations from its mean.

    On the log scale, it predicts the logarithm of the label's ratio to its mean.
    """

    widths = (1,)

    def loss(self, width: int, activated: bool) -> RowLoss:
        if self.task.scale == "log":
            return partial(tweedie_deviance, power=self.task.tweedie_power)
        return keras.losses.mean_squared_error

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
        # In two parts, the converter cannot fold the scale into the last weights, where float16 could not hold it.
        above = tf.nn.relu(raw)
        prediction = tf.reshape((above + (raw - above)) * self.task.deviation + self.task.mean, [-1])
        return {PREDICTION: tf.maximum(prediction, 0.0) if self.task.never_negative else prediction}

    @property
    def _origin_and_unit(self) -> tuple[float, float]:
        return (0, self.task.mean) if self.task.scale == "log" else (self.task.mean, self.task.deviation)


def tweedie_deviance(truth: tf.Tensor, logarithm: tf.Tensor, power: float) -> tf.Tensor:
    """Return each row's loss. Its optimum is the mean, whereas the squared error of logarithms would aim too low."""
    logarithm = tf.clip_by_value(logarithm, -_LOG_LIMIT, _LOG_LIMIT)
    falling, rising = power - 1, 2 - power
    too_low = truth * tf.exp(-falling * logarithm) / falling
    too_high = tf.exp(rising * logarithm) / rising
    at_best = truth**rising / (falling * rising)
    return 2 * tf.reduce_mean(too_low + too_high - at_best, axis=-1)
