"""The calendar of each step to forecast, worked out inside the model from the date of the first."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.category.layers import EMBEDDING_SIZE, SharedEmbedding
from nighttrain.features.date.layers import CYCLE_DAYS, MONTH_OF_DAY, wall_clock
from nighttrain.features.date.timezones import DAY
from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.frequency import Frequency
from nighttrain.features.schema import Input

CALENDAR = "calendar"

_DAYS = np.arange(CYCLE_DAYS).astype("datetime64[D]")
_DAY_OF_MONTH = (_DAYS - _DAYS.astype("datetime64[M]")).astype(np.int32)
_SIZES = {
    "nothing": 1,
    "time of day": 96,
    "weekday": 7,
    "day of month": 31,
    "month": 12,
    "week": 54,
    "day of year": 372,
    "nth weekday": 420,
}


class CalendarEncoder(Encoder):
    branch: ClassVar[str] = CALENDAR

    input: str
    frequency: Frequency
    horizon: int
    parts: tuple[str, ...]
    clock_changes: list[tuple[int, int]]

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        raise NotImplementedError("The forecasting head makes this encoder, in place of the usual one for dates.")

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        def indices(raw: Tensors) -> Compact:
            local = wall_clock(raw[self.input], self.clock_changes)[:, None]
            firsts = np.cumsum([0, *(_SIZES[part] for part in self.parts)])
            parts = [self._part(part, local) + int(first) for part, first in zip(self.parts, firsts, strict=False)]
            return Compact(tensors={CALENDAR: tf.reshape(tf.stack(parts, axis=2), [-1, self.horizon * len(parts)])})

        return indices

    def keras_inputs(self) -> dict[str, Any]:
        return {CALENDAR: keras.Input((self.horizon * len(self.parts),), dtype="int32", name=CALENDAR)}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        """Return an embedding for each step and each part of its date."""
        embedding = SharedEmbedding(sum(_SIZES[part] for part in self.parts), dtype="float32", name="prepare_dates")
        shape = (self.horizon, len(self.parts), EMBEDDING_SIZE)
        return [keras.layers.Reshape(shape, name="prepare_steps")(embedding(inputs[CALENDAR]))]

    def _part(self, part: str, local: tf.Tensor) -> tf.Tensor:
        ahead = np.arange(self.horizon)

        def position(period: int, unit: int, step: int = self.frequency.seconds) -> tf.Tensor:
            first = tf.cast(tf.math.floormod(local, period), tf.int32)  # TFLite cannot divide int64.
            return tf.math.floormod(first + (ahead * step % period).astype(np.int32), period) // unit

        if part == "nothing":
            return position(1, 1)
        if part == "time of day":
            return position(DAY, DAY // _SIZES[part])
        if part == "weekday":
            return position(7 * DAY, DAY)
        day = position(CYCLE_DAYS * DAY, DAY)
        if part == "month":
            return tf.math.floormod(tf.gather(MONTH_OF_DAY, day) + (ahead * self.frequency.months).astype(np.int32), 12)
        if part == "nth weekday":  # Many holidays are on a day such as the first Monday of September.
            return 7 * tf.gather(5 * MONTH_OF_DAY + _DAY_OF_MONTH // 7, day) + position(7 * DAY, DAY)
        day_of_year = 31 * MONTH_OF_DAY + _DAY_OF_MONTH
        return tf.gather(
            {"day of month": _DAY_OF_MONTH, "week": day_of_year // 7, "day of year": day_of_year}[part], day
        )


def learnable_parts(frequency: Frequency, days: float) -> tuple[str, ...]:
    """Return the parts of a date that come round often enough in so many days. Others would only name the date."""
    step, has_years = frequency.length, days >= 2 * 365
    learnable = {
        "time of day": step < DAY,
        "weekday": step <= DAY and days >= 21,
        "day of month": step <= DAY and days >= 180,
        "month": has_years,
        "week": DAY < step <= 14 * DAY and has_years,
        "day of year": step <= DAY and has_years,
        "nth weekday": step <= DAY and has_years,
    }
    return tuple(part for part, can in learnable.items() if can) or ("nothing",)
