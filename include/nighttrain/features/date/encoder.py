"""A date becomes a number, which carries the trend, and three indices: its weekday, its month and its hour."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from nighttrain.features.base import MISSING_INTEGER
from nighttrain.features.date.layers import PART_SIZES, calendar_parts, clock_changes
from nighttrain.features.date.portable import MISSING_DAY
from nighttrain.features.date.timezones import DAY
from nighttrain.features.encoder import Compact, Encoder, FittingData, Scaling, Tensors
from nighttrain.features.number.scaling import fit_scaling
from nighttrain.features.schema import Input

_YEAR = 31_556_952


class DateEncoder(Encoder):
    gives_numbers: ClassVar[bool] = True

    origins: dict[str, int]
    """For each input, the moment from which its days are counted. float32 could not hold the seconds since 1970."""
    days: tuple[Scaling, ...]
    clock_changes: list[tuple[int, int]]

    @classmethod
    def from_portable(cls, values: tf.Tensor) -> tf.Tensor:
        days, seconds = (tf.cast(part, tf.int64) for part in tf.unstack(values, axis=1))
        return tf.where(tf.equal(days, MISSING_DAY), tf.constant(MISSING_INTEGER, tf.int64), days * DAY + seconds)

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        origins, scalings, moments = {}, [], []
        for item in inputs:
            seconds = data.sample[item.name]
            known = seconds != MISSING_INTEGER
            origin = origins[item.name] = int(np.median(seconds[known])) if known.any() else 0
            days = np.where(known, (np.where(known, seconds, origin) - origin) / DAY, np.nan)
            scalings.append(fit_scaling(item.name, days, data.quantile_bins))
            moments += [int(seconds[known].min(initial=origin)), int(seconds[known].max(initial=origin))]
        first, last = np.clip([min(moments), max(moments)], 0, 100 * _YEAR).tolist()
        changes = clock_changes(data.timezone, first - _YEAR, last + 10 * _YEAR)
        return cls(origins=origins, days=tuple(scalings), clock_changes=changes)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        def split_up(raw: Tensors) -> Compact:
            numbers, indices = {}, []
            for name, origin in self.origins.items():
                known = tf.not_equal(raw[name], MISSING_INTEGER)
                seconds = tf.where(known, raw[name], tf.constant(origin, tf.int64))
                # Index 0 stands for a missing date.
                indices += [
                    (part + 1) * tf.cast(known, tf.int32) for part in calendar_parts(seconds, self.clock_changes)
                ]
                numbers[name] = tf.where(known, tf.cast(seconds - origin, tf.float32) / DAY, np.nan)
            return Compact(numbers, indices)

        return split_up

    def scalings(self) -> Sequence[Scaling]:
        return self.days

    def vocabulary_sizes(self) -> Sequence[int]:
        return [size + 1 for size in PART_SIZES] * len(self.origins)
