"""The network, the loss and the outputs of a forecaster.

The network follows TiDE (Das et al., 2023): dense layers summarise the history, and a small decoder combines that
summary with what is known of each coming step. A linear path from the history goes around both.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.date import DateType
from nighttrain.features.date.layers import clock_changes
from nighttrain.features.date.timezones import DAY
from nighttrain.features.encoder import COLUMNS_BRANCH, Encoder
from nighttrain.features.schema import Input
from nighttrain.features.steps.calendar import CALENDAR, CalendarEncoder, learnable_parts
from nighttrain.features.steps.encoder import AHEAD, CONTEXT, HISTORY, LEVEL, RECENT
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import EncodedInputs
from nighttrain.models.recipe import Recipe
from nighttrain.models.simple_networks import mlp, side_by_side
from nighttrain.tasks.base.head import Head, UnsuitableModel
from nighttrain.tasks.forecasting.scoring import TRUTH
from nighttrain.tasks.forecasting.task import PREDICTION, QUANTILES, Forecasting

_SUMMARY_FOR_A_STEP, _DECODER = 4, (64, 64)
_CALENDAR_DROPOUT = 0.2
_LEVEL_VALUES = 3
_LARGEST_TARGET = 100.0
_YEAR = 366 * DAY


class ForecastingHead(Head[Forecasting]):
    """A row of the network's output has the window's level, and then the scaled quantiles of each step.

    A row of targets has the scale of MASE, and then the label of each step, which is NaN if it is not to be learnt.
    """

    def own_encoders(self, inputs: Sequence[Input]) -> dict[str, Encoder]:
        timeline, (first, last) = self.task.timeline, self.task.trained_on
        calendar = CalendarEncoder(
            input=next(item.name for item in inputs if item.column == timeline.time),
            frequency=timeline.frequency,
            horizon=timeline.horizon,
            parts=learnable_parts(timeline.frequency, (last - first) / DAY),
            clock_changes=clock_changes(self.task.timezone, max(first - _YEAR, 0), max(last, 0) + 10 * _YEAR),
        )
        return {DateType.name: calendar}

    def default_network(self, encoded: EncodedInputs, recipe: Recipe, backbone: Path | None) -> Network:
        layers, inputs, horizon = keras.layers, encoded.inputs, self.task.timeline.horizon
        # Dropping whole parts of a date keeps the network from learning single days by heart.
        calendar = encoded.branches[CALENDAR]
        calendar = layers.Dropout(_CALENDAR_DROPOUT, (None, 1, calendar.shape[2], 1), name="calendar_dropout")(calendar)
        calendar = layers.Reshape((horizon, -1), name="calendar_of_steps")(calendar)
        fixed = [encoded.branches[COLUMNS_BRANCH]] if COLUMNS_BRANCH in encoded.branches else []
        window = side_by_side([inputs[HISTORY], inputs[RECENT], inputs[CONTEXT], calendar[:, 0], *fixed], "window")
        summary = mlp(window, recipe.hidden, recipe.dropout or 0)

        of_each_step = layers.Dense(horizon * _SUMMARY_FOR_A_STEP, name="summary_for_each_step")(summary)
        linear = layers.Dense(horizon, kernel_initializer="zeros", name="linear_path")(inputs[HISTORY])
        linear += layers.Dense(1, kernel_initializer="zeros", name="linear_level")(inputs[RECENT])
        linear = layers.Reshape((horizon, 1), name="linear_steps")(linear)
        of_steps = [layers.Reshape((horizon, -1), name="summaries")(of_each_step), linear, inputs[AHEAD], calendar]
        steps = layers.Dense(_DECODER[0], name="decoder_1")(side_by_side(of_steps, "steps"))
        shared = side_by_side([summary, inputs[RECENT]], "summary_and_levels")
        shared = layers.Dense(_DECODER[0], use_bias=False, name="summary_for_all_steps")(shared)
        steps = layers.ReLU(name="decoder_relu")(steps + layers.Reshape((1, -1), name="shared")(shared))
        steps = layers.Dense(_DECODER[1], activation="relu", name="decoder_2")(steps)
        spread = layers.Dense(len(self._levels), kernel_initializer="zeros", name="head")(steps)
        quantiles = _OrderedQuantiles(self._levels.index(0.5), dtype="float32", name="quantiles")
        raw = quantiles([inputs[LEVEL], linear, inputs[AHEAD], spread])
        return Network(keras.Model(inputs, raw), partial(pinball_loss, levels=self._levels))

    def network_around(self, encoded: EncodedInputs, raw: Any, own: keras.Model) -> Network:
        raise UnsuitableModel("cannot be used for forecasting.")

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return labels

    def truth(self, batch: Batch) -> np.ndarray:
        targets = batch.targets.numpy()
        truth = np.zeros(targets[:, 1:].shape, TRUTH)
        truth["scale"], truth["actual"] = targets[:, :1], targets[:, 1:]
        return truth

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        centre, scale, never_negative, scaled = _unpacked(raw, len(self._levels))
        middle = self._levels.index(0.5)
        median = scaled[:, :, middle : middle + 1]
        values = centre + scale * (median + self.task.widening * (scaled - median))
        at_least_zero = tf.maximum(values, 0.0)
        if self.task.is_count:  # A network never quite reaches zero, and an interval from 0.01 would miss every zero.
            at_least_zero = tf.minimum(at_least_zero, tf.maximum(2 * values - 0.5, 0.0))
        values = never_negative * at_least_zero + (1 - never_negative) * values
        wanted = [self._levels.index(level) for level in self.task.quantiles]
        return {PREDICTION: values[:, :, middle], QUANTILES: tf.gather(values, wanted, axis=2)}

    @property
    def _levels(self) -> list[float]:
        return sorted({*self.task.quantiles, 0.5})


class _OrderedQuantiles(keras.layers.Layer):
    """The median corrects the mean of the seasonal lags. Each other quantile adds a positive gap, so none can cross."""

    def __init__(self, middle: int, **options: Any) -> None:
        super().__init__(**options)
        self._middle = middle

    def call(self, tensors: list[tf.Tensor]) -> tf.Tensor:
        level, linear, ahead, spread = tensors
        parts = tf.unstack(spread, axis=2)
        parts[self._middle] += linear[:, :, 0] + ahead[:, :, 0]
        for index in range(self._middle + 1, len(parts)):
            parts[index] = parts[index - 1] + _positive(parts[index])
        for index in range(self._middle - 1, -1, -1):
            parts[index] = parts[index + 1] - _positive(parts[index])
        return tf.concat([level, tf.reshape(tf.stack(parts, axis=2), [-1, spread.shape[1] * len(parts)])], axis=1)


def _positive(values: tf.Tensor) -> tf.Tensor:
    """This is softplus, in a form that cannot overflow."""
    return tf.maximum(values, 0.0) + tf.math.log(1 + tf.exp(-tf.abs(values)))


def _unpacked(raw: tf.Tensor, levels: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    centre, scale, never_negative = (tf.reshape(raw[:, index], [-1, 1, 1]) for index in range(_LEVEL_VALUES))
    horizon = (raw.shape[1] - _LEVEL_VALUES) // levels
    return centre, scale, never_negative, tf.reshape(raw[:, _LEVEL_VALUES:], [-1, horizon, levels])


def pinball_loss(targets: tf.Tensor, raw: tf.Tensor, levels: list[float]) -> tf.Tensor:
    """Return each row's loss, in units of its own history. Its optimum is the true quantile at each level."""
    centre, scale, _, scaled = _unpacked(raw, len(levels))
    missing = tf.math.is_nan(targets[:, 1:, None])
    actual = (tf.where(missing, centre, targets[:, 1:, None]) - centre) / scale
    errors = tf.clip_by_value(actual, -_LARGEST_TARGET, _LARGEST_TARGET) - scaled
    known = 1 - tf.cast(missing, tf.float32)
    losses = known * tf.maximum(errors * levels, errors * [level - 1 for level in levels])
    return 2 * tf.reduce_mean(losses, axis=[1, 2]) / tf.reduce_mean(known)
