"""This module plays the plan night by night: it causes each event, and responds as the pipeline's owner would."""

import random
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.soak.checks.checker import Checker
from benchmarks.soak.checks.store_files import StoreFiles, read
from benchmarks.soak.checks.truth import DAMAGED, RENAMED
from benchmarks.soak.costs import Cost
from benchmarks.soak.damage import Damage
from benchmarks.soak.jobs import STAGES, Rewrite, RunJob
from benchmarks.soak.plan import Event, Night
from benchmarks.soak.process import JobProcess
from benchmarks.soak.project import TaxiProject, file_of, text_of
from benchmarks.soak.runner import Runner

_OVERRIDES: dict[Event, dict[str, Any]] = {
    Event.POOR_MODEL: {"train.learning_rate": 0.001},
    Event.OTHER_SPLIT: {"data.split.test": 0.35},
}
_CHANCE_OF_LATE_FILES = 0.1
# Each is the stage after which a bit is flipped, and the files of its artifact that may be hit.
_ARTIFACT_DAMAGE = (
    ("export", "model.tflite"),
    ("train", "**/*"),
    ("ingest", "**/*"),
    ("evaluate", "candidate.npz"),
    ("export", "**/*"),
    ("validate", "**/*"),
)
_RELEASE_DAMAGE = ("model.tflite", "**/*", "manifest.json", "saved_model/**/*")
_WAYS_OUT = ("restored from a backup", "passed with force", "rolled back")


class Soak:
    def __init__(self, folder: Path, seed: int, prunes_nightly: bool = True) -> None:
        self._prunes_nightly = prunes_nightly
        self.project = TaxiProject(folder, seed)
        self.stored = StoreFiles(folder / "store" / self.project.spec["name"], folder / "serving")
        self.damage = Damage(seed)
        self.checker = Checker(self.project, self.stored, self.damage)
        self.runner = Runner(
            JobProcess(self.project.spec_path, str(folder / "store"), seed), self.stored, self.checker, seed
        )
        self.event_counts = self.runner.event_counts
        self.costs: list[Cost] = []
        self._rng = random.Random(seed)
        self._artifact_damage, self._release_damage = cycle(_ARTIFACT_DAMAGE), cycle(_RELEASE_DAMAGE)
        self._ways_out = cycle(_WAYS_OUT)
        self._moments_of_ingest = cycle(("partition", "survey"))
        self._before_the_run: dict[Event, Callable[[], None]] = {
            Event.FEED_DOWN: self.project.withhold_today,
            Event.MISSING_DAY: self.project.withhold_today,
            Event.RUINED_FILE: self.project.ruin_today,
            Event.CUT_FILE: self.project.cut_today,
            Event.RENAME: partial(self.project.rename_class, for_good=False),
            Event.RENAME_FOR_GOOD: partial(self.project.rename_class, for_good=True),
            Event.SWAP: self.project.swap_labels,
            Event.DAMAGED_RECORDS: self._damage_records,
            Event.DAMAGED_RUN_RECORD: self._damage_run_record,
        }
        self.store_megabytes: list[float] = []
        """The size of the store at the end of each night."""
        self._around_the_run: dict[Event, Callable[[RunJob], str | None]] = {
            Event.RACE: self._race,
            Event.CUT_WHILE_READ: self._cut_while_read,
            Event.REWRITTEN_WHILE_READ: self._rewrite_while_read,
            Event.REWRITTEN_BEFORE_PUSH: self._rewrite_before_push,
            Event.SPEC_EDITED: self._edit_spec_before_push,
            Event.DAMAGED_ARTIFACT: self._damage_artifact,
            Event.DAMAGED_RELEASE: self._damage_release,
        }

    def play(self, night: Night) -> Cost:
        self.runner.begin(night)
        events_before = self.event_counts.total()
        self._deliver_files(night)
        for event in night.events & self._before_the_run.keys():
            self.event_counts[event] += 1
            self._before_the_run[event]()
        overrides: dict[str, Any] = {}
        for event in night.events & _OVERRIDES.keys():
            self.event_counts[event] += 1
            overrides |= _OVERRIDES[event]
        today = self.project.today
        job = RunJob(f"scheduled__{today + timedelta(1)}T02:00:00+00:00", today, overrides)

        process = self.runner.process
        cpu_before, wall_before = process.cpu_seconds(), self.runner.wall_seconds
        incident = next(iter(night.events & self._around_the_run.keys()), None)
        if incident:
            self.event_counts[incident] += 1
            outcome = self._around_the_run[incident](job)
        else:
            outcome = self.runner.run(job)
        cost = Cost(
            night=night.number,
            outcome=outcome,
            uneventful=self.event_counts.total() == events_before + 1,  # The one is the run's outcome.
            cpu_seconds=process.cpu_seconds() - cpu_before,
            wall_seconds=self.runner.wall_seconds - wall_before,
            process_number=process.starts,
            worker_megabytes=process.worker_megabytes(),
        )
        self.costs.append(cost)

        needed_help = outcome in ("stopped", "failed") and self._follow_advice(job)
        # After an incident, the run's inputs may have changed, so it could rightly do more than repeat itself.
        can_repeat = not (incident or needed_help) and outcome not in (None, "failed")
        if Event.REPEAT in night.events and can_repeat:
            self._repeat(job)
        if Event.BACKFILL in night.events:
            self._backfill(night)
        if Event.ROLLBACK in night.events and (targets := self._rollback_targets()):
            self.runner.roll_back(self._rng.choice(targets))
            if can_repeat:  # Clearing tonight's run must not undo the rollback.
                self.runner.run(job, may_kill=False)
        if Event.PRUNE in night.events:
            self.runner.prune()
        if self._prunes_nightly:
            self.runner.prune(nightly=True)
        self.store_megabytes.append(self.stored.size() / 1e6)
        return cost

    def _deliver_files(self, night: Night) -> None:
        project = self.project
        if project.awaits_repair:
            project.repair()
            self.event_counts["faulty delivery repaired"] += 1
        late_files_come = night.restarts or self._rng.random() < _CHANCE_OF_LATE_FILES
        if late_files_come and Event.FEED_DOWN not in night.events:
            self.event_counts.update(["late file"] * project.deliver_withheld())
        if Event.CORRECTION in night.events and (window := project.window(project.today)):
            day = self._rng.choice(list(window))
            project.deliver(day, project.corrected(day))
            self.event_counts[Event.CORRECTION] += 1
        if Event.DRIFT in night.events:
            project.drift()
            self.event_counts[Event.DRIFT] += 1
        project.next_day()

    def _damage_records(self) -> None:
        """Damage the records of the day that was ingested last, which tonight's run finds in the cache."""
        commits = self.stored.root.glob("artifacts/partition/*/commit-*.json")
        newest = max(commits, key=lambda commit: commit.stat().st_mtime_ns)
        self.damage.flip_a_bit(list((self.stored.root / read(newest)["key"]).rglob("*.tfrecord")))

    def _damage_run_record(self) -> None:
        """These files have no checksum. So flip the top bit, which makes the text invalid and can be noticed."""
        root = self.stored.root
        self.damage.flip_a_bit([*root.glob("runs/*/run.json"), *root.glob("nights/*.json")], bit=7)

    def _race(self, job: RunJob) -> str | None:
        """While the run waits for its push, another of the same date overtakes it, and the store is pruned."""
        self._pause_after(job, "export")
        self.runner.run(RunJob(f"manual__{job.data_date}", job.data_date, {"train.seed": 1}))
        self.runner.prune()
        return self._resume_after(job, "export")

    def _cut_while_read(self, job: RunJob) -> str | None:
        day = job.data_date
        self._run_while_overwriting(job, text_of(self.project.cut_short(day)))
        self.project.deliver(day, self.project.files[day])
        return self.runner.run(job)

    def _rewrite_while_read(self, job: RunJob) -> str | None:
        rides = self.project.corrected(job.data_date)
        self._run_while_overwriting(job, text_of(rides))
        self.project.deliver(job.data_date, rides)
        return self.runner.run(job)

    def _run_while_overwriting(self, job: RunJob, text: str) -> None:
        rewrite = Rewrite(self.project.folder / file_of(job.data_date), text, next(self._moments_of_ingest))
        self.runner.run(replace(job, rewrite=rewrite), may_kill=False)

    def _rewrite_before_push(self, job: RunJob) -> str | None:
        self._pause_after(job, "ingest")
        self.project.deliver(job.data_date, self.project.corrected(job.data_date))
        return self._resume_after(job, "ingest")

    def _edit_spec_before_push(self, job: RunJob) -> str | None:
        self._pause_after(job, "export")
        self.project.edit_spec()
        return self._resume_after(job, "export")

    def _damage_artifact(self, job: RunJob) -> str | None:
        """After the damage, the run either goes on from where it was, or starts again and finds its cache."""
        stage, pattern = next(self._artifact_damage)
        self._pause_after(job, stage)
        if folder := self.stored.passed_artifact(job.run_id, stage):
            self.damage.flip_a_bit(list(folder.glob(pattern)))
        return self._resume_after(job, stage) if self._rng.random() < 0.5 else self.runner.run(job)

    def _damage_release(self, job: RunJob) -> str | None:
        current = self.stored.folder_of(max(self.stored.standing()))
        self.damage.flip_a_bit(list(current.glob(next(self._release_damage))))
        return self.runner.run(job, may_kill=False)

    def _pause_after(self, job: RunJob, stage: str) -> None:
        self.runner.attempt(job.until(stage), may_kill=False)

    def _resume_after(self, job: RunJob, stage: str) -> str | None:
        passed = self.stored.passed_artifact(job.run_id, stage)
        return self.runner.run(job.starting_at(STAGES[STAGES.index(stage) + 1] if passed else "report"))

    def _follow_advice(self, job: RunJob) -> bool:
        """Follow the message's advice where the next delivery will not help. Return whether anything was done."""
        kinds = {obstacle.kind for obstacle in self.checker.obstacles(job)}
        # The owner starts this run by hand, so it has none of tonight's overrides.
        forced = RunJob(f"forced__{job.data_date}", job.data_date, forced_by="the owner")
        if self.project.awaits_repair or not kinds & {DAMAGED, RENAMED}:
            return False
        if DAMAGED not in kinds:
            self.event_counts["rename accepted with force"] += 1
            self.runner.run(forced, may_kill=False)
            return True

        way_out = next(self._ways_out)
        if way_out == "passed with force":
            self.runner.run(forced, may_kill=False)
        elif way_out == "rolled back" and (targets := self._rollback_targets()):
            self.runner.roll_back(targets[-1])
            self.runner.run(job, may_kill=False)
        else:
            way_out = "restored from a backup"
            for version in self.checker.damaged_releases(job):
                self.damage.restore(self.stored.folder_of(version))
            self.runner.run(job, may_kill=False)
        self.event_counts[f"damaged release {way_out}"] += 1
        return True

    def _repeat(self, job: RunJob) -> None:
        """Repeat the run once as a cleared run, and once as a new one."""
        self.event_counts[Event.REPEAT] += 1
        for again in (job, replace(job, run_id=f"again__{job.data_date}")):
            events_before = len(self.stored.log())
            self.runner.run(again, may_kill=False)
            self.checker.after_repeat(again, events_before)

    def _backfill(self, night: Night) -> None:
        self.event_counts[Event.BACKFILL] += 1
        day = self.project.today - timedelta(self._rng.randint(1, min(40, night.number)))
        self.runner.run(RunJob(f"backfill__{day}_{night.number}", day))

    def _rollback_targets(self) -> list[int]:
        """Return the two releases before the current one, unless they are damaged."""
        earlier = list(self.stored.standing())[-3:-1]
        return [version for version in earlier if not self.damage.flipped_in(self.stored.folder_of(version))]
