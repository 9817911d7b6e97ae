"""The axes of a chart: where each value lies, and which values get a label.

The chart library hangs or overflows on values that are nearly equal, huge or tiny. It is therefore given only
positions between 0 and 1, and the arithmetic here uses decimals, which can hold any float.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

_MAX_STEPS = 6
_MAX_DAY_LABELS = 9
_EQUAL_WITHIN = Decimal("1e-6")


@dataclass(frozen=True)
class Axis:
    low: Decimal
    high: Decimal
    ticks: dict[Decimal, str]

    def position(self, value: float | Decimal) -> float:
        return round(float((Decimal(str(value)) - self.low) / (self.high - self.low)), 6)

    def labels(self) -> list[dict[str, Any]]:
        return [{"value": self.position(value), "label": label} for value, label in self.ticks.items()]


def number_axis(values: Collection[float]) -> Axis:
    """Return an axis that covers the finite values and starts and ends on round numbers."""
    low, high = Decimal(str(min(values, default=0))), Decimal(str(max(values, default=1)))
    size = max(abs(low), abs(high))
    if high - low <= size * _EQUAL_WITHIN:
        margin = size / 100 or Decimal(1)
        low, high = low - margin, high + margin
    least_step = (high - low) / _MAX_STEPS
    round_steps = (Decimal(digit).scaleb(least_step.adjusted()) for digit in (1, 2, 5, 10))
    step = next(step for step in round_steps if step >= least_step)
    ticks = [step * number for number in range(math.floor(low / step), math.ceil(high / step) + 1)]
    notation = ",f" if -4 <= size.adjusted() < 9 else "e"
    return Axis(ticks[0], ticks[-1], {tick: format(tick.normalize(), notation) if tick else "0" for tick in ticks})


def day_axis(days: Collection[date]) -> Axis:
    """Return an axis that covers the days, with each day placed at its ordinal."""
    if not days:
        return Axis(Decimal(0), Decimal(1), {Decimal(0): ""})
    first, last = min(days).toordinal(), max(days).toordinal()
    labelled = range(first, last + 1, 1 + (last - first) // _MAX_DAY_LABELS)
    margin = 1 if first == last else 0
    ticks = {Decimal(day): str(date.fromordinal(day)) for day in labelled}
    return Axis(Decimal(first - margin), Decimal(last + margin), ticks)
