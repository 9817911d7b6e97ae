"""Whether the newest data differs from what came before.

A difference is flagged only if it is too large to be chance, large enough to matter, and well beyond how much the
earlier days differ from each other. The last keeps weekdays, weather and seasons from raising an alarm every night.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from nighttrain.errors import counted, listing, quote
from nighttrain.features.statistics import QUANTILES, ColumnStatistics, Statistics, merge
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.validation.findings import Drift, Finding

_FALSE_ALARMS = 0.01
"""The chance that a day with no drift at all is flagged."""
_SMALLEST_DISTANCE = 0.1
_BEYOND_USUAL = 1.5
_MOST_NEW_DAYS = 7


@dataclass(frozen=True)
class _Shift:
    distance: float
    significant: bool
    before: str
    now: str


def find_drift(examples: ExamplesSummary, baseline: ExamplesSummary | None) -> tuple[list[Finding], list[Drift]]:
    newest, days, before = _periods(examples, baseline)
    findings, table = [], []
    dates = {column.name for column in examples.columns.columns if column.type == "date"}
    for period, now in newest.items() if before.rows else ():
        messages = list(_volume(now, days) if examples.recent else _total_volume(examples.overall, before))
        chance = _FALSE_ALARMS / (2 * len(now.columns) * len(newest))
        for name, new in now.columns.items():
            old = before.columns.get(name)
            if old is None or name in dates or (old.quantiles and new.categories) or (old.categories and new.quantiles):
                continue
            shift, problems = _column(old, new, [day.columns[name] for day in days], chance)
            if name != examples.columns.label.name:
                problems += _new_categories(old, new)
            messages += [f"column {quote(name)} {problem}" for problem in problems]
            if shift:
                values = {"before": shift.before, "now": shift.now, "distance": shift.distance}
                table.append(Drift.model_validate({"column": name, "of": period, "flagged": bool(problems), **values}))
        findings += [Finding(kind="drift", message=f"In the {period}, {message}.") for message in messages]
    return findings, sorted(table, key=lambda drift: (not drift.flagged, -drift.distance))


def _column(
    old: ColumnStatistics, new: ColumnStatistics, days: Sequence[ColumnStatistics], chance: float
) -> tuple[_Shift | None, list[str]]:
    """The shift most worth showing, and what is wrong."""
    shifts, flagged = [], []
    for test in (_values, _missing):
        if shift := test(old, new, chance):
            shifts.append(shift)
            if shift.significant and _stands_out(shift, [test(old, day, chance) for day in days]):
                flagged.append(shift)
    problems = [f"has drifted: {shift.now}, against {shift.before} before" for shift in flagged]
    return next(iter(flagged + shifts), None), problems or list(_out_of_range(old, new))


def _periods(
    examples: ExamplesSummary, baseline: ExamplesSummary | None
) -> tuple[dict[str, Statistics], list[Statistics], Statistics]:
    """The new data, by name; single days from before it; and all from before it."""
    earlier = baseline.overall if baseline else Statistics()
    if not examples.recent:
        fresh = merge(
            [part for digest, part in examples.undated.items() if not baseline or digest not in baseline.undated]
        )
        by_class = examples.columns.has_images  # One changed class folder says nothing of the shares of the classes.
        return {"new data": fresh if fresh.rows and not by_class else examples.overall}, [], earlier
    days = sorted(examples.recent)
    known_until = max(baseline.recent, default=days[-1]) if baseline else days[-1]
    new = [day for day in days if day > known_until][-_MOST_NEW_DAYS:] or days[-1:]
    old = [examples.recent[day] for day in days if day < new[0]]
    before = merge([examples.older, *old])
    if not before.rows and baseline and baseline.columns == examples.columns:
        old = list(baseline.recent.values())
    return {f"data of {day}": examples.recent[day] for day in new}, old, before if before.rows else earlier


def _stands_out(shift: _Shift, usual: Sequence[_Shift | None]) -> bool:
    distances = sorted(day.distance for day in usual if day)
    # With enough days the largest is passed over, so that one bad day does not hide the next.
    bar = 0 if len(distances) < 3 else distances[-2 if len(distances) >= 10 else -1]
    return shift.distance > max(_SMALLEST_DISTANCE, _BEYOND_USUAL * bar)


def _values(old: ColumnStatistics, new: ColumnStatistics, chance: float) -> _Shift | None:
    if not (old.count and new.count):
        return None
    if old.categories:
        names = list(dict.fromkeys([*list(old.categories)[:50], *list(new.categories)[:50]]))
        shifts = (
            _of_shares(
                quote(name),
                old.categories.get(name, 0),
                old.count,
                new.categories.get(name, 0),
                new.count,
                chance / len(names),
            )
            for name in names
        )
        return max(shifts, key=lambda shift: shift.distance)
    # Kolmogorov and Smirnov's distance, between the two lists of quantiles.
    points = np.union1d(old.quantiles, new.quantiles)
    below = [np.searchsorted(column.quantiles, points, "right") / QUANTILES for column in (old, new)]
    distance = float(np.abs(below[0] - below[1]).max())
    noise = math.sqrt(-math.log(chance / 2) / 2 * (1 / old.count + 1 / new.count)) + 1 / QUANTILES
    before, now = (f"median {c.median:g} (most from {c.quantiles[5]:g} to {c.quantiles[-6]:g})" for c in (old, new))
    return _Shift(distance, distance > noise, before, now)


def _missing(old: ColumnStatistics, new: ColumnStatistics, chance: float) -> _Shift | None:
    if not (old.missing or new.missing):
        return None
    return _of_shares("missing", old.missing, old.missing + old.count, new.missing, new.missing + new.count, chance)


def _of_shares(what: str, old: int, old_rows: int, new: int, new_rows: int, chance: float) -> _Shift:
    """On the arcsine scale, a share's noise does not depend on its size."""
    angle = abs(math.asin(math.sqrt(old / old_rows)) - math.asin(math.sqrt(new / new_rows)))
    noise = NormalDist().inv_cdf(1 - chance / 2) * math.sqrt(1 / old_rows + 1 / new_rows) / 2
    # That holds poorly for a count near zero, so the difference must also amount to some rows.
    enough = abs(new / new_rows - old / old_rows) * min(old_rows, new_rows) >= 10
    return _Shift(
        angle * 2 / math.pi,
        angle > noise and enough,
        f"{old / old_rows:.1%}",
        f"{what} in {new / new_rows:.1%} of rows",
    )


def _out_of_range(old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
    """Catches a wild value even on a day of one row, where no test of chance can."""
    if old.count < 5 or not (old.quantiles and new.quantiles):
        return
    reach = (old.maximum - old.minimum) or max(abs(old.maximum), 1) / 10
    for value, reaches in ((new.median, 3 if old.count >= 20 else 20), (new.minimum, 50), (new.maximum, 50)):
        if not old.minimum - reaches * reach <= value <= old.maximum + reaches * reach and max(abs(value), 1) != 1:
            yield f"holds {value:g}, and all values before were from {old.minimum:g} to {old.maximum:g}"
            return


def _new_categories(old: ColumnStatistics, new: ColumnStatistics) -> Iterator[str]:
    if not old.categories or sum(old.categories.values()) < old.count:
        return  # Too many to have been listed, so none can be told to be new.
    unseen = {name: count for name, count in new.categories.items() if name not in old.categories}
    # Good and Turing: values seen only once tell how often a new one is to be expected.
    expected = 2 * new.count * sum(count == 1 for count in old.categories.values()) / old.count
    if sum(unseen.values()) > expected + 4 * math.sqrt(expected):
        yield f"has new categories in {counted(sum(unseen.values()), 'row')}: {listing(unseen, 5)}"


def _volume(now: Statistics, days: Sequence[Statistics]) -> Iterator[str]:
    counts = sorted(day.rows for day in days)
    if counts:
        low, high = (counts[1], counts[-2]) if len(counts) >= 10 else (counts[0], counts[-1])
        if now.rows < min(low / 2, low - 3 * math.sqrt(low)) or now.rows > max(2 * high, high + 5 * math.sqrt(high)):
            yield f"the volume has jumped: {counted(now.rows, 'row')}, against {low:,} to {high:,} a day before"


def _total_volume(now: Statistics, before: Statistics) -> Iterator[str]:
    if not before.rows / 2 <= now.rows <= before.rows * 3:
        yield f"the volume has jumped: {counted(now.rows, 'row')} in all, against {before.rows:,} for the baseline"
