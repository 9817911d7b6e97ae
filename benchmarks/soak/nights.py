"""Playing the plan, night by night, with the promises checked after every job and every kill."""

import random
import time
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.harness import write_spec
from benchmarks.soak.checks.audit import Audit
from benchmarks.soak.checks.stored import Stored
from benchmarks.soak.costs import Cost
from benchmarks.soak.jobs import Job, Prune, Rollback, Tasks
from benchmarks.soak.machine import Attempt, Machine
from benchmarks.soak.plan import Event, Night
from benchmarks.soak.world import SPEC, World
from nighttrain.commands.prune import LIVE_FOR
from nighttrain.stages.registry import standard_stage_names

_OVERRIDES: dict[Event, dict[str, Any]] = {
    Event.POOR_MODEL: {"train.learning_rate": 0.001},
    Event.OTHER_SPLIT: {"data.split.test": 0.35},
}
_AFTER_A_KILL = (
    "retried",
    "retried after a prune",
    "cleared and run again",
    "retried",
    "given up",
    "retried",
    "never heard of",
)


class Soak:
    def __init__(self, folder: Path, seed: int) -> None:
        spec_path = write_spec(folder, SPEC)
        self.world = World(folder, seed)
        self.machine = Machine(spec_path, str(folder / "store"), seed)
        self.stored = Stored(folder / "store" / spec_path.stem, folder / "serving")
        self.audit = Audit(self.world, self.stored)
        self.happened: Counter[str] = Counter()
        self.costs: list[Cost] = []
        self._chance = random.Random(seed)
        self._due_kills: list[str] = []
        self._sequels = cycle(_AFTER_A_KILL)
        self._calm = False
        self._ruined: date | None = None
        self._dawns: list[float] = []
        self._wall_seconds = 0.0

    def play(self, night: Night) -> Cost:
        self.audit.ledger.night, self._calm = night.number, night.calm
        self._dawns.append(time.monotonic())
        self._due_kills += night.kills
        before = self.happened.total()
        self._change_the_files(night)
        if night.fresh_start:
            self.machine.stop()

        today = self.world.today
        overrides = {key: value for event in night.events for key, value in _OVERRIDES.get(event, {}).items()}
        run = Tasks(f"scheduled__{today + timedelta(1)}T02:00:00+00:00", today, overrides)
        self.happened.update(event.value for event in night.events & _OVERRIDES.keys())
        cpu, wall = self.machine.cpu_seconds(), self._wall_seconds
        outcome = self._race(run) if Event.RACE in night.events else self._run(run)
        cpu, wall = self.machine.cpu_seconds() - cpu, self._wall_seconds - wall
        uneventful = self.happened.total() == before + 1  # The one is the run's outcome.
        cost = Cost(night.number, outcome, uneventful, cpu, wall, self.machine.lives, *self._megabytes())
        self.costs.append(cost)

        if Event.REPEAT in night.events and Event.RACE not in night.events and outcome not in (None, "failed"):
            self._repeat(run)
        if Event.BACKFILL in night.events:
            self._backfill(night)
        if Event.ROLLBACK in night.events:
            self._roll_back(run)
        if Event.PRUNE in night.events:
            self._prune()
        return cost

    def _change_the_files(self, night: Night) -> None:
        world = self.world
        if self._ruined:
            world.correct(self._ruined)
            self.happened[Event.CORRECTION] += 1
            self._ruined = None
        if (night.fresh_start or self._chance.random() < 0.1) and (late := world.deliver_withheld()):
            self.happened["late file"] += late
        if Event.CORRECTION in night.events:
            world.correct(self._chance.choice(list(world.window(world.today))))
            self.happened[Event.CORRECTION] += 1
        if Event.DRIFT in night.events:
            world.drift()
            self.happened[Event.DRIFT] += 1
        world.next_day()
        if Event.MISSING_DAY in night.events:
            world.withhold_today()
            self.happened[Event.MISSING_DAY] += 1
        elif Event.RUINED_FILE in night.events:
            world.ruin_today()
            self.happened[Event.RUINED_FILE] += 1
            self._ruined = world.today

    def _run(self, run: Tasks, may_kill: bool = True) -> str | None:
        """Its outcome, or None if it has not been reported."""
        given_up = False
        while stage := self._attempt(run, may_kill).killed_in:
            sequel = next(self._sequels)
            self.happened[f"killed run {sequel}"] += 1
            if sequel == "never heard of":
                return None
            if sequel == "retried after a prune":
                self._prune()
            given_up = given_up or sequel == "given up"
            first = "report" if given_up else "ingest" if sequel == "cleared and run again" else stage
            run = replace(run, phases=standard_stage_names()[standard_stage_names().index(first) :])
        outcome = self.audit.after_run(run, given_up)
        self.happened[f"run ended {outcome}"] += 1
        return outcome

    def _race(self, run: Tasks) -> str | None:
        """While the run waits for its push, another of the same date overtakes it, and the store is pruned."""
        self.happened[Event.RACE] += 1
        self._attempt(replace(run, phases=standard_stage_names()[:-2]), may_kill=False)
        self._run(Tasks(f"manual__{run.data_date}", run.data_date, {"train.seed": 1}))
        self._prune()
        return self._run(
            replace(
                run,
                phases=standard_stage_names()[-2:]
                if self.stored.awaits_push(run.run_id)
                else standard_stage_names()[-1:],
            )
        )

    def _repeat(self, run: Tasks) -> None:
        """Once as a cleared run, and once as a new one."""
        self.happened[Event.REPEAT] += 1
        for again in (run, replace(run, run_id=f"again__{run.data_date}")):
            events = len(self.stored.log())
            self._run(again, may_kill=False)
            self.audit.after_repeat(again, events)

    def _backfill(self, night: Night) -> None:
        self.happened[Event.BACKFILL] += 1
        day = self.world.today - timedelta(self._chance.randint(1, min(40, night.number)))
        self._run(Tasks(f"backfill__{day}_{night.number}", day))

    def _roll_back(self, run: Tasks) -> None:
        """By one or two releases. Then tonight's run is cleared, and must not undo it."""
        if not (targets := list(self.stored.standing())[-3:-1]):
            return
        self.happened[Event.ROLLBACK] += 1
        self._insist(Rollback(target := self._chance.choice(targets)))
        self.audit.after_rollback(target)
        self._run(run, may_kill=False)

    def _prune(self) -> None:
        self.happened[Event.PRUNE] += 1
        needed = list(self.stored.standing())[-2:]
        live_for = timedelta(seconds=time.monotonic() - self._dawns[-LIVE_FOR.days :][0])
        self._insist(Prune(self._chance.choice([0, 3, 10]), live_for))
        self.audit.after_prune(needed)

    def _insist(self, job: Job) -> None:
        while self._attempt(job).killed_in:
            pass

    def _attempt(self, job: Job, may_kill: bool = True) -> Attempt:
        due = [phase for phase in self._due_kills if phase in job.phases and may_kill and not self._calm]
        started = time.perf_counter()
        attempt = self.machine.attempt(job, next(iter(due), None))
        self._wall_seconds += time.perf_counter() - started
        if attempt.killed_in:
            self._due_kills.remove(due[0])
            self.happened[f"kill in {attempt.killed_in}"] += 1
        self.audit.after_attempt(job, attempt)
        return attempt

    def _megabytes(self) -> tuple[float, float]:
        return self.machine.worker_megabytes(), self.stored.size() / 1e6
