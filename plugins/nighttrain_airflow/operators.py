"""One operator for each stage. They pass nothing to each other: each finds the run's record in the store."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator, Context, SkipMixin
from airflow.sdk.exceptions import AirflowFailException

from nighttrain.errors import DataError, SpecError
from nighttrain.spec import Spec, load_spec
from nighttrain.spec.dates import data_date
from nighttrain.store import Store, open_store, store_location
from nighttrain.worker import stop_workers
from nighttrain_airflow.conf import read_conf

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run


class _PipelineOperator(BaseOperator):
    """
    :param spec: A spec, or the path of one. Each task reads the file anew.
    :param store: The store. Default: NIGHTTRAIN_STORE, else `.nighttrain` in AIRFLOW_HOME.
    """

    stage: ClassVar[str]
    template_fields: Sequence[str] = ("spec", "store")
    ui_color = "#dbeafe"

    def __init__(self, *, spec: Spec | str | Path, store: str | None = None, **kwargs: Any) -> None:
        kwargs.setdefault("task_id", self.stage)
        super().__init__(**kwargs)
        self.spec = str(spec.file if isinstance(spec, Spec) else spec)
        self.store = store
        self._pipeline = spec.name if isinstance(spec, Spec) else None

    def _open(self, context: Context) -> tuple[str, Store, str]:
        """The pipeline's name, its store, and this run's id there."""
        name = self._pipeline or load_spec(self.spec).name
        home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()
        run_id = context["run_id"] if self.dag_id == name else f"{self.dag_id}__{context['run_id']}"
        return name, open_store(store_location(self.store, home), name), run_id


class _StageOperator(_PipelineOperator, SkipMixin):
    inherits_from_skipmixin = True

    def execute(self, context: Context) -> dict[str, Any]:
        try:
            run = self._run(context)
            step = run.execute(load_spec(self.spec, run.record.overrides), self.stage)
        except (SpecError, DataError) as error:
            self.log.error("%s", error)
            raise AirflowFailException(str(error)) from None  # Unlike other errors, this one is not retried.
        finally:
            stop_workers()

        result = run.record.result(run.store)
        value = {"path": result.stages[self.stage].path, "cached": step.cached, "outcome": step.outcome}
        if step.outcome:
            self.log.info("%s.", result.headline)
        for reason in result.reasons if step.outcome else step.reasons:
            self.log.info("%s", reason)
        if step.outcome not in (None, "pushed"):
            context["ti"].xcom_push("return_value", value)  # Skipping ends the task, so nothing is returned.
            self.skip(context["ti"], [task for task in self.get_flat_relatives(upstream=False) if not task.is_teardown])
        return value

    def on_kill(self) -> None:
        stop_workers()

    def _run(self, context: Context) -> "Run":
        from nighttrain.pipeline.run import Run

        _, store, run_id = self._open(context)
        if run := Run.find(store, run_id):
            return run
        raise SpecError(
            f"{store.uri()} has no record of the run {run_id}. An IngestOperator must come before {self.task_id}, "
            "and all workers must share one store."
        )


class IngestOperator(_StageOperator):
    """Starts the run: settles its data date, conf and baseline, and writes the data as TFRecords."""

    stage = "ingest"

    def _run(self, context: Context) -> "Run":
        from nighttrain.pipeline.preflight import check_files
        from nighttrain.pipeline.run import Run

        name, store, run_id = self._open(context)
        dag_run = context["dag_run"]
        try:
            conf = read_conf(dag_run.conf or {}, self.dag.params, is_backfill=dag_run.run_type == "backfill")
            spec = load_spec(self.spec, conf.overrides)
            day = data_date(spec, conf.data_date, dag_run.logical_date or dag_run.run_after)
            check_files(spec)
        except SpecError as error:
            Run.start(name, store, None, run_id=run_id).fail(self.stage, error)
            raise
        forced_by = (dag_run.triggering_user_name or "unknown") if conf.force else None
        return Run.start(name, store, day, run_id=run_id, overrides=conf.overrides, forced_by=forced_by)


class ValidateOperator(_StageOperator):
    """Stops the run if the data is not fit to train on."""

    stage = "validate"


class TrainOperator(_StageOperator):
    """Trains the candidate on this worker. A retry carries on from the last epoch."""

    stage = "train"


class EvaluateOperator(_StageOperator):
    """Compares the candidate with the baseline. After a no it succeeds, and the tasks after it are skipped."""

    stage = "evaluate"


class ExportOperator(_StageOperator):
    """Makes the TFLite files, and judges each in LiteRT alone."""

    stage = "export"


class PushOperator(_StageOperator):
    """Makes the release. The tasks after it run only if it made one."""

    stage = "push"


class ReportOperator(_PipelineOperator):
    """Writes the report, and returns the run's result. As a teardown, it always runs and decides nothing."""

    stage = "report"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.as_teardown()

    def execute(self, context: Context) -> dict[str, Any]:
        from nighttrain.pipeline.run import Run

        name, store, run_id = self._open(context)
        result = (Run.find(store, run_id) or Run.start(name, store, None, run_id=run_id)).report()
        for line in (f"{result.headline}.", *result.reasons, f"The report is {result.report}"):
            self.log.info("%s", line)
        return result.model_dump(mode="json")
