"""Showing a forecaster jumps in the level of a series.

Most training data has no such jump. A model would then take the first real one for outliers, and miss it for weeks.
"""

import numpy as np

LEVEL_SHIFT = "level shift"

_SHARE_OF_WINDOWS, _LARGEST_FACTOR = 0.05, 10.0


def with_level_shifts(history: np.ndarray, season: int, random: np.random.Generator) -> np.ndarray:
    """Rescale the older values of a few windows, as if their series had since moved to a new level.

    The new level has lasted for at least half a season, so that a single odd value still counts as an outlier.
    """
    windows, past = history.shape
    fewest_steps = min(max(2, season // 2), past)
    steps_since_the_shift = np.exp(random.uniform(np.log(fewest_steps), np.log(past), (windows, 1)))
    is_shifted = random.random((windows, 1)) < _SHARE_OF_WINDOWS
    factors = _LARGEST_FACTOR ** random.uniform(-1, 1, (windows, 1))
    is_older = np.arange(past) < past - steps_since_the_shift
    return np.where(is_shifted & is_older, history * factors, history).astype(history.dtype)
