"""These jobs run in the child process. Each makes the calls that Airflow's operators or the command would make."""

import logging
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from nighttrain import NighttrainError
from nighttrain.pipeline.prune import prune, prune_pipeline
from nighttrain.pipeline.run import Run
from nighttrain.releases.history import roll_back
from nighttrain.releases.publishing import publish
from nighttrain.spec import load_spec
from nighttrain.stages.registry import standard_stage_names
from nighttrain.store import Store, open_store

STAGES = tuple(standard_stage_names())

Announce = Callable[[str], None]


@dataclass(frozen=True)
class Rewrite:
    """This stands for an upstream job that overwrites a source file after ingest has taken its checksum."""

    path: Path
    text: str
    during: str
    """The file changes when ingest is about to build an artifact of this kind: "survey" or "partition"."""

    def install(self) -> None:
        """Overwrite the file from a Python hook on new folders. A second process would often miss the moment."""
        done = False

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            nonlocal done
            if event == "os.mkdir" and not done and f"artifacts/{self.during}/" in str(arguments[0]):
                done = True
                self.path.write_text(self.text)

        sys.addaudithook(on_event)


@dataclass(frozen=True)
class RunJob:
    """This job executes some stages of a run. As in Airflow, ingest starts the run and later stages look it up."""

    run_id: str
    data_date: date
    overrides: dict[str, Any] = field(default_factory=dict)
    phases: tuple[str, ...] = STAGES
    forced_by: str | None = None
    rewrite: Rewrite | None = None

    def until(self, stage: str) -> Self:
        return replace(self, phases=STAGES[: STAGES.index(stage) + 1])

    def starting_at(self, stage: str) -> Self:
        return replace(self, phases=STAGES[STAGES.index(stage) :])

    def execute(self, spec_path: Path, store: Store, announce: Announce) -> None:
        spec = load_spec(spec_path, self.overrides)
        run = Run.find(store, self.run_id)
        if run is None or "ingest" in self.phases:
            run = Run.start(
                spec.name, store, self.data_date, run_id=self.run_id, overrides=self.overrides, forced_by=self.forced_by
            )
        if self.rewrite:
            self.rewrite.install()
        try:
            # Such an error is on the run's record, where the checks decide whether it had a true cause.
            with suppress(NighttrainError):
                for stage in (stage for stage in self.phases if stage != "report"):
                    announce(stage)
                    if run.execute(spec, stage).result.outcome:
                        break
        finally:
            if "report" in self.phases:
                announce("report")
                run.report()


@dataclass(frozen=True)
class RollbackJob:
    to: int
    phases = ("rollback",)

    def execute(self, spec_path: Path, store: Store, announce: Announce) -> None:
        spec = load_spec(spec_path)
        announce("rollback")
        roll_back(store, self.to, "soak")
        publish(spec, store)


@dataclass(frozen=True)
class PruneJob:
    keep: int
    live_for: timedelta
    """This is the real time that the last 14 simulated days took."""
    as_the_spec_says: bool = False
    """This is the pruning that ends each run of a spec with `prune: true`, which cannot know of simulated days."""
    phases = ("prune",)

    def execute(self, spec_path: Path, store: Store, announce: Announce) -> None:
        announce("prune")
        if self.as_the_spec_says:
            prune_pipeline(load_spec(spec_path, {"prune": True}), store, self.keep, False, "soak", self.live_for)
        else:
            prune(store, self.keep, dry_run=False, user="soak", live_for=self.live_for)


Job = RunJob | RollbackJob | PruneJob


@dataclass(frozen=True)
class JobEnded:
    crash: str | None = None


def serve(connection: Connection, spec_path: Path, location: str) -> None:
    """Answer each job with the name of each phase as it begins, and then with `JobEnded`."""
    logging.getLogger("nighttrain").setLevel(logging.ERROR)
    store = open_store(location, spec_path.stem)
    with suppress(EOFError):
        while job := connection.recv():
            try:
                job.execute(spec_path, store, connection.send)
            except Exception:
                connection.send(JobEnded(traceback.format_exc()))
            else:
                connection.send(JobEnded())
