"""What a person should know about time series: repeated times, gaps, and series that are new, short or ended."""

from collections.abc import Iterator

import numpy as np

from nighttrain.errors import counted, listing, quote
from nighttrain.features.date.timezones import iso
from nighttrain.features.frequency import Frequency
from nighttrain.ingest.series.panel import Panel
from nighttrain.ingest.series.timeline import intervals_between, likeliest_frequency
from nighttrain.validation.findings import Finding

_MOST_REPEATED = 0.05
_NAMED = 3
_FEWEST_INTERVALS, _REGULAR_SHARE = 4, 0.8


def series_findings(panel: Panel) -> Iterator[Finding]:
    if repeated := repeated_times(panel):
        yield repeated
    for message in (*_gaps(panel), *_unusual_series(panel)):
        yield Finding(kind="advice", message=message)


def repeated_times(panel: Panel) -> Finding | None:
    """A few repeated times are averaged. Many mean that several series, or several steps, are being taken for one."""
    repeated = np.flatnonzero(panel.rows > 1)
    if not len(repeated):
        return None
    found = (
        f"{counted(len(repeated), 'step')} of {np.count_nonzero(panel.rows):,} {_have(len(repeated))} more than one row"
    )
    example = f"such as {_place(panel, repeated[-1])}"
    if len(repeated) <= max(_NAMED, _MOST_REPEATED * np.count_nonzero(panel.rows)):
        return Finding(kind="advice", message=f"{found}, {example}. Each takes the mean of its rows.")
    return Finding(
        kind="broken",
        message=f"{found}, {example}. Expected one row every {panel.timeline.frequency} for each series. Name all the "
        "columns that tell the series apart in data.series or, if the rows are single events, add them up first.",
    )


def other_frequency(panel: Panel) -> Frequency | None:
    """Return the interval between nearly all labelled rows, if that is longer than a step.

    Rows that come at irregular times, such as occasional sales, have no such interval.
    """
    series, steps = panel.places(np.flatnonzero((panel.rows > 0) & ~np.isnan(panel.values[panel.label])))
    intervals = intervals_between(panel.times(steps), series)
    likeliest = likeliest_frequency([intervals])
    if likeliest is None or sum(intervals.counts.values()) < _FEWEST_INTERVALS:
        return None
    frequency, share = likeliest
    return frequency if share >= _REGULAR_SHARE and frequency.length > 1.5 * panel.timeline.frequency.length else None


def _gaps(panel: Panel) -> Iterator[str]:
    gaps = np.flatnonzero(np.isnan(panel.values[panel.label][:-1]))
    gaps = gaps[panel.exists(panel.places(gaps)[1])]
    if len(gaps):
        yield (
            f"{counted(len(gaps), 'step')} of {len(panel.rows) - 1:,} {_have(len(gaps))} no value, such as "
            f"{_place(panel, gaps[-1])}. They are treated as missing. If no row means that nothing happened, set "
            "forecast.gaps: zero."
        )


def _unusual_series(panel: Panel) -> Iterator[str]:
    horizon, season = panel.timeline.horizon, panel.timeline.frequency.seasons[0]
    has_ended = panel.last <= panel.last.max() - horizon
    is_short = ~has_ended & (panel.last - panel.first + 1 < 2 * season)
    for chosen, what in (
        (has_ended, f"no value in the last {counted(horizon, 'step')}, and so no forecast from score"),
        (is_short, "less than two seasons of history, so that the forecasts rest mostly on the other series"),
    ):
        if chosen.any():
            names = listing([panel.name_of(number) for number in np.flatnonzero(chosen)[:_NAMED]])
            names = f"such as {names}" if chosen.sum() > _NAMED else names
            yield f"{chosen.sum():,} of the {len(panel):,} series ({names}) {_have(chosen.sum())} {what}."


def _have(count: int) -> str:
    return "has" if count == 1 else "have"


def _place(panel: Panel, cell: int) -> str:
    series, step = panel.places(np.array(cell))
    return f"{quote(panel.name_of(int(series)))} at {iso(int(panel.times(step)), 'UTC')}"
