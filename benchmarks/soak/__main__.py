"""Run the soak with `python -m benchmarks.soak [--nights 365] [--seed N]`."""

import argparse
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.harness import scratch, show
from benchmarks.soak.checks.results import Promise
from benchmarks.soak.costs import MAX_GROWTH, show_growth, show_store_growth, show_worker_growth
from benchmarks.soak.nights import Soak
from benchmarks.soak.plan import YEAR, Night, make_plan


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--nights", type=int, default=YEAR)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--density", type=float, default=1, help="how many events, as a multiple of the usual")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which to keep the data and store")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True)

    started = time.monotonic()
    with nullcontext(options.keep.absolute()) if options.keep else scratch() as folder:
        soak = Soak(folder, options.seed)
        try:
            for night in make_plan(options.nights, options.seed, options.density):
                _play(soak, night)
            soak.checker.check_whole_store()
        finally:
            soak.runner.process.stop()
            passed = _summarise(soak)
    print(f"\n{options.nights} nights took {(time.monotonic() - started) / 60:.1f} minutes.")
    return 0 if passed else 1


def _play(soak: Soak, night: Night) -> None:
    before, failures = soak.event_counts.copy(), len(soak.checker.results.failures)
    cost = soak.play(night)
    figures = f"{cost.cpu_seconds:5.2f} s CPU, {cost.wall_seconds:5.2f} s, worker {cost.worker_megabytes:4.0f} MB"
    figures += f", store {soak.store_megabytes[-1]:4.1f} MB"
    print(f"night {night.number:3}: {figures}; {', '.join(soak.event_counts - before)}", flush=True)
    for failure in soak.checker.results.failures[failures:]:
        print(f"  BROKEN: {failure}", flush=True)


def _summarise(soak: Soak) -> bool:
    """Print the totals, and return whether the soak has passed."""
    results = soak.checker.results
    show(["what happened", "times"], sorted(soak.event_counts.items()))
    rows = [(promise, results.counts[promise], len(results.failures_of(promise))) for promise in Promise]
    show(["promise", "checks made", "broken"], rows)
    cost_is_flat = all([show_growth(soak.costs), show_store_growth(soak.store_megabytes)])
    show_worker_growth(soak.costs)
    for failure in results.failures[:20]:
        print(f"\n{failure}")
    if not cost_is_flat:
        print(f"\nThe soak could not show that a late night costs at most {MAX_GROWTH} times an early one.")
    return cost_is_flat and not results.failures


if __name__ == "__main__":
    sys.exit(main())
