"""A run's data date, and the window of days that the run may read."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from nighttrain.errors import SpecError, quote
from nighttrain.spec.model import Spec


@dataclass(frozen=True)
class Window:
    """The days from `first` to `last`, both included."""

    first: date = date.min
    last: date = date.max

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def __str__(self) -> str:
        return f"up to {self.last}" if self.first == date.min else f"from {self.first} to {self.last}"


def data_date(spec: Spec, asked: object = None, started: datetime | None = None) -> date:
    """Return the date asked for, or else the day before `started` (by default, now) in the spec's time zone."""
    zone = ZoneInfo(spec.timezone)
    now = datetime.now(UTC)
    today = now.astimezone(zone).date()
    day_before_start = (started or now).astimezone(zone).date() - timedelta(days=1)
    day = day_before_start if asked in (None, "") else parse_day(asked)
    if day > today:
        raise SpecError(f"The data date {day} is after today, {today} in {spec.timezone}. Ask for an earlier day.")
    if spec.start_date and day < spec.start_date:
        raise SpecError(
            f"The data date {day} is before the start_date of {spec.file.name}, {spec.start_date}. "
            "Ask for a later day, or move start_date."
        )
    return day


def parse_day(text: object) -> date:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", str(text)):
        with suppress(ValueError):
            return date.fromisoformat(str(text))
    raise SpecError(f"Expected a date such as 2024-03-01, got {quote(text)}.")


def window(spec: Spec, day: date) -> Window:
    """Return the days that a run with this data date reads."""
    last = max(1, day.toordinal() - spec.data.label_delay_days)
    first = max(1, last - spec.data.window_days + 1) if spec.data.window_days else 1
    return Window(date.fromordinal(first), date.fromordinal(last))
