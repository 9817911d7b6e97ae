"""What was asked of a run. It is settled when the run starts, except for the answer to an approval request."""

from datetime import UTC, date, datetime
from typing import Any

from pydantic import Field

from nighttrain.reports.result import BaselineReference
from nighttrain.store import Document, Record
from nighttrain.store.run_keys import EXPERIMENTS, RUNS, run_key


class Approval(Record):
    digest: str
    """The digest of the model and the files that the person was shown."""
    granted: bool
    by: str | None
    """The name of the person who answered. It is None if nobody answered in time."""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class RunInfo(Document):
    pipeline: str
    run_id: str
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: str | None = None
    """How the run was started: Airflow's type of run, such as "scheduled", or else "local" or "Kubeflow"."""
    data_date: date | None = None
    """It is None only if the run was stopped before its date could be settled."""
    overrides: dict[str, Any] = {}
    forced_by: str | None = None
    until: str | None = None
    experiment: str | None = None
    """The name of the experiment, if the run is one. An experiment gets a verdict, and never makes a release."""
    baseline: BaselineReference | None = None
    baseline_contract: int | None = None
    set_aside: list[int] = []
    """The damaged releases that a forced run goes on without."""
    approval: Approval | None = None

    @property
    def key(self) -> str:
        """The run's folder in the store."""
        return run_key(self.run_id, EXPERIMENTS if self.experiment else RUNS)
