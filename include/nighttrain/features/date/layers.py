"""The weekday, month and hour of epoch seconds in a time zone, in ops that TFLite has built in."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import tensorflow as tf

from nighttrain.features.date.timezones import DAY

PART_SIZES = (7, 12, 24)

CYCLE_DAYS = 4 * 365 + 1  # The calendar repeats at this interval from 1901 to 2099.
MONTH_OF_DAY = np.arange(CYCLE_DAYS).astype("datetime64[D]").astype("datetime64[M]").astype(np.int32) % 12


def clock_changes(timezone: str, first: int, last: int) -> list[tuple[int, int]]:
    """List the offset from UTC at `first`, and then each moment up to `last` at which it changes, and the step."""
    zone = ZoneInfo(timezone)

    def offset(moment: int) -> int:
        delta = datetime.fromtimestamp(moment, UTC).astimezone(zone).utcoffset()
        return int(delta.total_seconds()) if delta else 0

    changes = [(first, offset(first))]
    for week in range(first, last, 7 * DAY):
        before, after = week, week + 7 * DAY
        if step := offset(after) - offset(before):
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (middle, after) if offset(middle) == offset(before) else (before, middle)
            changes.append((after, step))
    return changes


def wall_clock(seconds: tf.Tensor, changes: list[tuple[int, int]]) -> tf.Tensor:
    local = seconds + changes[0][1]
    if len(changes) > 2:  # The converter turns a sum over one value into a reshape that LiteRT cannot run.
        moments, steps = zip(*changes[1:], strict=True)
        passed = tf.cast(seconds[:, None] >= tf.constant(moments, tf.int64), tf.int32)
        local += tf.cast(tf.reduce_sum(passed * tf.constant(steps, tf.int32), axis=1), tf.int64)
    elif len(changes) == 2:
        local += tf.cast(seconds >= changes[1][0], tf.int64) * changes[1][1]
    return local


def calendar_parts(seconds: tf.Tensor, changes: list[tuple[int, int]]) -> list[tf.Tensor]:
    local = wall_clock(seconds, changes)

    def part(period: int, unit: int) -> tf.Tensor:
        return tf.cast(tf.math.floormod(local, period), tf.int32) // unit  # TFLite cannot divide int64.

    return [part(7 * DAY, DAY), tf.gather(MONTH_OF_DAY, part(CYCLE_DAYS * DAY, DAY)), part(DAY, 3600)]
