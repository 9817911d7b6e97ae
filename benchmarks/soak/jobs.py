"""What the child process does. Each job makes the calls that Airflow's operators or the command would make."""

import logging
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from nighttrain.commands.prune import prune
from nighttrain.errors import DataError
from nighttrain.pipeline.run import Run
from nighttrain.releases.history import roll_back
from nighttrain.releases.publishing import publish
from nighttrain.spec import load_spec
from nighttrain.stages.registry import standard_stage_names
from nighttrain.store import Store, open_store

Announce = Callable[[str], None]


@dataclass(frozen=True)
class Tasks:
    """Some stages of a run. As in Airflow, only ingest begins it anew: any other finds its record in the store."""

    run_id: str
    data_date: date
    overrides: dict[str, Any] = field(default_factory=dict)
    phases: tuple[str, ...] = standard_stage_names()

    def carry_out(self, spec_path: Path, store: Store, announce: Announce) -> None:
        spec, run = load_spec(spec_path, self.overrides), Run.find(store, self.run_id)
        if run is None or "ingest" in self.phases:
            run = Run.start(spec.name, store, self.data_date, run_id=self.run_id, overrides=self.overrides)
        try:
            with suppress(DataError):  # It is on the run's record, as `stopped`.
                for stage in (stage for stage in self.phases if stage != "report"):
                    announce(stage)
                    if run.execute(spec, stage).result.outcome:
                        break
        finally:
            if "report" in self.phases:
                announce("report")
                run.report()


@dataclass(frozen=True)
class Rollback:
    to: int
    phases = ("rollback",)

    def carry_out(self, spec_path: Path, store: Store, announce: Announce) -> None:
        spec = load_spec(spec_path)
        announce("rollback")
        roll_back(store, self.to, "soak")
        publish(spec, store)


@dataclass(frozen=True)
class Prune:
    keep: int
    live_for: timedelta
    """The real time that the last 14 simulated days took."""
    phases = ("prune",)

    def carry_out(self, spec_path: Path, store: Store, announce: Announce) -> None:
        announce("prune")
        prune(store, self.keep, dry_run=False, user="soak", live_for=self.live_for)


Job = Tasks | Rollback | Prune


@dataclass(frozen=True)
class Done:
    crash: str | None = None


def serve(connection: Connection, spec_path: Path, location: str) -> None:
    """Answer each job with the name of each phase as it begins, and then with `Done`."""
    logging.getLogger("nighttrain").setLevel(logging.ERROR)
    store = open_store(location, spec_path.stem)
    with suppress(EOFError):
        while job := connection.recv():
            try:
                job.carry_out(spec_path, store, connection.send)
            except Exception:
                connection.send(Done(traceback.format_exc()))
            else:
                connection.send(Done())
