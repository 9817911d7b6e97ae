"""How often the monitor is right, by simulation: days of 500 rows, and a release every night."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import show
from tests.monitoring.simulation import share_of_falls_flagged, share_of_quiet_nights_flagged

FALLS, QUIET_RUNS = 2000, 100


def measurements(random: np.random.Generator) -> Iterator[tuple[str, ...]]:
    for accuracy, gate_rows in ((0.95, 1000), (0.85, 1000), (0.85, 300), (0.7, 1000)):
        first, later = (share_of_falls_flagged(random, FALLS, accuracy, days, gate_rows=gate_rows) for days in (0, 7))
        quiet = share_of_quiet_nights_flagged(random, QUIET_RUNS, accuracy, gate_rows=gate_rows)
        yield f"{accuracy}", f"{gate_rows:,}", f"{later:.1%}", f"{first:.1%}", f"{quiet:.1%}"


if __name__ == "__main__":
    header = [
        "accuracy",
        "test rows at the gate",
        "a fall of 10 points after a week",
        "on the first day",
        "quiet nights",
    ]
    show(header, measurements(np.random.default_rng(0)))
