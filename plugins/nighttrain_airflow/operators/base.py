"""The base classes of the operators."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context, SkipMixin, TriggerRule
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout

from nighttrain.errors import DataError, FinalError, SpecError
from nighttrain.pipeline import warm_up
from nighttrain.spec import Spec, load_spec
from nighttrain.stages.base.stage import Stage
from nighttrain.stages.registry import STAGES, find_stage
from nighttrain.store import Store
from nighttrain.worker import stop_workers
from nighttrain_airflow.conf import experiment_in
from nighttrain_airflow.hooks import GoogleCloudHook
from nighttrain_airflow.links import ReportLink
from nighttrain_airflow.places import pipeline_store, stored_run_id

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run
    from nighttrain.stages.base.result import StageRecord, StageResult


class PipelineOperator(BaseOperator):
    """
    :param spec: A spec, or the path of one. Each task reads the file again when it starts.
    :param store: A folder or `gs://` path. The default is `NIGHTTRAIN_STORE`, or else `.nighttrain` in `AIRFLOW_HOME`.
    :param gcp_conn_id: The connection for Google Cloud. The default is the spec's `cloud.gcp_conn_id`.
    :param impersonation_chain: The service account to act as, or a chain of them. The default is the spec's.
    """

    stage: str
    # The web server sees only these fields of an operator. It uses them to find the pipeline's store.
    template_fields: Sequence[str] = ("spec", "store", "pipeline", "gcp_conn_id", "impersonation_chain")
    operator_extra_links: Sequence[Any] = (ReportLink(),)
    ui_color = "#dbeafe"

    def __init__(
        self,
        *,
        spec: Spec | str | Path,
        store: str | None = None,
        gcp_conn_id: str | None = None,
        impersonation_chain: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("task_id", self.stage)
        super().__init__(**kwargs)
        self._parsed = spec if isinstance(spec, Spec) else None
        self.spec = str(spec.file if isinstance(spec, Spec) else spec)
        self.store = store
        self.pipeline = self._parsed and self._parsed.name
        self.gcp_conn_id = gcp_conn_id or (self._parsed and self._parsed.cloud.gcp_conn_id)
        self.impersonation_chain = impersonation_chain or (
            self._parsed and list(self._parsed.cloud.impersonation_chain)
        )

    @cached_property
    def _base_spec(self) -> Spec:
        """The spec without a run's overrides. It is available even if the file was broken after the DAG was parsed."""
        return self._parsed or load_spec(self.spec)

    @property
    def _cloud_arguments(self) -> dict[str, Any]:
        from_spec = self._base_spec.cloud
        chain = self.impersonation_chain or list(from_spec.impersonation_chain)
        return {"gcp_conn_id": self.gcp_conn_id or from_spec.gcp_conn_id, "impersonation_chain": chain}

    def _open_store(self, context: Context) -> tuple[Store, str]:
        """Return the pipeline's store, and this run's id in it."""
        access = GoogleCloudHook(**self._cloud_arguments).get_conn()
        name = self._base_spec.name
        return pipeline_store(self.store, name, access), stored_run_id(name, self.dag_id, context["run_id"])

    def _start_run(self, context: Context, day: date | None = None, **options: Any) -> "Run":
        """Start the run's record. A run without a data date has one only to say why it could not go on."""
        from nighttrain.pipeline.run import Run

        store, run_id = self._open_store(context)
        run_type = context["dag_run"].run_type
        kind = getattr(run_type, "value", run_type)
        experiment = experiment_in(context["dag_run"].conf, self.dag.params)
        return Run.start(self._base_spec.name, store, day, run_id=run_id, kind=kind, experiment=experiment, **options)

    @contextmanager
    def _handling_errors(self) -> Iterator[None]:
        """Fail the task without retries on an error that would only repeat, and always stop the worker processes."""
        try:
            yield
        except (SpecError, DataError, FinalError) as error:
            self.log.error("%s", error)
            raise AirflowFailException(str(error)) from None
        finally:
            stop_workers()

    def on_kill(self) -> None:
        """Raise inside the running task, so that it records the interruption and stops its child processes."""
        raise SystemExit(128 + signal.SIGTERM)


class StageOperator(PipelineOperator, SkipMixin):
    """Runs one stage of a run that an IngestOperator has started. A subclass needs only to set `stage`."""

    inherits_from_skipmixin = True
    record: "StageRecord | None" = None
    """What the stage recorded. The operator's links read it."""

    def execute(self, context: Context) -> Any:
        with self._handling_errors():
            ahead = self._stages_to_build_ahead()
            if not find_stage(self.stage).builds_ahead(self._base_spec):  # Otherwise it seldom needs a worker.
                warm_up(self._base_spec, [find_stage(self.stage), *ahead])
            run = self._get_run(context)
            spec = self._spec_of(run)
            if run.leaves_out(spec, self.stage):
                return self._leave_out()
            self._prepare(run)
            self.record = run.complete(spec, self.stage)
            # A retry finds its own work stored and builds nothing ahead, since that may be what ended the first try.
            if self.record.passed and not self.record.result.cached:
                with suppress(AirflowTaskTimeout):  # The later tasks have time limits of their own.
                    run.build_ahead(spec, ahead)
        return self._finish(context, run, self.record.result)

    def _stages_to_build_ahead(self) -> list[Stage]:
        """Return the later stages whose work this task does too, so that their tasks need not import TensorFlow."""
        if not find_stage(self.stage).preload:
            return []
        later = {task.stage for task in self.get_flat_relatives(upstream=False) if isinstance(task, StageOperator)}
        return [stage for stage in STAGES if stage.builds_ahead(self._base_spec) and stage.name in later]

    def _leave_out(self) -> None:
        """Skip this task. If a hand-wired DAG has put other stages after it, succeed, so that those still run."""
        message = f"An experiment does not run {self.stage}."
        later = [task for task in self.get_flat_relatives(upstream=False) if isinstance(task, StageOperator)]
        if all(find_stage(task.stage).beside for task in later):
            raise AirflowSkipException(message)
        self.log.info("%s", message)

    def _get_run(self, context: Context) -> "Run":
        from nighttrain.pipeline.run import Run

        store, run_id = self._open_store(context)
        if run := Run.find(store, run_id):
            return run
        raise SpecError(
            f"{store.uri()} has no record of the run {run_id}. An IngestOperator must come before {self.task_id}, "
            "and all workers must share one store. If they share no disk, set NIGHTTRAIN_STORE to gs://BUCKET/FOLDER."
        )

    def _prepare(self, run: "Run") -> None:
        """Warn if the task was cleared after it had stopped the run, since it may well meet the same data again."""
        earlier_try = run.record.results.get(self.stage)
        if earlier_try and earlier_try.outcome == "stopped":
            self.log.warning("This task uses the data that ingest read. If you have changed the data, clear ingest.")

    def _spec_of(self, run: "Run") -> Spec:
        return load_spec(self.spec, run.record.overrides)

    def _finish(self, context: Context, run: "Run", result: "StageResult") -> dict[str, Any]:
        """Log what the stage found. If it has ended the run without a release, skip the tasks that would follow."""
        lines = result.reasons
        if result.outcome:
            run_result = run.result()
            lines = [f"{run_result.headline}.", *run_result.reasons]
        for line in lines:
            self.log.info("%s", line)
        path = result.key and run.store.uri(result.key)
        value = {"path": path, "cached": result.cached, "outcome": result.outcome}
        if not result.lets_the_run_continue:
            context["ti"].xcom_push("return_value", value)  # Skipping ends the task, so nothing is returned.
            later = self.get_flat_relatives(upstream=False)
            self.skip(context["ti"], [task for task in later if not (task.is_teardown or _runs_last(task))])
        return value


def _runs_last(task: object) -> bool:
    return isinstance(task, StageOperator) and task.trigger_rule == TriggerRule.ALL_DONE and find_stage(task.stage).last
