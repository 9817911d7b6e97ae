"""Drift in a column of numbers."""

import math
from collections.abc import Iterator

import numpy as np

from nighttrain.features.drift import DriftTest, Shift
from nighttrain.features.statistics import QUANTILES, ColumnStatistics


class NumberDrift(DriftTest):
    def applies_to(self, statistics: ColumnStatistics) -> bool:
        return not statistics.categories

    def shift(self, old: ColumnStatistics, new: ColumnStatistics, chance: float) -> Shift:
        """This is the Kolmogorov-Smirnov test, on the two lists of quantiles."""
        points = np.union1d(old.quantiles, new.quantiles)
        old_below, new_below = (np.searchsorted(each.quantiles, points, "right") / QUANTILES for each in (old, new))
        widest = np.abs(old_below - new_below).argmax()
        distance = float(abs(old_below[widest] - new_below[widest]))
        noise = math.sqrt(-math.log(chance / 2) / 2 * (1 / old.count + 1 / new.count)) + 1 / QUANTILES
        before, now = _described(old), _described(new)
        if distance > noise and before == now:  # This happens in a column of only a few different values.
            before, now = f"{old_below[widest]:.0%}", f"at most {points[widest]:.7g} in {new_below[widest]:.0%} of rows"
        return Shift(distance, distance > noise, before, now)

    def outliers(self, old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
        """This catches a wild value even on a day of one row, where no statistical test can."""
        if old.count < 5 or not new.count:
            return
        old_range = (old.maximum - old.minimum) or max(abs(old.maximum), 1) / 10
        # Each value, with the number of times the old range by which it may lie outside that range.
        allowances = [(new.median, 3 if old.count >= 20 else 20), (new.minimum, 50), (new.maximum, 50)]
        for value, ranges in allowances:
            is_near = old.minimum - ranges * old_range <= value <= old.maximum + ranges * old_range
            if not is_near and abs(value) > 1:  # A flag that turns from 0 to 1 is no outlier.
                yield f"holds {value:g}, and all values before were from {old.minimum:g} to {old.maximum:g}"
                return


def _described(statistics: ColumnStatistics) -> str:
    return f"median {statistics.median:g} (most from {statistics.quantiles[5]:g} to {statistics.quantiles[-6]:g})"
