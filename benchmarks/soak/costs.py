"""Comparing the cost of the last night with that of night 30, and showing how a long-lived worker ages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import linear_regression, median

from benchmarks.harness import show
from benchmarks.soak.plan import CALM_NIGHTS, EARLY_NIGHT

MOST_GROWTH = 1.5
_WARM_FROM_AGE = 2


@dataclass(frozen=True)
class Cost:
    """The cost of a night's scheduled run, without that of the checks."""

    night: int
    outcome: str | None
    uneventful: bool
    cpu_seconds: float
    wall_seconds: float
    process_number: int
    """Which of the child processes ran it."""
    worker_megabytes: float
    store_megabytes: float


def show_growth(costs: Sequence[Cost]) -> bool:
    """Returns whether the growth is within the limit. The median CPU time decides, since load affects it least."""
    ordinary = [cost for _, cost in _ordinary(costs)]
    early, late = ([c for c in ordinary if 0 <= last - c.night < CALM_NIGHTS] for last in (EARLY_NIGHT, len(costs)))
    if len(costs) < EARLY_NIGHT + CALM_NIGHTS:
        print(f"\nIt takes {EARLY_NIGHT + CALM_NIGHTS} nights to compare their costs.")
        return True
    if not (early and late):
        print("\nThe costs cannot be compared: one of the calm stretches has no night that made a release.")
        return False

    def row(what: str, name: str, count: int) -> tuple[str, float, float, float]:
        first, second = (median(getattr(cost, name) for cost in stretch[-count:]) for stretch in (early, late))
        return what, first, second, second / first

    medians = f"median of the {len(early)} and {len(late)} ordinary nights up to it"
    decisive = row(f"CPU seconds, {medians}", "cpu_seconds", CALM_NIGHTS)
    rows = [
        row("CPU seconds", "cpu_seconds", 1),
        row("wall seconds", "wall_seconds", 1),
        decisive,
        row(f"wall seconds, {medians}", "wall_seconds", CALM_NIGHTS),
        row("TensorFlow worker, MB", "worker_megabytes", 1),
        row("store, MB", "store_megabytes", 1),
    ]
    show(["cost", f"night {early[-1].night}", f"night {late[-1].night}", "ratio"], rows)
    return decisive[-1] <= MOST_GROWTH


def show_ageing(costs: Sequence[Cost]) -> None:
    """The compared nights have workers of equal age, which hides a leak. So show the longest-lived worker too."""
    lives = [list(life) for _, life in groupby(_ordinary(costs), lambda aged: aged[1].process_number)]
    longest = max(lives, key=len, default=[])
    if len(longest) < 3:
        return
    ages, rows = [age for age, _ in longest], []
    for what, name in (("TensorFlow worker, MB", "worker_megabytes"), ("CPU seconds", "cpu_seconds")):
        values = [getattr(cost, name) for _, cost in longest]
        rows.append((what, values[0], values[-1], linear_regression(ages, values).slope))
    show(["one worker", f"its night {ages[0] + 1}", f"its night {ages[-1] + 1}", "trend for each night"], rows)


def _ordinary(costs: Sequence[Cost]) -> list[tuple[int, Cost]]:
    """The nights that had no event and a warm worker, and made a release. Each is paired with the worker's age."""
    aged = (pair for _, life in groupby(costs, lambda cost: cost.process_number) for pair in enumerate(life))
    return [(age, c) for age, c in aged if age >= _WARM_FROM_AGE and c.uneventful and c.outcome == "pushed"]
