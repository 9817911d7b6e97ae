"""The layer that encodes all of a model's numbers at once.

Each number becomes three things. The first is a robust z-score, softly clipped so that no outlier can swamp the
other features. The second is a flag, if the number is ever missing. The third is a piecewise-linear encoding, with one
ramp for each quantile bin, which lets a small network find thresholds as a tree would. As in a tree, a value beyond
the training range counts as the nearest one within it, so that a date or a counter is not extrapolated.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Scaling

_SOFT_LIMIT = 4.0


class NumberEncoding(keras.layers.Layer):
    """It takes z-scores of the shape (rows, numbers), with NaN for a missing one."""

    def __init__(self, scalings: Sequence[Scaling], **options: Any) -> None:
        super().__init__(**options)
        self._flagged = np.flatnonzero([scaling.flagged for scaling in scalings]).astype(np.int32)
        self._lowest, self._highest = np.array([(each.lowest, each.highest) for each in scalings], np.float32).T
        ramps = [
            (column, low, 1 / (high - low), mean)
            for column, scaling in enumerate(scalings)
            for (low, high), mean in zip(pairwise(scaling.edges), scaling.means, strict=True)
        ]
        columns, self._lows, self._slopes, self._means = np.array(ramps, np.float32).reshape(-1, 4).T
        self._columns = columns.astype(np.int32)

    def call(self, scores: tf.Tensor) -> tf.Tensor:
        missing = tf.math.is_nan(scores)
        scores = tf.clip_by_value(tf.where(missing, 0.0, scores), self._lowest, self._highest)
        parts = [scores * tf.math.rsqrt(1 + tf.square(scores / _SOFT_LIMIT))]
        if len(self._flagged):
            parts.append(tf.gather(tf.cast(missing, tf.float32), self._flagged, axis=1))
        if len(self._columns):
            # Copying whole rows of the transpose takes half the time of gathering single values.
            repeated = tf.transpose(tf.gather(tf.transpose(scores), self._columns))
            ramps = (repeated - self._lows) * self._slopes
            parts.append(tf.clip_by_value(ramps, 0.0, 1.0) - self._means)
        return tf.concat(parts, axis=1)
