"""Working out the frequency of time series, and which of their columns a model can use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.date.timezones import DAY, to_wall_clock
from nighttrain.features.frequency import Frequency
from nighttrain.features.hashing import hash_text, mix
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column, Timeline, fold
from nighttrain.ingest.inference.profiling import DayFilter, batches_in_window
from nighttrain.ingest.inference.schema import Plan
from nighttrain.ingest.readers import Source
from nighttrain.ingest.row_parser import RowParser
from nighttrain.store import Document

_COMMONEST_INTERVALS = 50


class Intervals(Document):
    counts: dict[int, int]
    """How often each number of seconds lies between two neighbouring rows of a series."""


def intervals_between(times: np.ndarray, series: np.ndarray) -> Intervals:
    order = np.lexsort([times, series])
    gaps = np.diff(times[order])[series[order][1:] == series[order][:-1]]
    values, counts = np.unique(gaps[gaps > 0], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_COMMONEST_INTERVALS]
    return Intervals(counts=dict(zip(values[commonest].tolist(), counts[commonest].tolist(), strict=True)))


def series_hashes(rows: pa.RecordBatch, names: Sequence[str]) -> np.ndarray:
    hashes = np.zeros(len(rows), np.uint64)
    for name in names:
        hashes = mix(hashes + hash_text(rows[name].cast(pa.string())))
    return hashes


def profile_intervals(parser: RowParser, source: Source, day_filter: DayFilter | None) -> Intervals:
    settings = parser.settings
    by_name = {fold(column.name): column for column in parser.columns}
    time, *series = (by_name[fold(name)] for name in (settings.data.date_column or "", *settings.data.series))
    parser = replace(parser, columns=[time, *series])
    times, hashes = [np.empty(0, np.int64)], [np.empty(0, np.uint64)]
    for batch in batches_in_window(settings, source, day_filter):
        rows = parser.parse(source, batch).rows.drop_null()
        times.append(to_wall_clock(rows[time.name].to_numpy(), settings.timezone))
        hashes.append(series_hashes(rows, [column.name for column in series]))
    return intervals_between(np.concatenate(times), np.concatenate(hashes))


def likeliest_frequency(intervals: Sequence[Intervals]) -> tuple[Frequency, float] | None:
    """Return the commonest interval as a frequency, and the share of the intervals that have it."""
    seconds: Counter[int] = Counter()
    for each in intervals:
        seconds.update(each.counts)
    votes: Counter[Frequency] = Counter()
    for interval in sorted(seconds):
        votes[Frequency.nearest(interval)] += seconds[interval]
    return next(((frequency, count / votes.total()) for frequency, count in votes.most_common(1)), None)


def add_timeline(plan: Plan, days: Sequence[date], intervals: Callable[[], list[Intervals]]) -> None:
    """Complete the plan's schema. `days` are those that have rows, and `intervals` profiles the sources."""
    data, forecast, schema = plan.settings.data, plan.settings.forecast, plan.schema
    assert forecast
    named = {fold(column.name): column.name for column in schema.columns}
    time = named.get(fold(data.date_column or ""))
    unusable = [c for c in schema.features if c.name != time and not _can_be_a_covariate(c)]
    features = tuple(column for column in schema.features if column not in unusable)
    if absent := {*map(fold, (data.date_column or "", *forecast.known))} - {fold(column.name) for column in features}:
        raise DataError(
            f"{plan.settings.file.name}: the model cannot use {listing(sorted(absent))}. A column in forecast.known "
            "must hold numbers or categories. If there is a validate.schema, it must list that and the date column."
        )
    if unusable:
        plan.warnings.append(
            f"A forecast uses only numbers and categories, so it does not see {listing(c.name for c in unusable)}. "
            "Name each in data.drop, or give it another type in data.types."
        )
    timeline = Timeline(
        time=time,
        series=tuple(named[fold(name)] for name in data.series),
        known=tuple(named[fold(name)] for name in forecast.known),
        frequency=Frequency.parse(forecast.frequency) if forecast.frequency else _inferred(plan, days, intervals()),
        horizon=forecast.horizon,
        gaps_are_zero=forecast.gaps == "zero",
    )
    plan.schema = schema.model_copy(update={"features": features, "hashed": (), "timeline": timeline})


def _can_be_a_covariate(column: Column) -> bool:
    return type_of(column).is_numeric or type_of(column).is_categorical


def _inferred(plan: Plan, days: Sequence[date], intervals: list[Intervals]) -> Frequency:
    """In daily files of daily rows, no file shows an interval. So the intervals between the days count too."""
    between_days = Intervals(counts=Counter((later - day).days * DAY for day, later in pairwise(days)))
    shows_intervals = sum(sum(each.counts.values()) for each in intervals) >= len(days) / 2
    likeliest = likeliest_frequency(intervals if shows_intervals else [between_days])
    if likeliest is None:
        raise DataError(
            f"{plan.profiled[0][0].name}: no series has two different times in "
            f"{quote(plan.settings.data.date_column or '')}, so there is no history to learn from. Check "
            "data.date_column and data.series, or wait for more days."
        )
    return likeliest[0]
