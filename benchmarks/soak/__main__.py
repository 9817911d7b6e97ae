"""python -m benchmarks.soak [--nights 365] [--seed N]"""

import argparse
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.harness import scratch, show
from benchmarks.soak.checks.ledger import Promise
from benchmarks.soak.costs import MOST_GROWTH, show_ageing, show_growth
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
            soak.audit.whole_store()
        finally:
            soak.runner.machine.stop()
            passed = _conclude(soak)
    print(f"\n{options.nights} nights took {(time.monotonic() - started) / 60:.1f} minutes.")
    return 0 if passed else 1


def _play(soak: Soak, night: Night) -> None:
    before, breaches = soak.happened.copy(), len(soak.audit.ledger.breaches)
    cost = soak.play(night)
    figures = f"{cost.cpu_seconds:5.2f} s CPU, {cost.wall_seconds:5.2f} s, worker {cost.worker_megabytes:4.0f} MB"
    print(f"night {night.number:3}: {figures}; {', '.join(soak.happened - before)}", flush=True)
    for breach in soak.audit.ledger.breaches[breaches:]:
        print(f"  BROKEN: {breach}", flush=True)


def _conclude(soak: Soak) -> bool:
    ledger = soak.audit.ledger
    show(["what happened", "times"], sorted(soak.happened.items()))
    show(["promise", "checks made", "broken"], [(p, ledger.made[p], len(ledger.broken(p))) for p in Promise])
    cost_is_flat = show_growth(soak.costs)
    show_ageing(soak.costs)
    for breach in ledger.breaches[:20]:
        print(f"\n{breach}")
    if not cost_is_flat:
        print(f"\nA night has not been shown to cost at most {MOST_GROWTH} times what it did.")
    return cost_is_flat and not ledger.breaches


if __name__ == "__main__":
    sys.exit(main())
