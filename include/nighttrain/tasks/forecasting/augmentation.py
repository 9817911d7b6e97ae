"""Showing a forecaster level shifts, which it should follow, and bursts, which it should not.

Most training data has no level shift. A model would then take the first real one for outliers, and miss it for weeks.
With level shifts alone, it would take every sale weekend for one.
"""

from collections.abc import Collection

import numpy as np

LEVEL_SHIFT, BURST = "level shift", "burst"

_SHARE_OF_WINDOWS, _LARGEST_FACTOR = 0.1, 10.0


def augment_history(
    history: np.ndarray, augmentations: Collection[str], season: int, random: np.random.Generator
) -> np.ndarray:
    """Rescale a part of the history in a few windows. Their targets stay as they are."""
    windows, past = history.shape
    season = min(max(2, season), past)
    steps_ago = np.arange(past)[::-1]

    def steps_between(fewest: int, most: int) -> np.ndarray:
        return np.floor(np.exp(random.uniform(np.log(fewest), np.log(most + 1), (windows, 1))))

    # A new level has lasted for at least a season, and a burst for at most one.
    is_before_the_shift = steps_ago >= steps_between(season, past)
    end_of_the_burst = steps_between(1, 2 * season) - 1
    start_of_the_burst = end_of_the_burst + random.integers(1, season + 1, (windows, 1))
    is_in_the_burst = (steps_ago >= end_of_the_burst) & (steps_ago < start_of_the_burst)

    for name, is_rescaled in ((LEVEL_SHIFT, is_before_the_shift), (BURST, is_in_the_burst)):
        if name in augmentations:
            is_chosen = random.random((windows, 1)) < _SHARE_OF_WINDOWS
            factors = _LARGEST_FACTOR ** random.uniform(-1, 1, (windows, 1))
            history = np.where(is_chosen & is_rescaled, history * factors, history).astype(history.dtype)
    return history
