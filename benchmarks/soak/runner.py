"""The runner kills jobs as the plan says, retries them, and has the promises checked after every attempt."""

import random
import time
from collections import Counter
from datetime import timedelta
from itertools import cycle

from benchmarks.soak.checks.checker import Checker
from benchmarks.soak.checks.store_files import StoreFiles
from benchmarks.soak.jobs import Job, PruneJob, RollbackJob, RunJob
from benchmarks.soak.plan import Event, Night
from benchmarks.soak.process import Attempt, JobProcess
from nighttrain.spec.sections.operations import KEPT_RELEASES

_DAYS_THAT_A_RUN_IS_LIVE = 14
"""Prune keeps what an unfinished run of so many days uses."""
_AFTER_A_KILL = (
    "retried",
    "retried after a prune",
    "cleared and run again",
    "retried",
    "given up",
    "retried",
    "never reported",
)


class Runner:
    def __init__(self, process: JobProcess, stored: StoreFiles, checker: Checker, seed: int) -> None:
        self.process = process
        self.event_counts: Counter[str] = Counter()
        self.wall_seconds = 0.0
        """This is the time that all attempts have taken so far, without the checks."""
        self._stored, self._checker = stored, checker
        self._rng = random.Random(seed)
        self._due_kills: list[str] = []
        self._after_a_kill = cycle(_AFTER_A_KILL)
        self._calm = False
        self._night_starts: list[float] = []

    def begin(self, night: Night) -> None:
        self._checker.results.night = night.number
        self._calm = night.calm
        self._night_starts.append(time.monotonic())
        self._due_kills += night.kills
        if night.restarts:
            self.process.stop()

    def run(self, job: RunJob, may_kill: bool = True) -> str | None:
        """Execute a run until it ends. Return its outcome, or None if it was killed and never reported."""
        given_up = False
        while stage := self.attempt(job, may_kill).killed_in:
            response = next(self._after_a_kill)
            self.event_counts[f"killed run {response}"] += 1
            if response == "never reported":
                return None
            if response == "retried after a prune":
                self.prune()
            given_up = given_up or response == "given up"
            if given_up:
                stage = "report"
            elif response == "cleared and run again":
                stage = "ingest"
            job = job.starting_at(stage)
        outcome = self._checker.after_run(job, given_up)
        self.event_counts[f"run ended {outcome}"] += 1
        return outcome

    def roll_back(self, target: int) -> None:
        self.event_counts[Event.ROLLBACK] += 1
        self._retry_until_done(RollbackJob(target))
        self._checker.after_rollback(target)

    def prune(self, nightly: bool = False) -> None:
        self.event_counts[Event.PRUNE] += not nightly
        needed = list(self._stored.standing())[-2:]
        live_since = self._night_starts[-_DAYS_THAT_A_RUN_IS_LIVE:][0]
        live_for = timedelta(seconds=time.monotonic() - live_since)
        self._retry_until_done(PruneJob(KEPT_RELEASES if nightly else self._rng.choice([0, 3, 10]), live_for, nightly))
        self._checker.after_prune(needed, whole_store=not nightly)

    def attempt(self, job: Job, may_kill: bool = True) -> Attempt:
        due = [phase for phase in self._due_kills if phase in job.phases and may_kill and not self._calm]
        self._checker.before_attempt(job)
        started = time.perf_counter()
        attempt = self.process.attempt(job, next(iter(due), None))
        self.wall_seconds += time.perf_counter() - started
        if attempt.killed_in:
            self._due_kills.remove(due[0])
            self.event_counts[f"kill in {attempt.killed_in}"] += 1
        self._checker.after_attempt(job, attempt)
        return attempt

    def _retry_until_done(self, job: Job) -> None:
        while self.attempt(job).killed_in:
            pass
