"""Feed damaged and hostile files to the readers and parsers. Exits with 1 if any is neither read nor refused."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.fuzz.campaign import Campaign, Tally, target_of
from benchmarks.fuzz.sandbox import Caps, Sandbox
from benchmarks.fuzz.targets import TARGETS, shares
from benchmarks.harness import show


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("--inputs", type=int, default=100_000, help="how many, over all chosen targets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", action="append", choices=TARGETS, help="only this one; may be repeated")
    parser.add_argument("--jobs", type=int, default=1, help="how many inputs are read at a time")
    parser.add_argument("--findings", type=Path, default=Path(".nighttrain/fuzz"), help="where they are saved")
    parser.add_argument("--replay", type=Path, metavar="FOLDER", help="read one saved finding again")
    given = parser.parse_args(arguments)
    if given.replay:
        return _replay(given.replay)

    counts = shares([TARGETS[name] for name in given.target or TARGETS], given.inputs)
    tallies = Campaign(given.seed, given.findings).run(counts, given.jobs)
    total = sum(tallies.values(), Tally())
    show(
        ["target", "inputs", "read", "refused", "findings", "slowest, CPU s", "peak memory, MB", "CPU s"],
        [_row(name, tally) for name, tally in (tallies | {"all": total}).items()],
    )
    print(f"\nSeed {given.seed}. An input may take {Caps().cpu_seconds:g} CPU s and {Caps().megabytes:,} MB.")
    return 1 if total.findings else 0


def _row(name: str, tally: Tally) -> list[str]:
    counts = (f"{count:,}" for count in (tally.inputs, tally.read, tally.refused, tally.findings))
    return [name, *counts, f"{tally.slowest:.2f}", f"{tally.megabytes:,.0f}", f"{tally.cpu_seconds:,.0f}"]


def _replay(folder: Path) -> int:
    with Sandbox(Caps()) as sandbox:
        outcome = sandbox.run(target_of(folder).read, folder.absolute())
    print(f"{outcome.kind}, in {outcome.cpu_seconds:.2f} CPU s and {outcome.megabytes:,.0f} MB\n{outcome.details}")
    return 0 if outcome.passed else 1


if __name__ == "__main__":
    sys.exit(main())
