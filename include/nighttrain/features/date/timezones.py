"""Converting between seconds since 1970 and the wall clock of a time zone."""

import math
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

DAY = 86_400
EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
FIRST_SECOND = (1 - EPOCH_ORDINAL) * DAY
LAST_SECOND = (date.max.toordinal() + 1 - EPOCH_ORDINAL) * DAY - 1


def day_ordinals(seconds: pa.Array, timezone: str) -> np.ndarray:
    """Give the ordinal of the day on which each moment falls in the time zone, and 0 for a missing one."""
    days = to_wall_clock(seconds.fill_null(0).to_numpy(), timezone) // DAY
    ordinals = np.clip(days + EPOCH_ORDINAL, 1, date.max.toordinal())
    return np.where(seconds.is_null().to_numpy(zero_copy_only=False), 0, ordinals)


def from_wall_clock(wall: np.ndarray, timezone: str) -> np.ndarray:
    """An hour that a clock change repeats is taken as the first one. An hour that it skips is taken as the next."""
    if timezone == "UTC":
        return wall
    import pandas as pd

    inner = _clear_of_the_ends(wall)
    local = pd.DatetimeIndex(inner.astype("datetime64[s]"))
    zoned = local.tz_localize(timezone, ambiguous=np.ones(len(wall), bool), nonexistent=pd.Timedelta(hours=1))
    moments = zoned.tz_convert("UTC").tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64)
    return moments + (wall - inner)


def iso(seconds: float, timezone: str) -> str:
    """Format a stored date for people to read."""
    whole = math.floor(seconds)
    offset = datetime.fromtimestamp(_clear_of_the_ends(np.array(whole)).item(), ZoneInfo(timezone)).utcoffset()
    return str(np.datetime64(whole, "s") + np.timedelta64(offset, "s")).removesuffix("T00:00:00")


def to_wall_clock(seconds: np.ndarray, timezone: str) -> np.ndarray:
    import pandas as pd

    inner = _clear_of_the_ends(seconds)
    moments = pd.DatetimeIndex(inner.astype("datetime64[s]"), tz="UTC").tz_convert(timezone)
    return moments.tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64) + (seconds - inner)


def _clear_of_the_ends(seconds: np.ndarray) -> np.ndarray:
    """Databases write 0001-01-01 and 9999-12-31 for "never", and a zone's offset would take them off the calendar."""
    return np.clip(seconds, FIRST_SECOND + 2 * DAY, LAST_SECOND - 2 * DAY)
