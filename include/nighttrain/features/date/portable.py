"""How a date reaches a model on iOS and the web. The web has no int64, and one int32 would overflow in 2038."""

import numpy as np

from nighttrain.features.base import MISSING_INTEGER
from nighttrain.features.date.timezones import DAY

MISSING_DAY = -(2**31)


def as_day_and_second(seconds: np.ndarray) -> np.ndarray:
    """Split seconds since 1970 into the whole days and the second of that day."""
    pairs = np.stack(np.divmod(seconds, DAY), axis=1)
    pairs[seconds == MISSING_INTEGER] = MISSING_DAY, 0
    return pairs.astype(np.int32)
