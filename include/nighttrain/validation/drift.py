"""Detecting drift: whether the newest data differs from the earlier data.

A difference is flagged only if it is statistically significant, large enough to matter, and well beyond the usual
variation between earlier days. The last condition keeps weekdays, weather and seasons from raising an alarm every
night.
"""

import math
from collections.abc import Iterator, Sequence

from nighttrain.errors import counted, quote
from nighttrain.features.drift import DriftTest, Shift, shift_in_share
from nighttrain.features.registry import MEDIA_TYPES, type_of
from nighttrain.features.statistics import ColumnStatistics, Statistics, merge
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.validation.findings import Drift, Finding

_FALSE_ALARM_RATE = 0.01
"""This is the probability that a day without any drift is flagged."""
_SMALLEST_DISTANCE = 0.1
_TIMES_THE_USUAL_DISTANCE = 1.5
_MAX_NEW_DAYS = 7


def find_drift(examples: ExamplesSummary, baseline: ExamplesSummary | None) -> tuple[list[Finding], list[Drift]]:
    """Return the findings, and one line of the report's table for each column and period."""
    periods, earlier_days, before = _periods(examples, baseline)
    if not before.rows:
        return [], []
    tests: dict[str, DriftTest] = {}
    for column in examples.columns.columns:
        if not column.lenient and column.name not in examples.columns.identifiers:
            tests |= type_of(column).drift_tests(column)

    findings, table = [], []
    for period, now in periods.items():
        messages = list(
            _check_daily_volume(now, earlier_days) if examples.recent else _check_total_volume(examples.overall, before)
        )
        # Each column gets two tests, one of its values and one of how often it is missing.
        significance = _FALSE_ALARM_RATE / (2 * len(now.columns) * len(periods))
        for name, test in tests.items():
            old, new = before.columns.get(name), now.columns[name]
            if old is None or not test.applies_to(old):
                continue
            if not old.count and baseline and name not in baseline.overall.columns:
                continue  # data.add has just taken the column up, so of course it was missing before.
            shift, problems = _check_column(test, old, new, [day.columns[name] for day in earlier_days], significance)
            if name != examples.columns.label.name:  # New classes have a finding of their own.
                problems += test.novelties(old, new)
            messages += [f"column {quote(name)} {problem}" for problem in problems]
            if shift:
                table.append(
                    Drift(
                        column=name,
                        of=period,
                        before=shift.before,
                        now=shift.now,
                        distance=shift.distance,
                        flagged=bool(problems),
                    )
                )
        findings += [Finding(kind="drift", message=f"In the {period}, {message}.") for message in messages]
    return findings, sorted(table, key=lambda drift: (not drift.flagged, -drift.distance))


def _check_column(
    test: DriftTest, old: ColumnStatistics, new: ColumnStatistics, days: Sequence[ColumnStatistics], significance: float
) -> tuple[Shift | None, list[str]]:
    """Return the shift that is most worth showing, and what is wrong with the column."""

    def shift_in_values(later: ColumnStatistics) -> Shift | None:
        return test.shift(old, later, significance) if old.count and later.count else None

    def shift_in_missing(later: ColumnStatistics) -> Shift | None:
        if not (old.missing or later.missing):
            return None
        return shift_in_share(
            "missing", old.missing, old.missing + old.count, later.missing, later.missing + later.count, significance
        )

    shifts, flagged = [], []
    for measure in (shift_in_values, shift_in_missing):
        if shift := measure(new):
            shifts.append(shift)
            if shift.significant and _stands_out(shift, [measure(day) for day in days]):
                flagged.append(shift)
    problems = [f"has drifted: {shift.now}, against {shift.before} before" for shift in flagged]
    return next(iter(flagged + shifts), None), problems or list(test.outliers(old, new))


def _periods(
    examples: ExamplesSummary, baseline: ExamplesSummary | None
) -> tuple[dict[str, Statistics], list[Statistics], Statistics]:
    """Return each period of new data by its name, the single days before them, and everything before them."""
    earlier = baseline.overall if baseline else Statistics()
    if not examples.recent:
        fresh = merge(
            [part for digest, part in examples.undated.items() if not baseline or digest not in baseline.undated]
        )
        # One changed class folder says nothing about the class balance, so files are compared as a whole.
        by_class = any(column.type in MEDIA_TYPES for column in examples.columns.features)
        return {"new data": fresh if fresh.rows and not by_class else examples.overall}, [], earlier
    days = sorted(examples.recent)
    known_until = max(baseline.recent, default=days[-1]) if baseline else days[-1]
    new = [day for day in days if day > known_until][-_MAX_NEW_DAYS:] or days[-1:]
    old = [examples.recent[day] for day in days if day < new[0]]
    before = merge([examples.older, *old])
    if not before.rows and baseline and baseline.columns == examples.columns:
        old = list(baseline.recent.values())
    return {f"data of {day}": examples.recent[day] for day in new}, old, before if before.rows else earlier


def _stands_out(shift: Shift, usual: Sequence[Shift | None]) -> bool:
    distances = sorted(day.distance for day in usual if day)
    # With enough days, the largest distance is ignored, so that one bad day does not hide the next.
    usual_distance = 0.0
    if len(distances) >= 3:
        usual_distance = distances[-2] if len(distances) >= 10 else distances[-1]
    return shift.distance > max(_SMALLEST_DISTANCE, _TIMES_THE_USUAL_DISTANCE * usual_distance)


def _check_daily_volume(now: Statistics, days: Sequence[Statistics]) -> Iterator[str]:
    counts = sorted(day.rows for day in days)
    if counts:
        low, high = (counts[1], counts[-2]) if len(counts) >= 10 else (counts[0], counts[-1])
        if now.rows < min(low / 2, low - 3 * math.sqrt(low)) or now.rows > max(2 * high, high + 5 * math.sqrt(high)):
            usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            yield f"{_volume_change(now.rows, low)}, against {usual} a day before"


def _check_total_volume(now: Statistics, before: Statistics) -> Iterator[str]:
    if not before.rows / 2 <= now.rows <= before.rows * 3:
        yield f"{_volume_change(now.rows, before.rows)} in all, against {before.rows:,} for the baseline"


def _volume_change(rows: int, usual: int) -> str:
    return f"the volume has {'fallen' if rows < usual else 'jumped'}: {counted(rows, 'row')}"
