"""Choosing the channels and the interval of the windows, once for the whole run."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.evidence import pooled
from nighttrain.features.inference import likely_type
from nighttrain.features.schema import Windowing, by_folded, fold
from nighttrain.ingest.inference.profiling import DayFilter, ProfiledSources, SourceProfile, no_such_column
from nighttrain.ingest.readers import Source
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.windows.readings import Readings
from nighttrain.ingest.windows.stretches import usual_interval
from nighttrain.store import Document

_PERSON = re.compile(r"(subject|user|person|participant|patient|volunteer|wearer|athlete|driver|device)[ _.-]?(id|no)?")
_FEWEST_CHANGES = 0.002
"""A channel's value changes in at least this share of the readings. A subject's age or weight changes less often."""
_MOST_VALUES_IN_A_WINDOW = 1_000_000


class ReadingsProfile(Document):
    readings: int
    interval: float | None
    signals: list[str]
    """The columns of numbers that change from reading to reading, and that are neither counters nor clocks."""


def people_in(settings: IngestSettings, profile: SourceProfile) -> list[str]:
    """Return the columns whose names say that they tell whose readings these are."""
    data = settings.data
    taken = {fold(name) for name in (data.label or "", *data.drop, *((data.windows and data.windows.channels) or ()))}
    return [name for name in profile.columns if _PERSON.fullmatch(fold(name)) and fold(name) not in taken]


def dividing_columns(settings: IngestSettings, profile: SourceProfile) -> list[str]:
    """Return the columns of which a window has only one value."""
    data = settings.data
    assert data.windows
    named = [data.windows.recording, data.split.key, *people_in(settings, profile)]
    return list(by_folded(name for name in named if name and profile.evidence(name)).values())


def profile_readings(
    settings: IngestSettings, source: Source, profile: SourceProfile, days: DayFilter | None
) -> ReadingsProfile:
    numeric = _numeric_columns(settings, [profile])
    readings = Readings.of(settings, source, profile, days, numeric, dividing_columns(settings, profile))
    intervals = [(usual_interval(times), len(rows)) for rows, times in readings.by_recording()]
    signals = []
    for name, values in zip(numeric, readings.numbers.T, strict=True):
        present = ~np.isnan(values)
        steps = np.diff(values[present])[np.diff(readings.recordings[present]) == 0]
        only_rises = np.sum(steps < 0) < 0.01 * np.sum(steps > 0)
        if len(steps) and np.mean(steps != 0) >= _FEWEST_CHANGES and not only_rises:
            signals.append(name)
    return ReadingsProfile(readings=len(readings.times), interval=_weighted_median(intervals), signals=signals)


def choose_windowing(
    settings: IngestSettings,
    profiled: ProfiledSources,
    before: Windowing | None,
    measure: Callable[[], Sequence[ReadingsProfile]],
) -> tuple[Windowing, list[str]]:
    """Return the windowing, and warnings. What the spec leaves open is the baseline's, or else follows the data."""
    data, (first, first_profile) = settings.data, profiled[0]
    assert data.windows
    channels = data.windows.channels or (before and before.channels)
    interval = data.windows.time and (data.windows.interval or (before and before.interval))
    named = {
        "data.label": [data.label],
        "data.split.key": [data.split.key],
        "data.windows.recording": [data.windows.recording],
        "data.windows.time": [data.windows.time],
        "data.windows.channels" if data.windows.channels else "the current release": channels or (),
    }
    for key, columns in named.items():
        for source, profile in profiled:
            if absent := [name for name in columns if name and not profile.evidence(name)]:
                raise no_such_column(key, absent[0], source, list(profile.columns), profile.notes)

    numeric = _numeric_columns(settings, [profile for _, profile in profiled])
    if not channels:
        signals = {fold(name) for each in measure() for name in each.signals}
        channels = tuple(name for name in numeric if fold(name) in signals)
    elif not data.windows.channels:
        channels = tuple(name for name in channels if fold(name) not in map(fold, data.drop))
    if not channels:
        raise DataError(
            f"{first.name}: no column of numbers changes from reading to reading, so a window would hold nothing. "
            f"Name them in data.windows.channels. The columns are {listing(first_profile.columns, 30)}."
        )
    if data.windows.length * len(channels) > _MOST_VALUES_IN_A_WINDOW:
        raise DataError(
            f"{first.name}: a window may have {_MOST_VALUES_IN_A_WINDOW:,} values, and {len(channels):,} channels of "
            f"{data.windows.length:,} readings are more. Lower data.windows.length, or name fewer channels."
        )
    if data.windows.time and not interval:
        interval = _weighted_median([(each.interval, each.readings) for each in measure()])
        if interval is None:
            raise DataError(
                f"{first.name}, column {quote(data.windows.time)}: expected times that rise from reading to reading, "
                "as numbers or as timestamps such as 2024-03-01 10:00:00.020. Check data.windows.time and .recording."
            )
        interval = float(f"{interval:.3g}")
    warnings = []
    unused = [name for name in numeric if fold(name) not in map(fold, channels)]
    if unused and not data.windows.channels:
        warnings.append(
            f"The windows have the channels {listing(channels)}, and not {listing(unused)}. To choose them yourself, "
            "set data.windows.channels. After a release, a change begins a new contract."
        )
    return Windowing(channels=channels, length=data.windows.length, interval=interval or None), warnings


def _numeric_columns(settings: IngestSettings, profiles: Sequence[SourceProfile]) -> list[str]:
    """Return the columns of numbers that have no other role."""
    data = settings.data
    assert data.windows
    roles = [data.label, data.id, data.weight, data.date_column, data.windows.time, *data.drop]
    roles += [name for profile in profiles for name in dividing_columns(settings, profile)]
    numeric = []
    for key, name in by_folded(name for profile in profiles for name in profile.columns).items():
        likely = likely_type(pooled(profile.evidence(name) for profile in profiles))
        is_number = (settings.declared_type(name) or (likely and likely.name)) == "number"
        if is_number and key not in (fold(role or "") for role in roles):
            numeric.append(name)
    return numeric


def _weighted_median(pairs: Sequence[tuple[float | None, int]]) -> float | None:
    known = sorted((value, weight) for value, weight in pairs if value is not None)
    if not known:
        return None
    ends = np.cumsum([weight for _, weight in known])
    return known[int(np.searchsorted(ends, ends[-1] / 2))][0]
