"""What a test for drift must provide. `validation/drift.py` decides which of the shifts are worth an alarm."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

from nighttrain.features.statistics import ColumnStatistics


@dataclass(frozen=True)
class Shift:
    distance: float
    """It runs from 0, for the same distribution, to 1, for two that have nothing in common."""
    significant: bool
    """Whether it is too large to be chance."""
    before: str
    now: str


class DriftTest(ABC):
    """Compares the statistics of new data with those of the data before it."""

    @abstractmethod
    def applies_to(self, statistics: ColumnStatistics) -> bool:
        """Statistics are of another kind if the column had another type when they were taken."""

    @abstractmethod
    def shift(self, old: ColumnStatistics, new: ColumnStatistics, chance: float) -> Shift:
        """Both have values. `chance` is the probability with which noise alone may count as significant."""

    def outliers(self, old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
        """Describe values so wild that they need no statistical test. Each text completes "column x ..."."""
        return iter(())

    def novelties(self, old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
        """Describe values that a model trained on the old data cannot know."""
        return iter(())


def shift_in_share(what: str, old: int, old_rows: int, new: int, new_rows: int, chance: float) -> Shift:
    """Compare two shares on the arcsine scale, where the noise of a share does not depend on its size."""
    old_share, new_share = old / old_rows, new / new_rows
    angle = abs(math.asin(math.sqrt(old_share)) - math.asin(math.sqrt(new_share)))
    noise = NormalDist().inv_cdf(1 - chance / 2) * math.sqrt(1 / old_rows + 1 / new_rows) / 2
    # That holds poorly for a count near zero, so the difference must also amount to some rows.
    enough_rows = abs(new_share - old_share) * min(old_rows, new_rows) >= 10
    return Shift(
        distance=angle * 2 / math.pi,
        significant=angle > noise and enough_rows,
        before=f"{old_share:.1%}",
        now=f"{what} in {new_share:.1%} of rows",
    )
