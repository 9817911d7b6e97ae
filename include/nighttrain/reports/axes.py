"""The axes of a chart: where each value lies, and which values get a label.

Values may be nearly equal, huge or tiny, so the arithmetic uses decimals, which can hold any float. There are few
enough labels to fit across a phone.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

_MAX_STEPS = 6
_CHARACTERS_ACROSS = 42
_DAY_STEPS = (1, 2, 3, 7, 14, 28, 56)
_EQUAL_WITHIN = Decimal("1e-6")


@dataclass(frozen=True)
class Axis:
    low: Decimal
    high: Decimal
    ticks: dict[Decimal, str]

    def percent(self, value: float | Decimal) -> float:
        """Return how far along the axis the value lies."""
        return round(float(100 * (Decimal(str(value)) - self.low) / (self.high - self.low)), 2)

    @property
    def labels(self) -> list[tuple[float, str]]:
        return [(self.percent(value), label) for value, label in self.ticks.items()]

    @property
    def label_length(self) -> int:
        return max(map(len, self.ticks.values()), default=0)

    @property
    def labels_across(self) -> list[tuple[float, str]]:
        """Return as many of the labels as fit side by side. If zero has a label, it is among them."""
        every = math.ceil(len(self.ticks) * (self.label_length + 1) / _CHARACTERS_ACROSS) or 1
        zero = next((index for index, tick in enumerate(self.ticks) if not tick), 0)
        return self.labels[zero % every :: every]


def number_axis(values: Collection[float]) -> Axis:
    """Return an axis that covers the finite values and starts and ends on round numbers."""
    low, high = Decimal(str(min(values, default=0))), Decimal(str(max(values, default=1)))
    size = max(abs(low), abs(high))
    if high - low <= size * _EQUAL_WITHIN:
        margin = size / 100 or Decimal(1)
        low, high = low - margin, high + margin
    step = _round_step(high - low)
    ticks = [step * number for number in range(math.floor(low / step), math.ceil(high / step) + 1)]
    if -4 <= size.adjusted() < 9:
        labels = [f"{tick:,.{max(-step.adjusted(), 0)}f}" for tick in ticks]
    else:
        labels = [f"{tick.normalize():e}" for tick in ticks]
    return Axis(ticks[0], ticks[-1], {tick: label if tick else "0" for tick, label in zip(ticks, labels, strict=True)})


def epoch_axis(last: int) -> Axis:
    """Return an axis from the first epoch to the last, with whole numbers as its labels."""
    if last <= 1:
        return Axis(Decimal(0), Decimal(2), {Decimal(1): "1"})
    step = max(int(_round_step(Decimal(last - 1))), 1)
    epochs = sorted({1, *range(step, last + 1, step)}) if step != 2 else range(1, last + 1, 2)
    return Axis(Decimal(1), Decimal(last), {Decimal(epoch): f"{epoch:,}" for epoch in epochs})


def day_axis(days: Collection[date]) -> Axis:
    """Return an axis that covers the days, with each day placed at its ordinal. The newest day always has a label."""
    if not days:
        return Axis(Decimal(0), Decimal(1), {})
    first, last = min(days).toordinal(), max(days).toordinal()
    step = next((step for step in _DAY_STEPS if last - first < step * _MAX_STEPS), None)
    labelled = map(date.fromordinal, range(last, first - 1, -(step or (last - first) // 2)))
    ticks = {Decimal(day.toordinal()): f"{day:%b} {day.day}" if step else str(day) for day in labelled}
    margin = max(Decimal(last - first) / 30, Decimal("0.5"))
    return Axis(first - margin, last + margin, ticks)


def _round_step(span: Decimal) -> Decimal:
    least_step = span / _MAX_STEPS
    round_steps = (Decimal(digit).scaleb(least_step.adjusted()) for digit in (1, 2, 5, 10))
    return next(step for step in round_steps if step >= least_step)
