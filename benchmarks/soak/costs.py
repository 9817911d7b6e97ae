"""This module compares the cost of the last night with that of night 30, and shows whether a worker leaks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from statistics import linear_regression, median

from benchmarks.harness import show
from benchmarks.soak.plan import CALM_NIGHTS, EARLY_NIGHT

MAX_GROWTH = 1.5
_WARM_UP_NIGHTS = 2
_NIGHT_OF_A_FULL_STORE = 60


@dataclass(frozen=True)
class Cost:
    """This is what a night's scheduled run cost. The checks are not counted."""

    night: int
    outcome: str | None
    uneventful: bool
    cpu_seconds: float
    wall_seconds: float
    process_number: int
    """This number rises each time that the child process is restarted."""
    worker_megabytes: float


def show_growth(costs: Sequence[Cost]) -> bool:
    """Print both costs, and return whether the growth is within the limit.

    The median CPU time decides, because the load on the machine affects it least.
    """
    early, late = _calm_nights_up_to(EARLY_NIGHT, costs), _calm_nights_up_to(len(costs), costs)
    if len(costs) < EARLY_NIGHT + CALM_NIGHTS:
        print(f"\nIt takes {EARLY_NIGHT + CALM_NIGHTS} nights to compare their costs.")
        return True
    if not (early and late):
        print("\nThe costs cannot be compared: one of the calm stretches has no night that made a release.")
        return False

    def row(what: str, name: str, count: int) -> tuple[str, float, float, float]:
        first = median(getattr(cost, name) for cost in early[-count:])
        second = median(getattr(cost, name) for cost in late[-count:])
        return what, first, second, second / first

    medians = f"median of the {len(early)} and {len(late)} ordinary nights up to it"
    decisive = row(f"CPU seconds, {medians}", "cpu_seconds", CALM_NIGHTS)
    rows = [
        row("CPU seconds", "cpu_seconds", 1),
        row("wall seconds", "wall_seconds", 1),
        decisive,
        row(f"wall seconds, {medians}", "wall_seconds", CALM_NIGHTS),
        row("TensorFlow worker, MB", "worker_megabytes", 1),
    ]
    show(["cost", f"night {early[-1].night}", f"night {late[-1].night}", "ratio"], rows)
    return decisive[-1] <= MAX_GROWTH


def show_store_growth(megabytes: Sequence[float]) -> bool:
    """Print the store's size once it is full and at the end, and return whether the growth is within the limit."""
    if len(megabytes) <= _NIGHT_OF_A_FULL_STORE:
        return True
    early, late = megabytes[_NIGHT_OF_A_FULL_STORE - 1], megabytes[-1]
    header = ["", f"night {_NIGHT_OF_A_FULL_STORE}", f"night {len(megabytes)}", "ratio"]
    show(header, [("store, MB", early, late, late / early)])
    return late / early <= MAX_GROWTH


def show_worker_growth(costs: Sequence[Cost]) -> None:
    """Print how the longest-lived worker grew. The compared nights have equally old workers, which hides a leak."""
    longest = max(_ordinary_nights_by_worker(costs), key=len, default=[])
    if len(longest) < 3:
        return
    ages = [cost.night - _first_night_of(cost.process_number, costs) for cost in longest]
    rows = []
    for what, name in (("TensorFlow worker, MB", "worker_megabytes"), ("CPU seconds", "cpu_seconds")):
        values = [getattr(cost, name) for cost in longest]
        rows.append((what, values[0], values[-1], linear_regression(ages, values).slope))
    show(["one worker", f"its night {ages[0] + 1}", f"its night {ages[-1] + 1}", "trend for each night"], rows)


def _calm_nights_up_to(last: int, costs: Sequence[Cost]) -> list[Cost]:
    ordinary = chain.from_iterable(_ordinary_nights_by_worker(costs))
    return [cost for cost in ordinary if last - CALM_NIGHTS < cost.night <= last]


def _ordinary_nights_by_worker(costs: Sequence[Cost]) -> Iterator[list[Cost]]:
    """For each worker, yield the nights after its warm-up that had no event and made a release."""
    for _, nights in groupby(costs, lambda cost: cost.process_number):
        warm = list(nights)[_WARM_UP_NIGHTS:]
        yield [cost for cost in warm if cost.uneventful and cost.outcome == "pushed"]


def _first_night_of(process_number: int, costs: Sequence[Cost]) -> int:
    return next(cost.night for cost in costs if cost.process_number == process_number)
