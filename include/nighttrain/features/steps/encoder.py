"""From a series' raw history to what a network can learn from: its own scale, its seasonal lags and its covariates.

Each window is scaled by its own history, so that one network serves series of any size, and new ones too.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.schema import Input
from nighttrain.features.steps import steps_of

HISTORY, RECENT, CONTEXT, AHEAD, LEVEL = "history", "recent", "context", "ahead", "level"
"""The compact tensors: the scaled history; its newest levels; all else that describes the window; what is known of each
coming step; and the window's centre, its scale, and 1 if it has no negative value."""

_MOST_LAGS, _SORTED_LAGS = 8, 5
_RECENT_STEPS = 28
_LARGEST_SCORE = 8.0


class StepsEncoder(Encoder):
    needs_sample: ClassVar[bool] = True

    inputs: tuple[Input, ...]
    horizon: int
    smallest_scale: float
    """A history that never varies is given this scale."""
    spreads: dict[str, tuple[float, float]]
    """The mean and the standard deviation of each covariate that is a number."""

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        (label,) = (item for item in inputs if steps_of(item).is_label)
        history = data.sample[label.name].astype(np.float64)
        history = history[~np.isnan(history).all(axis=1)]
        scales = np.nanmean(np.abs(history - np.nanmean(history, axis=1, keepdims=True)), axis=1)
        spreads = {}
        for item in inputs:
            if item != label and steps_of(item).categories is None:
                values = data.sample[item.name][~np.isnan(data.sample[item.name])].astype(np.float64)
                spreads[item.name] = (values.mean(), values.std() or 1) if len(values) else (0, 1)
        smallest = np.quantile(scales[scales > 0], 0.02) / 4 if scales.any() else 1
        return cls(inputs=tuple(inputs), horizon=data.horizon, smallest_scale=smallest, spreads=spreads)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        return lambda raw: Compact(tensors=self._encoded(raw))

    def keras_inputs(self) -> dict[str, Any]:
        one_row = self._encoded({item.name: tf.zeros([1, *item.shape]) for item in self.inputs})
        return {name: keras.Input(tensor.shape[1:], name=name) for name, tensor in one_row.items()}

    def _encoded(self, raw: Tensors) -> Tensors:
        (label,) = (item for item in self.inputs if steps_of(item).is_label)
        values, present = _without_nan(raw[label.name])
        centre = _mean(values, present)
        scale = tf.maximum(_mean(tf.abs(values - centre), present), 1e-4 * tf.abs(centre))
        scale = tf.maximum(scale, self.smallest_scale)
        history = _softly_clipped((values - centre) / scale) * present
        never_negative = tf.cast(tf.reduce_min(values, axis=1, keepdims=True) >= 0, tf.float32)
        context = [
            tf.tanh(centre / scale / 4),
            tf.tanh(tf.math.log(scale / self.smallest_scale) / 8),
            1 - tf.reduce_mean(present, axis=1, keepdims=True),
            1 - present[:, -_RECENT_STEPS:],
            _mean(tf.cast(tf.equal(values, 0), tf.float32), present),
        ]
        ahead = self._seasonal_lags(label, history, present)
        for item in self.inputs:
            if item != label:
                steps, encoded = steps_of(item), self._covariate(item, raw[item.name])
                recent = encoded[:, max(0, steps.past - _RECENT_STEPS) :]
                context.append(tf.reshape(recent, [-1, recent.shape[1] * recent.shape[2]]))
                if steps.future:
                    ahead.append(encoded[:, steps.past :])
        return {
            HISTORY: history,
            RECENT: _recent_levels(history, present, steps_of(label).frequency.seasons[0]),
            CONTEXT: tf.concat(context, axis=1),
            AHEAD: tf.concat(ahead, axis=2),
            LEVEL: tf.concat([centre, scale, never_negative], axis=1),
        }

    def _seasonal_lags(self, label: Input, history: tf.Tensor, present: tf.Tensor) -> list[tf.Tensor]:
        """Give each coming step the values at the same point of the last seasons, by age and by size."""
        past, parts = steps_of(label).past, []
        for season in [season for season in steps_of(label).frequency.seasons if season <= past] or [1]:
            seasons_back = np.arange(1, min(_MOST_LAGS, past // season) + 1)
            positions = (past + (np.arange(self.horizon) % season)[:, None] - season * seasons_back).astype(np.int32)
            lags, has_lag = tf.gather(history, positions, axis=1), tf.gather(present, positions, axis=1)
            mean = _mean(lags, has_lag)
            lags += mean * (1 - has_lag)
            parts += [mean, lags, 1 - tf.reduce_mean(has_lag, axis=2, keepdims=True)]
            if len(seasons_back) > 2:  # Sorted, they show the median, which one holiday does not move.
                newest = lags[:, :, :_SORTED_LAGS]
                parts.append(tf.math.top_k(newest, newest.shape[2]).values)
        return parts

    def _covariate(self, item: Input, raw: tf.Tensor) -> tf.Tensor:
        """Return a few features for each step. A missing number counts as the window's mean."""
        steps, (values, present) = steps_of(item), _without_nan(raw)
        if steps.categories is not None:
            codes = np.arange(1, max(1, len(steps.categories)) + 1, dtype=np.float32)
            return tf.cast(tf.equal(values[:, :, None], codes), tf.float32)
        mean, deviation = self.spreads[item.name]
        scores = (values - mean) / deviation * present
        usual = _mean(scores[:, : steps.past], present[:, : steps.past])
        changes = (scores - usual) * present
        spread = _mean(tf.abs(changes[:, : steps.past]), present[:, : steps.past]) + 0.1
        return tf.stack([_softly_clipped(usual + changes) / 2, tf.tanh(changes / spread / 4)], axis=2)


def _recent_levels(history: tf.Tensor, present: tf.Tensor, season: int) -> tf.Tensor:
    """Return the mean and the quartiles of the last few seasons. A small data set is too little to learn them from."""
    levels = [history[:, -1:]]
    for seasons in (1, 2, 4, 8):
        steps = min(seasons * max(season, 2), history.shape[1])
        values, has_value = history[:, -steps:], present[:, -steps:]
        mean = _mean(values, has_value)
        ordered = tf.math.top_k(values + mean * (1 - has_value), steps).values
        levels += [mean, tf.gather(ordered, [steps // 4, steps // 2, 3 * steps // 4], axis=1)]
    return tf.concat(levels, axis=1)


def _without_nan(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the values with 0 for a missing one, and 1 for each that is present."""
    missing = tf.math.is_nan(values)
    return tf.where(missing, 0.0, values), 1 - tf.cast(missing, tf.float32)


def _mean(values: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    count = tf.maximum(tf.reduce_sum(present, axis=-1, keepdims=True), 1.0)
    return tf.reduce_sum(values * present, axis=-1, keepdims=True) / count


def _softly_clipped(scores: tf.Tensor) -> tf.Tensor:
    return _LARGEST_SCORE * tf.tanh(scores / _LARGEST_SCORE)
