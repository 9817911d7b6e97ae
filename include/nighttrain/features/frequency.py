"""The spacing of a time series. Times are seconds since 1970 on the wall clock, so a day always has 24 hours."""

from typing import Self

import numpy as np

from nighttrain.errors import counted
from nighttrain.spec.tasks import FREQUENCY
from nighttrain.store import Record

_DAY = 86_400
_MEAN_MONTH = 2_629_746
_SECONDS = {"week": 7 * _DAY, "day": _DAY, "hour": 3600, "minute": 60, "second": 1}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_USUAL_STEPS = (
    *(f"{count} minutes" for count in (1, 2, 5, 10, 15, 20, 30)),
    *(f"{count} hours" for count in (1, 2, 3, 4, 6, 8, 12)),
    *("day", "week", "2 weeks", "month", "2 months", "quarter", "6 months", "year"),
)


class Frequency(Record):
    """A step is either a number of seconds or a number of months. Steps are numbered from the start of 1970."""

    seconds: int = 0
    months: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        match = FREQUENCY.fullmatch(text)
        assert match, "The spec has checked it."
        count, unit = int(match[1] or 1), match[2]
        return cls(seconds=count * _SECONDS.get(unit, 0), months=count * _MONTHS.get(unit, 0))

    @classmethod
    def nearest(cls, seconds: int) -> Self:
        """Return the usual frequency that is within a tenth of this interval, or else the interval itself."""
        usual = (cls.parse(text) for text in _USUAL_STEPS)
        return next((each for each in usual if abs(seconds / each.length - 1) <= 0.1), cls(seconds=seconds))

    def __str__(self) -> str:
        """Say it so that it completes "one value every ...", as "day" and "15 minutes" do."""
        size, units = (self.months, _MONTHS) if self.months else (self.seconds, _SECONDS)
        unit = next(unit for unit, length in units.items() if size % length == 0)
        return unit if size == units[unit] else counted(size // units[unit], unit)

    @property
    def length(self) -> int:
        """The mean number of seconds in a step."""
        return self.seconds or self.months * _MEAN_MONTH

    @property
    def seasons(self) -> tuple[int, ...]:
        """The numbers of steps after which a pattern may repeat, the shortest first."""
        periods = (_DAY, 7 * _DAY) if self.length <= _DAY else (12 * _MEAN_MONTH,)
        return tuple(round(period / self.length) for period in periods if period >= 2 * self.length) or (1,)

    def days_of(self, steps: int) -> int:
        """Return the length of a run of days that ends with a step and holds that many steps."""
        if self.length <= _DAY:
            return -(-steps * self.length // _DAY)
        return round((steps - 0.5) * self.length / _DAY)

    def steps(self, times: np.ndarray) -> np.ndarray:
        """Return the number of the step in which each time falls."""
        if self.seconds:
            return times // self.seconds
        return times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) // self.months

    def times(self, steps: np.ndarray, like: int) -> np.ndarray:
        """Return a time for each step, at the place that `like` has in its own: a Monday, say, or a month's end."""
        ahead = steps - self.steps(np.array(like))
        if self.seconds:
            return like + ahead * self.seconds
        day = np.datetime64(like, "s").astype("datetime64[D]")
        month = day.astype("datetime64[M]")
        months = month + ahead * self.months
        last_days = (months + 1).astype("datetime64[D]") - 1
        is_month_end = (day + 1).astype("datetime64[M]") != month
        days = last_days if is_month_end else np.minimum(months.astype("datetime64[D]") + (day - month), last_days)
        return days.astype(np.int64) * _DAY + like % _DAY
