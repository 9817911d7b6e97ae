"""From cells to whole seconds since 1970. A date or time without an offset is in the spec's time zone.

pandas and dateutil are not used to guess formats. dateutil parses one cell at a time, about a hundred times slower,
and both silently swap the day and the month in a cell that does not fit the order they were given.
"""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.cells import as_text, per_distinct, tidy, tidy_quantity
from nighttrain.features.date.timezones import DAY, EPOCH_ORDINAL, FIRST_SECOND, LAST_SECOND, from_wall_clock
from nighttrain.features.evidence import DAY_FIRST, MONTH_FIRST

IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal() - EPOCH_ORDINAL
_ENGLISH_MONTHS = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_ENGLISH_MONTHS.split(), 1) for size in (3, 4, 9)}
_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. 年년]) ?"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月월] ?(?P<c>\d{1,4})[.日일]?"
    r"(?:[t ,]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)? ?"
    r"(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)


def parse_dates(
    cells: pa.Array, order: str, timezone: str, missing: Sequence[str] = (), pattern: str | None = None
) -> tuple[pa.Array, np.ndarray]:
    """Return the values, and a mask of the cells that are neither a date nor missing.

    `order` says how to read dates such as 01/02/2024.
    """
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _parse_typed(cells, timezone)

    if pattern and "%m" in pattern and "%d" in pattern:  # It also settles the cells that it does not quite match.
        order = MONTH_FIRST if pattern.index("%m") < pattern.index("%d") and pattern[:2] != "%Y" else DAY_FIRST

    def convert(distinct: pa.Array) -> pa.Array:
        text = as_text(distinct)
        values = _parse_text(tidy_quantity(text, missing), order, timezone)
        return pc.coalesce(_parse_by_pattern(tidy(text, missing), pattern, timezone), values) if pattern else values

    values = per_distinct(cells, convert)
    present = per_distinct(cells, lambda distinct: tidy_quantity(as_text(distinct), missing)).is_valid()
    return values, pc.and_(present, values.is_null()).to_numpy(zero_copy_only=False)


def is_date(text: str) -> bool:
    """Whether one cell looks like a date. The readers use this to tell a header from data."""
    return bool(re.match(_PATTERN, text.strip().lower()))


def _parse_typed(cells: pa.Array, timezone: str) -> tuple[pa.Array, np.ndarray]:
    """A count of seconds that falls outside the years 1 to 9999 is no date."""
    stamps = cells if pa.types.is_timestamp(cells.type) else cells.cast(pa.timestamp("s"), safe=False)
    counts = stamps.cast(pa.int64()).fill_null(0).to_numpy() // IN_A_SECOND[stamps.type.unit]
    unreadable = (counts < FIRST_SECOND) | (counts > LAST_SECOND)
    seconds = pa.array(counts, mask=unreadable | cells.is_null().to_numpy(zero_copy_only=False))
    if stamps.type.tz:
        return seconds, unreadable
    return per_distinct(seconds, lambda wall: pa.array(from_wall_clock(wall.to_numpy(), timezone))), unreadable


def _parse_by_pattern(text: pa.Array, pattern: str, timezone: str) -> pa.Array:
    import pandas as pd

    zoned = "%z" in pattern.lower()
    parsed = pd.to_datetime(text.to_pylist(), format=pattern, errors="coerce", utc=zoned)
    wall = np.where(parsed.isna(), 0, parsed.tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64))
    return pa.array(wall if zoned else from_wall_clock(wall, timezone), mask=parsed.isna())


def _parse_text(text: pa.Array, order: str, timezone: str) -> pa.Array:
    text = pc.replace_substring_regex(text.fill_null(""), r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?:\.0)?$", r"\1-\2-\3")
    match = pc.extract_regex(text, _PATTERN)

    def field(name: str) -> pa.Array:
        return pc.struct_field(match, name).fill_null("")

    def number(name: str) -> np.ndarray:
        encoded = field(name).dictionary_encode()
        known = [int(x) if x.isdigit() else _MONTHS.get(x, 0) for x in encoded.dictionary.to_pylist()]
        return np.array(known, np.int64)[encoded.indices.to_numpy()]

    def where(name: str, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(field(name), pattern).to_numpy(zero_copy_only=False)

    # The pattern finds three fields, a, b and c. Which is the year, the month and the day follows from their form.
    a, b, c = number("a"), number("b"), number("c")
    year_first, dotted = where("a", r"^\d{4}$"), where("mark", r"\.")
    month_first = where("a", "^[a-z]") | (~where("b", "^[a-z]") & ~dotted & (order == MONTH_FIRST))
    short_year = ~year_first & where("c", r"^\d\d$")
    year = np.select([year_first, short_year & (c < 50), short_year], [a, c + 2000, c + 1900], c)
    month = np.where(~year_first & month_first, a, b)
    day = np.select([year_first, month_first], [c, b], a)
    hour = np.where(where("half", "m"), number("hour") % 12 + 12 * where("half", "p"), number("hour"))
    minute, second = number("minute"), number("second")

    first_of_month = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = first_of_month.astype("datetime64[D]") + (day - 1)
    valid = (
        (year >= 1000) & (year < 3000) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == first_of_month)
    )
    valid &= (hour < 24) & (minute < 60) & (second <= 60)
    valid &= ~(dotted & short_year) | (where("a", r"^\d\d$") & where("b", r"^\d\d$"))  # 1.2.10 is a version.
    wall = np.where(valid, days.astype(np.int64) * DAY + hour * 3600 + minute * 60 + second, 0)
    offset = (number("zone_hour") * 3600 + number("zone_minute") * 60) * np.where(where("sign", "-"), -1, 1)
    seconds = np.where(where("utc", ".") | where("sign", "."), wall - offset, from_wall_clock(wall, timezone))
    return pc.coalesce(pa.array(seconds, mask=~valid), _parse_counts(text, timezone))


def _parse_counts(text: pa.Array, timezone: str) -> pa.Array:
    """Parse dates that are one number: a spreadsheet's count of days, or seconds to nanoseconds since 1970."""
    # Microseconds and nanoseconds are cut to seconds as text, since they have more digits than a float holds.
    text = pc.replace_substring_regex(text, r"^([1-9]\d{8,9})(\d{6}|\d{9})(\.\d+)?$", r"\1")
    numeric = pc.match_substring_regex(text, r"^\d{5,13}(\.\d+)?$")
    count = pc.if_else(numeric, text, "0").cast(pa.float64()).to_numpy()
    serial, milliseconds = (count >= 20_000) & (count < 80_000), (count >= 1e11) & (count < 1e13)
    wall = np.where(serial, np.rint((count + _SPREADSHEET_EPOCH) * DAY), 0).astype(np.int64)
    seconds = np.select([serial, milliseconds], [from_wall_clock(wall, timezone), count // 1000], count).astype(
        np.int64
    )
    return pa.array(seconds, mask=~(serial | milliseconds | ((count >= 1e8) & (count < 1e10))))
