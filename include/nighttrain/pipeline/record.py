"""A run's record: what was asked, and what each stage gave. All that passes between stages is in it."""

import logging
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, Literal

from pydantic import Field

from nighttrain.errors import NighttrainError
from nighttrain.lite.variants import MAIN_FILE
from nighttrain.pipeline import STAGES
from nighttrain.pipeline.provenance import Provenance
from nighttrain.releases.history import History
from nighttrain.releases.release import Release, StepRun
from nighttrain.reports.result import (
    WOULD_BE_REJECTED,
    BaselineReference,
    Outcome,
    ReleaseReference,
    Result,
    RowCounts,
    Scores,
    StageResult,
)
from nighttrain.store import Document, Record, Store
from nighttrain.store.documents import Damaged
from nighttrain.store.run_keys import RECORD, RUNS, run_key
from nighttrain.vertex.jobs import Job

log = logging.getLogger(__name__)

WORK = STAGES[:-1]


class Step(Record):
    status: Literal["running", "waiting", "done"] = "done"
    """A step that waits for its job is to be executed again when that has ended."""
    outcome: Outcome | None = None
    """Set by the step that ends the run."""
    key: str | None = None
    """Of its artifact or its release."""
    seconds: float = 0
    cached: bool = False
    reasons: list[str] = []
    warnings: list[str] = []
    provenance: Provenance | None = None
    rows: RowCounts | None = None
    newest_row: date | None = None
    metric: str | None = None
    scores: Scores = Scores()
    release: ReleaseReference | None = None
    job: Job | None = None
    waiting_since: datetime | None = None
    tensorboard: str | None = None
    libraries: dict[str, str] = {}
    own: StepRun | None = None
    digest: str | None = None
    """Of the model and the files that push was given, to which an approval must belong."""


class Approval(Record):
    digest: str
    granted: bool
    by: str | None
    """None if nobody answered in time."""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class RunRecord(Document):
    pipeline: str
    run_id: str
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    data_date: date | None = None
    overrides: dict[str, Any] = {}
    forced_by: str | None = None
    until: str | None = None
    baseline: BaselineReference | None = None
    set_aside: list[int] = []
    """The damaged releases that a forced run goes on without."""
    order: list[str] = list(WORK)
    """As the spec had it when a stage last began, without the report."""
    steps: dict[str, Step] = {}
    approval: Approval | None = None
    reported: bool = False

    @property
    def key(self) -> str:
        return run_key(self.run_id)

    @property
    def decision(self) -> tuple[Outcome, list[str]] | None:
        return next(((step.outcome, step.reasons) for step in reversed(self.steps.values()) if step.outcome), None)

    @property
    def outcome(self) -> Outcome:
        return self._ending()[0]

    def with_step(self, stage: str, step: Step) -> "RunRecord":
        """A stage that runs again makes void what came after it."""
        earlier = {name: self.steps[name] for name in self.order[: self.order.index(stage)] if name in self.steps}
        return self.model_copy(update={"steps": earlier | {stage: step}, "reported": False})

    def result(self, store: Store) -> Result:
        steps = list(self.steps.values())
        outcome, reasons = self._ending()
        release = next((step.release for step in steps if step.release), None)
        if outcome == "failed" and "push" in self.steps and not release and (release := self._unrecorded(store)):
            reasons = [*reasons, f"Release {release.version} was made, and stands. To finish, run the push again."]
        scores = {name: value for step in steps for name, value in step.scores if value}
        warnings = [
            f"Release {version} is damaged, so this forced run was not compared with it. Check that any new release "
            "has the inputs and the classes that the app expects."
            for version in self.set_aside
        ]
        warnings += [warning for step in steps for warning in step.warnings]
        return Result(
            pipeline=self.pipeline,
            run_id=self.run_id,
            data_date=self.data_date,
            newest_row=next((step.newest_row for step in steps if step.newest_row), None),
            outcome=outcome,
            reasons=reasons,
            warnings=list(dict.fromkeys(warnings)),
            forced_by=self.forced_by,
            rows=next((step.rows for step in steps if step.rows), RowCounts()),
            baseline=self.baseline,
            metrics=Scores(**scores),
            release=release,
            stages={
                name: StageResult(
                    path=step.key and store.uri(step.key), seconds=round(step.seconds, 3), cached=step.cached
                )
                for name, step in self.steps.items()
            },
        )

    def _unrecorded(self, store: Store) -> ReleaseReference | None:
        """A push can be ended between making its release and saying so."""
        with suppress(OSError, NighttrainError):  # The store itself may be why it failed.
            for release in reversed(History.read(store).standing):
                if release.entry.run_id == self.run_id:
                    return reference(release)
        return None

    def _ending(self) -> tuple[Outcome, list[str]]:
        passed = [reason for step in self.steps.values() if not step.outcome for reason in step.reasons]
        outcome, reasons = self.decision or (None, [])
        if outcome in ("failed", "stopped"):
            return outcome, reasons
        last = next(reversed(self.steps), None)
        if last and self.steps[last].status == "running":
            return "failed", [
                f"The {last} stage ended without a word: its process was killed, or its machine went down."
            ]
        if last and (job := self.steps[last].job) and self.steps[last].status == "waiting":
            return "failed", [f"The {last} stage was ended while it waited for the Vertex AI job {job.link}"]
        if self.until not in (None, "push"):
            return "partial", [WOULD_BE_REJECTED, *reasons] if outcome == "rejected" else reasons or passed
        if outcome:
            return outcome, [*reasons, *(passed if outcome in ("pushed", "superseded", "pending") else [])]
        missing = next(stage for stage in self.order if stage not in self.steps)
        return "failed", [f"The {missing} stage did not run. The log of the run, or of the task before it, says why."]


def reference(release: Release) -> ReleaseReference:
    return ReleaseReference(version=release.version, path=release.uri(), tflite=release.uri(MAIN_FILE))


def readable_record(store: Store, key: str) -> RunRecord | None:
    """The record of another run. One that is damaged is passed over, so that it cannot stop every later night."""
    try:
        return RunRecord.find(store, f"{key}/{RECORD}")
    except Damaged as error:
        log.warning("%s Until then, that run is left out. To drop it for good, delete its folder.", error)
        return None


def all_records(store: Store) -> list[RunRecord]:
    """Oldest first."""
    records = (readable_record(store, f"{RUNS}/{name}") for name in store.children(RUNS) if name[0] != ".")
    return sorted(filter(None, records), key=lambda record: record.started)
