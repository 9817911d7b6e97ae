"""Drift in a column of categories."""

import math
from collections.abc import Iterator

from nighttrain.errors import counted, listing, quote
from nighttrain.features.drift import DriftTest, Shift, shift_in_share
from nighttrain.features.statistics import ColumnStatistics

_CATEGORIES_COMPARED = 50


class CategoryDrift(DriftTest):
    def applies_to(self, statistics: ColumnStatistics) -> bool:
        return not statistics.quantiles

    def shift(self, old: ColumnStatistics, new: ColumnStatistics, chance: float) -> Shift:
        """This is the largest shift in the share of any of the commonest categories."""
        names = dict.fromkeys(name for each in (old, new) for name in list(each.categories)[:_CATEGORIES_COMPARED])
        shifts = []
        for name in names:
            old_rows, new_rows = old.categories.get(name, 0), new.categories.get(name, 0)
            shifts.append(shift_in_share(quote(name), old_rows, old.count, new_rows, new.count, chance / len(names)))
        return max(shifts, key=lambda shift: shift.distance)

    def novelties(self, old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
        if not old.categories or sum(old.categories.values()) < old.count:
            return  # There were too many to list them all, so none can be known to be new.
        unseen = {name: count for name, count in new.categories.items() if name not in old.categories}
        # By the Good-Turing estimate, the values that were seen only once tell how often a new one is to be expected.
        expected = 2 * new.count * sum(count == 1 for count in old.categories.values()) / old.count
        if sum(unseen.values()) > expected + 4 * math.sqrt(expected):
            yield f"has new categories in {counted(sum(unseen.values()), 'row')}: {listing(unseen, 5)}"
