"""Running a pipeline: all at once, or one stage in each process."""

import logging
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import takewhile
from typing import Any, Self

from nighttrain.errors import DataError, FinalError, NighttrainError, SpecError, counted, listing, quote
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.lite.variants import Exported
from nighttrain.pipeline import stages_to_run, warm_up
from nighttrain.pipeline.context import Context
from nighttrain.pipeline.full_disk import explain_full_disk
from nighttrain.pipeline.nights import add_night, nights
from nighttrain.pipeline.record import Approval, RunRecord, Step, reference
from nighttrain.pipeline.repair import stages_to_repeat
from nighttrain.pipeline.steps import execute_step
from nighttrain.releases.event_log import copy_events
from nighttrain.releases.history import History
from nighttrain.reports.pages import Summaries
from nighttrain.reports.result import BaselineReference, Outcome, Result, StageResult
from nighttrain.spec import Spec
from nighttrain.spec.load import changed
from nighttrain.stages.push import Unpublished
from nighttrain.stages.report import REPORT, report
from nighttrain.stages.tune import TRIALS, run_trial
from nighttrain.store import Document, Store
from nighttrain.store.artifacts import DamagedArtifact, find_summary
from nighttrain.store.documents import Damaged
from nighttrain.store.run_keys import RECORD, run_key
from nighttrain.tasks.signature import ModelSummary
from nighttrain.training.tuning import RESULT, Tuning
from nighttrain.validation.findings import Findings
from nighttrain.vertex import jobs

log = logging.getLogger(__name__)

_SUMMARIES: dict[str, type[Document]] = {
    "ingest": ExamplesSummary,
    "validate": Findings,
    "train": ModelSummary,
    "evaluate": Evaluation,
    "export": Exported,
}
_REJECTIONS_WORTH_A_WORD = 3
_MOST_REPAIRS = 5


class Run:
    """One run. Its state is its record in the store, so any process can take it up."""

    def __init__(self, store: Store, record: RunRecord) -> None:
        self.store, self.record = store, record

    @classmethod
    def start(
        cls,
        pipeline: str,
        store: Store,
        data_date: date | None,
        *,
        run_id: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        forced_by: str | None = None,
        until: str | None = None,
    ) -> Self:
        """Begin a run, or begin one of that id anew. Its baseline is settled here."""
        baseline, set_aside = None, list[int]()
        if data_date:
            history = History.read(store)
            copy_events(store, history.log.items)
            if forced_by:
                baseline, set_aside = history.baseline_despite_damage(data_date)
            else:
                baseline = history.baseline(data_date)
        record = RunRecord(
            pipeline=pipeline,
            run_id=run_id or f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}",
            data_date=data_date,
            overrides=dict(overrides or {}),
            forced_by=forced_by,
            until=None if until == "report" else until,
            baseline=BaselineReference(version=baseline.version, data_date=baseline.entry.data_date)
            if baseline
            else None,
            set_aside=set_aside,
        )
        if data_date:
            log.info("%s, data date %s. The store is %s.", pipeline, data_date, store.uri())
            if baseline:
                log.info("The baseline is release %d, of the data date %s.", baseline.version, baseline.entry.data_date)
            else:
                log.info("The store has no release for this date, so the baseline is a trivial model.")
        run = cls(store, record)
        run._save(record)
        return run

    @classmethod
    def find(cls, store: Store, run_id: str) -> Self | None:
        record = RunRecord.find(store, f"{run_key(run_id)}/{RECORD}")
        return cls(store, record) if record else None

    def execute_all(self, spec: Spec, first: str = "ingest") -> None:
        """Up to a stage that says no, or the one asked for. The report is a call of its own."""
        stages = stages_to_run(spec, first, self.record.until)
        for done, stage in enumerate(stages):
            if not self._seems_a_repeat():
                warm_up(spec, stages[done:])
            if self.complete(spec, stage).outcome not in (None, "pushed"):
                return

    def complete(self, spec: Spec, stage: str, poll_seconds: float = jobs.POLL_SECONDS) -> Step:
        """Execute a stage, and sleep while it waits."""
        while (step := self.execute(spec, stage)).status == "waiting" and step.job:
            try:
                jobs.Watch(self.store, step.job, poll_seconds).wait()
            except BaseException as error:
                self.fail(stage, error)
                raise
        return step

    def execute(self, spec: Spec, stage: str) -> Step:
        """Run one stage and record it. A no is returned; an error, or a check that stops the run, is raised.

        If the stage finds an artifact damaged, that is built again, and all the stages since check the new one.
        """
        for _ in range(_MOST_REPAIRS):
            try:
                return self._execute_once(spec, stage)
            except DamagedArtifact as error:
                damage = error
            if self._is_after_push(stage):  # Building anew could give another model than the one that was released.
                break
            log.warning("%s It is built again.", damage)
            for earlier in stages_to_repeat(self.store, self.record, stage, damage):
                step = self._repeat(spec, earlier, damage)
                if step.outcome:
                    return step
        failure = FinalError(
            f"{damage} This run cannot build it again. Start a new run, which does. If this happens again, check the "
            "disk or the bucket."
        )
        self.fail(stage, failure)
        raise failure

    def _repeat(self, spec: Spec, stage: str, damage: DamagedArtifact) -> Step:
        try:
            return self.complete(spec, stage)
        except (SpecError, DataError) as error:  # This machine may lack the data, or TensorFlow.
            failure = type(error)(
                f"{damage} The {stage} stage could not build it again here: {error}\n"
                f"Start a new run or, in Airflow, clear {stage}."
            )
            self.fail(stage, failure)
            raise failure from None

    def _execute_once(self, spec: Spec, stage: str) -> Step:
        before = self.record.steps.get(stage, Step())
        awaited = before.job if before.status == "waiting" else None
        if stage not in (order := stages_to_run(spec)):
            raise SpecError(f"{spec.file.name} has no stage or step {quote(stage)}. It has {listing(order, 50)}.")
        record = self.record.model_copy(update={"order": order}).with_step(
            stage, Step(status="running", job=before.job)
        )
        for earlier in order[: order.index(stage)]:
            step = record.steps.get(earlier)
            if step is None or step.status != "done" or step.outcome not in (None, "pushed"):
                raise SpecError(f"{stage} comes after {earlier}, which has not passed in this run. Run that first.")
        self._save(record)
        started = (before.waiting_since if awaited else None) or datetime.now(UTC)
        try:
            step = execute_step(stage, self._context(spec, awaited))
        except BaseException as error:
            self.fail(stage, error, (datetime.now(UTC) - started).total_seconds())
            raise
        if step.status == "waiting":
            self._save(record.with_step(stage, step := step.model_copy(update={"waiting_since": started})))
            return step
        step = step.model_copy(update={"seconds": (datetime.now(UTC) - started).total_seconds()})
        if step.outcome == "rejected":
            step = step.model_copy(update={"reasons": [*step.reasons, *self._staleness()]})
        self._save(record.with_step(stage, step))
        for warning in step.warnings:
            log.warning("%s", warning)
        log.info("%s", _done(stage, step))
        if step.outcome == "stopped":
            raise DataError("\n".join(step.reasons))
        return step

    def trial(self, spec: Spec, number: int, awaited: jobs.Job | None) -> jobs.Job | None:
        """One trial ahead of the tune stage, for a front that runs several at once. Only a failure is recorded."""
        self.record = self.record.model_copy(update={"order": stages_to_run(spec)})
        run = self._context(spec)
        try:
            return run_trial(spec, run.examples, run.data_date, run.baseline, self.record.key, awaited, number)
        except BaseException as error:
            self.fail("tune", error)
            raise

    def fail(self, stage: str, error: BaseException, seconds: float = 0) -> None:
        released = self._is_after_push(stage)
        outcome: Outcome = "stopped" if isinstance(error, DataError | SpecError) and not released else "failed"
        job = self.record.steps.get(stage, Step()).job
        release = reference(error.release) if isinstance(error, Unpublished) else None
        reason = explain_full_disk(error, self.store.uri()) or explain(error, stage)
        step = Step(outcome=outcome, reasons=[reason], seconds=seconds, job=job, release=release)
        # Where the store is full or away, the error that matters is the first.
        with suppress(OSError, NighttrainError):
            self._save(self.record.with_step(stage, step))

    def answer(self, digest: str, granted: bool, by: str | None) -> None:
        """Record a person's word on the model that they were shown. It takes effect when push is executed again."""
        self._save(self.record.model_copy(update={"approval": Approval(digest=digest, granted=granted, by=by)}))

    def forget_answer(self) -> None:
        self._save(self.record.model_copy(update={"approval": None}))

    def release_machines(self) -> None:
        """When the run ends: cancel any job of its for which nobody will wait any more."""
        key = self.record.key
        for asker in (key, *(f"{key}/{TRIALS}/{number}" for number in self.store.children(f"{key}/{TRIALS}"))):
            jobs.abandon(self.store, asker)

    def report(self) -> Result:
        started, key = time.monotonic(), self.record.key
        self._save(self.record.model_copy(update={"reported": True}))
        summaries: dict[str, Any] = {
            stage: find_summary(self.store, step.key, _SUMMARIES[stage])
            for stage, step in self.record.steps.items()
            if step.key and stage in _SUMMARIES
        }
        steps = self.record.steps
        summaries["steps"] = [step.own for step in steps.values() if step.own]
        if tuned := steps.get("tune", Step()).key:
            with suppress(Damaged):
                summaries["tune"] = Tuning.find(self.store, f"{tuned}/{RESULT}")
        result = self.record.result(self.store)
        own = StageResult(path=self.store.uri(key), seconds=round(time.monotonic() - started, 3), cached=False)
        result = result.model_copy(
            update={"report": self.store.uri(f"{key}/{REPORT}"), "stages": result.stages | {"report": own}}
        )
        report(self.store, key, result, Summaries(**summaries), add_night(self.store, self.record))
        return result

    def _context(self, spec: Spec, awaited: jobs.Job | None = None) -> Context:
        baseline = self.record.baseline
        if spec.train.warm_start and baseline and baseline.version in self.record.set_aside:
            spec = changed(spec, {"train.warm_start": False})
        return Context(spec, self.store, self.record, awaited)

    def _is_after_push(self, stage: str) -> bool:
        return self.record.order.index(stage) > self.record.order.index("push")

    def _seems_a_repeat(self) -> bool:
        """Its date has been released, and nothing shows that the data has changed. It may then need no worker."""
        baseline, ingest = self.record.baseline, self.record.steps.get("ingest")
        return bool(baseline and baseline.data_date == self.record.data_date and (ingest is None or ingest.cached))

    def _save(self, record: RunRecord) -> None:
        self.record = record
        self.store.replace(f"{record.key}/{RECORD}", record.to_bytes())

    def _staleness(self) -> list[str]:
        current, day = History.read(self.store).current, self.record.data_date
        others = [night for night in reversed(nights(self.store)) if night.run_id != self.record.run_id]
        since = takewhile(lambda night: night.outcome != "pushed", others)
        in_a_row = 1 + sum(night.outcome == "rejected" for night in since)
        if not (current and day) or in_a_row < _REJECTIONS_WORTH_A_WORD or day < current.entry.data_date:
            return []
        age = counted((day - current.data_ends).days, "day")
        return [
            f"This is rejection {in_a_row} in a row. The data of release {current.version}, still in force, "
            f"is {age} old."
        ]


def explain(error: BaseException, stage: str) -> str:
    if isinstance(error, NighttrainError):
        return str(error)
    if not isinstance(error, Exception):
        timed_out = "Timeout" in type(error).__name__
        return f"The {stage} stage {'ran out of its time, airflow.timeout_hours' if timed_out else 'was interrupted'}."
    return f"The {stage} stage raised {type(error).__name__}: {error}"


def _done(stage: str, step: Step) -> str:
    line = f"{stage}: {'reused' if step.cached else 'done'} in {step.seconds:.1f} s"
    if rows := step.rows:
        line += f" ({rows.train:,} training, {rows.validation:,} validation and {rows.test:,} test rows"
        line += f"; {rows.skipped:,} skipped)"
    return line
