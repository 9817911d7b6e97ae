"""Making the inputs, having each one read, counting the outcomes and saving the findings."""

import shutil
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from benchmarks.fuzz.inputs import Files
from benchmarks.fuzz.sandbox import Caps, Outcome, Sandbox
from benchmarks.fuzz.targets import TARGETS, Target

_INPUTS_IN_A_ROUND = 10_000


@dataclass(frozen=True)
class Tally:
    read: int = 0
    refused: int = 0
    findings: int = 0
    cpu_seconds: float = 0
    slowest: float = 0
    megabytes: float = 0

    @classmethod
    def of(cls, outcome: Outcome) -> "Tally":
        counts = outcome.kind == "read", outcome.kind == "refused", not outcome.passed
        return cls(*counts, outcome.cpu_seconds, outcome.cpu_seconds, outcome.megabytes)

    @property
    def inputs(self) -> int:
        return self.read + self.refused + self.findings

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.read + other.read,
            self.refused + other.refused,
            self.findings + other.findings,
            self.cpu_seconds + other.cpu_seconds,
            max(self.slowest, other.slowest),
            max(self.megabytes, other.megabytes),
        )


@dataclass(frozen=True)
class Campaign:
    seed: int
    findings: Path
    caps: Caps = field(default_factory=Caps)

    def run(self, counts: Mapping[Target, int], jobs: int = 1) -> dict[str, Tally]:
        """The targets take turns, so that a run which is cut short has tried them all."""
        rounds = sum(counts.values()) // _INPUTS_IN_A_ROUND or 1
        turns = [
            (target, range(count * turn // rounds, count * (turn + 1) // rounds))
            for turn in range(rounds)
            for target, count in counts.items()
        ]
        tallies = {target.name: Tally() for target in counts}
        with ThreadPoolExecutor(jobs) as threads:
            for (target, _), tally in zip(turns, threads.map(lambda turn: self._try(*turn), turns), strict=True):
                tallies[target.name] += tally
                total = sum(tallies.values(), Tally())
                print(f"{total.inputs:,} inputs, {total.findings:,} findings", file=sys.stderr)
        return tallies

    def _try(self, target: Target, numbers: range) -> Tally:
        tally = Tally()
        with Sandbox(self.caps) as sandbox, tempfile.TemporaryDirectory(prefix="nighttrain-fuzz-") as scratch:
            for number in numbers:
                name, files = f"{target.name}.{self.seed}.{number}", make_input(target, self.seed, number)
                outcome = sandbox.run(target.read, _write(files, Path(scratch, name)))
                shutil.rmtree(Path(scratch, name))
                tally += Tally.of(outcome)
                if not outcome.passed:
                    self._save(name, files, outcome)
        return tally

    def _save(self, name: str, files: Files, outcome: Outcome) -> None:
        folder = _write(files, self.findings / name)
        (self.findings / f"{name}.log").write_text(outcome.details, "utf-8", "backslashreplace")
        print(f"{outcome.kind}: {outcome.summary}\n    python -m benchmarks.fuzz --replay {folder}", file=sys.stderr)


def make_input(target: Target, seed: int, number: int) -> Files:
    """It depends on no other input, so it is the same whatever the run's size, targets and jobs."""
    return target.make(Random(f"{seed} {target.name} {number}"))


def target_of(finding: Path) -> Target:
    return TARGETS[finding.name.partition(".")[0]]


def _write(files: Files, folder: Path) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
