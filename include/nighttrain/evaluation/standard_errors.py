"""The standard error of a metric on rows that may come in groups.

Rows of one group are not independent: the visits of a customer, the overlapping windows of a recording, or the
forecasts of one series or from one origin. `groups` has a group number for each row. It has the shape
(rows, groupings) where the rows are grouped in several ways at once.
"""

import math
from itertools import combinations

import numpy as np

FEW_GROUPS = 30

# To first order, Student's t at 97.5% exceeds the normal quantile by this share, divided by the degrees of freedom.
_STUDENT_EXCESS = 1.21


def standard_error(influence: np.ndarray, groups: np.ndarray) -> float:
    """Return the standard error of the mean of `influence`.

    It is the largest of the estimates by row, clustered by each grouping, and clustered two ways by each pair of
    groupings (Cameron, Gelbach and Miller, 2011). Any one of them can come out near zero by chance.
    """
    groupings = _groupings(groups)
    variances = [_variance(influence)]
    for numbers in groupings:
        variances.append(_variance(influence, numbers) * _widening(numbers) ** 2)
    for first, second in combinations(groupings, 2):
        both = _numbered(first * (second.max() + 1) + second)
        two_way = _variance(influence, first) + _variance(influence, second) - _variance(influence, both)
        variances.append(two_way * max(_widening(first), _widening(second)) ** 2)
    return math.sqrt(max(variances))


def fewest_groups(groups: np.ndarray) -> int:
    """Count the groups of the coarsest grouping that the standard error allows for."""
    return min((int(numbers.max()) + 1 for numbers in _groupings(groups)), default=len(groups))


def _groupings(groups: np.ndarray) -> list[np.ndarray]:
    """Number the groups of each grouping from 0. One with a single group, or a group for each row, tells nothing."""
    groupings = [_numbered(values) for values in np.atleast_2d(groups.T)]
    return [numbers for numbers in groupings if 0 < numbers.max(initial=0) < len(numbers) - 1]


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _variance(influence: np.ndarray, numbers: np.ndarray | None = None) -> float:
    sums = influence if numbers is None else np.bincount(numbers, influence)
    return float(np.square(sums).sum() * len(sums) / max(len(sums) - 1, 1)) / len(influence) ** 2


def _widening(numbers: np.ndarray) -> float:
    """An estimate from few groups is itself uncertain, so it is widened as Student's t widens an interval."""
    count = int(numbers.max()) + 1
    return 1 + _STUDENT_EXCESS / (count - 1) if count < FEW_GROUPS else 1
