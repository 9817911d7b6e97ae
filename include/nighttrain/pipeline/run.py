"""Running a pipeline, either all at once or one stage in each process."""

import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, Self

from nighttrain.errors import DataError, FinalError, NighttrainError, SpecError, StageError, listing, quote
from nighttrain.pipeline import user_name, warm_up
from nighttrain.pipeline.advice import advice
from nighttrain.pipeline.failures import explain, explain_full_disk
from nighttrain.pipeline.nights import add_night, repeated_rejections
from nighttrain.pipeline.outcome import outcome_of, result_of
from nighttrain.pipeline.prune import prune_pipeline
from nighttrain.pipeline.record import RunRecord
from nighttrain.pipeline.repair import refuse_if_pruned, stages_to_repeat
from nighttrain.pipeline.status import refresh_status
from nighttrain.releases.event_log import copy_events
from nighttrain.releases.history import History
from nighttrain.reports.result import BaselineReference, Outcome, Result, StageReference
from nighttrain.spec import Spec
from nighttrain.spec.load import changed
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.provenance import Provenance
from nighttrain.stages.base.result import StageRecord, StageResult, WaitForJob, release_reference
from nighttrain.stages.base.run_info import Approval
from nighttrain.stages.base.stage import Stage
from nighttrain.stages.push import PublishingError
from nighttrain.stages.registry import REPORT_STAGE, stages_of
from nighttrain.stages.report import report
from nighttrain.stages.tune import run_trial
from nighttrain.store import Store
from nighttrain.store.artifacts import DamagedArtifact
from nighttrain.store.documents import Damaged
from nighttrain.store.run_keys import EXPERIMENTS, REPORT, RUNS, check_experiment_name, run_key
from nighttrain.vertex import jobs

log = logging.getLogger(__name__)

_MOST_REPAIRS = 5


class Run:
    """One run. All its state is in its record in the store, so any process can continue it."""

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
        kind: str = "local",
        overrides: Mapping[str, Any] | None = None,
        forced_by: str | None = None,
        until: str | None = None,
        experiment: str | None = None,
    ) -> Self:
        """Start a run and choose its baseline. If a run has this id already, it starts again from the beginning."""
        if experiment is not None:
            check_experiment_name(experiment)
        record = RunRecord(
            pipeline=pipeline,
            run_id=run_id or f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}",
            kind=kind,
            data_date=data_date,
            overrides=dict(overrides or {}),
            forced_by=forced_by,
            until=None if until == REPORT_STAGE else until,
            experiment=experiment,
        )
        if data_date:
            record = _with_baseline(record, store, data_date)
        record.save(store)
        return cls(store, record)

    @classmethod
    def find(cls, store: Store, run_id: str) -> Self | None:
        """Return the run or the experiment with this id. If Airflow has reused the id, the later one counts."""
        records = [RunRecord.load(store, run_key(run_id, folder)) for folder in (RUNS, EXPERIMENTS)]
        record = max(filter(None, records), key=lambda record: record.started, default=None)
        return cls(store, record) if record else None

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.record)

    def leaves_out(self, spec: Spec, name: str) -> bool:
        """Tell whether the pipeline has a stage of that name, and this run goes without it."""
        return name in {stage.name for stage in stages_of(spec)} - {stage.name for stage in self._stages(spec)}

    def result(self) -> Result:
        return result_of(self.record, self.store)

    def execute_all(self, spec: Spec, first: str = "ingest") -> None:
        """Run the stages one after another, until one ends the run or `until` is reached. The report is not made.

        If a side stage fails, the others still run, and a `StageError` is raised at the end.
        """
        names = [stage.name for stage in self._stages(spec)]
        end = names.index(self.record.until) if self.record.until else len(names)
        stages = self._stages(spec)[names.index(first) : end + 1]
        side_errors: dict[str, Exception] = {}
        error, has_ended = None, False
        for position, stage in enumerate(stages):
            if has_ended and not stage.last:
                continue
            if not self._seems_a_repeat():
                warm_up(spec, stages[position:])
            try:
                has_ended = not self.complete(spec, stage.name).passed or has_ended
            except Exception as failure:
                if stage.beside:
                    side_errors[stage.name] = failure
                else:
                    error, has_ended = failure, True
        if error:
            raise error
        for name, side_error in side_errors.items() if self.outcome == "failed" else ():
            raise StageError(explain(side_error, name)) from side_error

    def complete(self, spec: Spec, name: str, poll_seconds: float = jobs.POLL_SECONDS) -> StageRecord:
        """Run one stage to its end. While it waits for a job, this process sleeps."""
        stage = self.execute(spec, name)
        while stage.status == "waiting" and stage.job:
            try:
                jobs.Poller(self.store, stage.job, poll_seconds).wait()
            except BaseException as error:
                self.fail(name, error)
                raise
            stage = self.execute(spec, name)
        return stage

    def execute(self, spec: Spec, name: str) -> StageRecord:
        """Run one stage and record it. A rejection is returned. An error, or a check that stops the run, is raised.

        If the stage finds a damaged artifact, the stage that made it is repeated, and so are those in between.
        """
        if name in self.record.order:
            refuse_if_pruned(self.store, self.record, name)
        for _ in range(_MOST_REPAIRS):
            try:
                return self._execute_once(spec, name)
            except DamagedArtifact as error:
                damage = error
            # After the push, a rebuilt model could differ from the released one. And a side stage must not repeat
            # stages while another process continues from them.
            if self._cannot_end_the_run(name):
                break
            log.warning("%s It is built again.", damage)
            for earlier in stages_to_repeat(self.store, self.record, name, damage):
                repeated = self._repeat(spec, earlier, damage)
                if repeated.result.outcome:
                    return repeated
        failure = FinalError(
            f"{damage} This run cannot build it again. Start a new run, which does. If this happens again, check the "
            "disk or the bucket."
        )
        self.fail(name, failure)
        raise failure

    def build_ahead(self, spec: Spec, stages: Sequence[Stage]) -> None:
        """Store the artifacts that these stages will ask for, and record only how long each took.

        Each stage still runs later, wherever it is sent. It then finds its artifact, or meets the same error itself.
        """
        ahead, built = type(self)(self.store, self.record), {}
        for stage in stages:
            if ahead.unpassed_predecessor(spec, stage.name):
                break
            started = time.monotonic()
            try:
                result = stage.function(ahead._context(spec, stage.name, None))
            except Exception as error:
                log.info("The work of %s is left to its own task, since it failed here: %s", stage.name, error)
                break
            if result.key and not result.cached:
                built[result.key] = time.monotonic() - started
                log.info("Did the work of %s ahead, in %.1f s.", stage.name, built[result.key])
            ahead.record = ahead.record.with_stage(stage.name, StageRecord(result=result))
        if built:
            self._update(built_ahead=built)

    def trial(self, spec: Spec, number: int, awaited: jobs.Job | None) -> jobs.Job | None:
        """Run one trial ahead of the tune stage, and return the job to wait for, if any.

        Airflow runs several trials at once, so only a failure is written to the record.
        """
        self._follow(spec)
        try:
            run_trial(self._context(spec, "tune", awaited), number)
        except WaitForJob as waiting:
            return waiting.job
        except BaseException as error:
            self.fail("tune", error)
            raise
        return None

    def fail(self, name: str, error: BaseException, seconds: float = 0) -> None:
        """Record that a stage ended with an error."""
        is_stop = isinstance(error, DataError | SpecError) and not self._cannot_end_the_run(name)
        result = StageResult(
            outcome="stopped" if is_stop else "failed",
            reasons=[explain_full_disk(error, self.store.uri()) or explain(error, name)],
            release=release_reference(error.release) if isinstance(error, PublishingError) else None,
        )
        job = self.record.stages.get(name, StageRecord()).job
        # If the store is full or cannot be reached, the first error is the one that matters.
        with suppress(OSError, NighttrainError):
            self._record_stage(name, StageRecord(seconds=seconds, job=job, result=result))

    def answer(self, digest: str, granted: bool, by: str | None) -> None:
        """Record a person's answer about the model that they were shown. It takes effect when push runs again."""
        self._update(approval=Approval(digest=digest, granted=granted, by=by))

    def forget_answer(self) -> None:
        self._update(approval=None)

    def mark_as_failed(self, by: str) -> None:
        """Record who ended the run by hand. That is forgotten when one of its stages runs again."""
        self._update(ended_by=by)

    def cancel_jobs(self) -> None:
        """Cancel the Vertex AI jobs of this run that are still running. Call it when the run ends."""
        for owner in self.record.job_owners(self.store):
            jobs.cancel_all(self.store, owner)

    def report(self) -> Result:
        """Write the report and return the result. This works however the other stages ended."""
        started, key = time.monotonic(), self.record.key
        self._update(reported=True)
        result = self.result()
        nights = None if self.record.experiment else add_night(self.store, self.record)
        own = StageReference(path=self.store.uri(key), seconds=round(time.monotonic() - started, 3), cached=False)
        result = result.model_copy(
            update={"report": self.store.uri(f"{key}/{REPORT}"), "stages": result.stages | {REPORT_STAGE: own}}
        )
        report(self.store, key, result, self.record.results, nights)
        with suppress(Damaged):  # A run that has failed on a damaged release log still gets its report.
            refresh_status(self.store, self.record.pipeline)
        return result

    def prune(self, spec: Spec) -> None:
        """Prune the store if the spec asks for that. Call it after the report. It cannot change the outcome."""
        if spec.prune and not self.record.experiment:
            try:
                log.info("%s", prune_pipeline(spec, self.store, spec.prune.keep, False, user_name()))
            except (OSError, NighttrainError) as error:
                log.warning("The store could not be pruned, which the next run tries again: %s", error)

    def unpassed_predecessor(self, spec: Spec, name: str) -> str | None:
        """Return the first stage that keeps this one from running, if there is one."""
        self._follow(spec)
        if name not in self.record.order:
            names = listing(self.record.order, 50)
            raise SpecError(f"{spec.file.name} has no stage or step {quote(name)}. It has {names}.")
        for earlier in self.record.predecessors(name):
            if earlier not in self.record.stages or not self.record.stages[earlier].passed:
                return earlier
        return None

    def _execute_once(self, spec: Spec, name: str) -> StageRecord:
        if earlier := self.unpassed_predecessor(spec, name):
            raise SpecError(f"{name} comes after {earlier}, which has not passed in this run. Run that first.")
        previous_try = self.record.stages.get(name, StageRecord())
        awaited = previous_try.job if previous_try.status == "waiting" else None
        started = previous_try.waiting_since or datetime.now(UTC)
        self._record_stage(name, StageRecord(status="running", job=previous_try.job))
        try:
            context = self._context(spec, name, awaited)
            provenance = Provenance.of(context.spec, context.stage)
            result = context.stage.function(context)
        except WaitForJob as waiting:
            return self._record_stage(name, StageRecord(status="waiting", job=waiting.job, waiting_since=started))
        except BaseException as error:
            self.fail(name, error, _seconds_since(started))
            raise
        assert not (context.stage.beside and result.outcome), "A side stage cannot end the run."
        seconds = _seconds_since(started)
        if result.key and result.key in self.record.built_ahead:
            log.info("An earlier task of this run did the work of %s, and has its log.", name)
            seconds += self.record.built_ahead.pop(result.key)
            result = result.model_copy(update={"cached": False})
        if result.outcome == "rejected":
            repeated = [] if self.record.experiment else repeated_rejections(self.store, self.record)
            reasons = [*result.reasons, *advice(context, result), *repeated]
            result = result.model_copy(update={"reasons": reasons})
        stage = self._record_stage(
            name, StageRecord(seconds=seconds, job=awaited, provenance=provenance, result=result)
        )
        _log_stage(name, stage)
        if result.outcome == "stopped":
            raise DataError("\n".join(result.reasons))
        return stage

    def _repeat(self, spec: Spec, name: str, damage: DamagedArtifact) -> StageRecord:
        try:
            return self.complete(spec, name)
        except (SpecError, DataError) as error:  # This machine may lack the data, or TensorFlow.
            failure = type(error)(
                f"{damage} The {name} stage could not build it again here: {error}\n"
                f"Start a new run or, in Airflow, clear {name}."
            )
            self.fail(name, failure)
            raise failure from None

    def _context(self, spec: Spec, name: str, awaited: jobs.Job | None) -> StageContext:
        record = self.record
        if spec.train.warm_start and record.baseline and record.baseline.version in record.set_aside:
            spec = changed(spec, {"train.warm_start": False})
        return StageContext(record.stage(name), spec, self.store, record, record.earlier_stages(name), awaited)

    def _cannot_end_the_run(self, name: str) -> bool:
        """Tell whether a stage comes too late to stop a release, or runs beside those that make it."""
        return name in self.record.side_stages or "push" in self.record.predecessors(name)

    def _seems_a_repeat(self) -> bool:
        """Tell whether this date has a release and the data seems unchanged. Such a run may need no worker."""
        baseline, ingest = self.record.baseline, self.record.results.get("ingest")
        return bool(baseline and baseline.data_date == self.record.data_date and (ingest is None or ingest.cached))

    def _follow(self, spec: Spec) -> None:
        """Take the list of stages from the spec, which may have been edited since the last stage ran."""
        stages = self._stages(spec)
        order, side_stages = [stage.name for stage in stages], [stage.name for stage in stages if stage.beside]
        self.record = self.record.model_copy(update={"order": order, "side_stages": side_stages})

    def _stages(self, spec: Spec) -> list[Stage]:
        """Return this run's stages. Side stages act on releases, so an experiment has none."""
        return [stage for stage in stages_of(spec) if not (stage.beside and self.record.experiment)]

    def _record_stage(self, name: str, stage: StageRecord) -> StageRecord:
        self.record = self.record.with_stage(name, stage)
        if name in self.record.side_stages:
            self.record.save_side_stage(self.store, name)
        else:
            self.record.save(self.store)
        return stage

    def _update(self, **fields: Any) -> None:
        self.record = self.record.model_copy(update=fields)
        self.record.save(self.store)


def _with_baseline(record: RunRecord, store: Store, day: date) -> RunRecord:
    """Add the baseline to the record, and the damaged releases that a forced run goes on without."""
    history = History.read(store)
    copy_events(store, history.log.items)
    baseline, set_aside = history.baseline_despite_damage(day) if record.forced_by else (history.baseline(day), [])
    log.info("%s, data date %s. The store is %s.", record.pipeline, day, store.uri())
    if baseline is None:
        log.info("The store has no release for this date, so the baseline is a trivial model.")
        return record.model_copy(update={"set_aside": set_aside})
    log.info("The baseline is release %d, of the data date %s.", baseline.version, baseline.entry.data_date)
    reference = BaselineReference(version=baseline.version, data_date=baseline.entry.data_date)
    return record.model_copy(
        update={"baseline": reference, "baseline_contract": history.contract_of(baseline), "set_aside": set_aside}
    )


def _seconds_since(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def _log_stage(name: str, stage: StageRecord) -> None:
    for warning in stage.result.warnings:
        log.warning("%s", warning)
    line = f"{name}: {'reused' if stage.result.cached else 'done'} in {stage.seconds:.1f} s"
    details = stage.result.describe()
    log.info("%s", f"{line} ({details})" if details else line)
