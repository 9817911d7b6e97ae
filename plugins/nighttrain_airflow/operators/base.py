"""What the operators have in common."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context, SkipMixin
from airflow.sdk.exceptions import AirflowFailException

from nighttrain.errors import DataError, FinalError, SpecError
from nighttrain.pipeline import warm_up
from nighttrain.spec import Spec, load_spec
from nighttrain.store import Store
from nighttrain.worker import stop_workers
from nighttrain_airflow.hooks import GoogleCloudHook
from nighttrain_airflow.links import ReportLink
from nighttrain_airflow.places import pipeline_store, stored_run_id

if TYPE_CHECKING:
    from nighttrain.pipeline.record import Step
    from nighttrain.pipeline.run import Run


class PipelineOperator(BaseOperator):
    """
    :param spec: A spec, or the path of one. Each task reads the file anew.
    :param store: A folder or `gs://`. Default: `NIGHTTRAIN_STORE`, else `.nighttrain` in `AIRFLOW_HOME`.
    :param gcp_conn_id: The connection for Google Cloud. Default: the spec's `cloud.gcp_conn_id`.
    :param impersonation_chain: An account to act as, or a chain. Default: the spec's `cloud.impersonation_chain`.
    """

    stage: str
    # The web server sees no more of an operator than these, and finds the pipeline's store by them.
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
    def _settings(self) -> Spec:
        """For what no run's conf can change. It is there even if the file has been broken since it was parsed."""
        return self._parsed or load_spec(self.spec)

    @property
    def _cloud(self) -> dict[str, Any]:
        given = self._settings.cloud
        chain = self.impersonation_chain or list(given.impersonation_chain)
        return {"gcp_conn_id": self.gcp_conn_id or given.gcp_conn_id, "impersonation_chain": chain}

    def _open(self, context: Context) -> tuple[Store, str]:
        """The pipeline's store, and this run's id there."""
        access = GoogleCloudHook(**self._cloud).get_conn()
        name = self._settings.name
        return pipeline_store(self.store, name, access), stored_run_id(name, self.dag_id, context["run_id"])

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Errors that a retry would only repeat end the task for good. No child process outlives the block."""
        try:
            yield
        except (SpecError, DataError, FinalError) as error:
            self.log.error("%s", error)
            raise AirflowFailException(str(error)) from None
        finally:
            stop_workers()

    def on_kill(self) -> None:
        """Raised wherever the task is, so that it records that and ends its child processes. Airflow may retry it."""
        raise SystemExit(128 + signal.SIGTERM)


class StageOperator(PipelineOperator, SkipMixin):
    inherits_from_skipmixin = True
    step: "Step | None" = None
    """What the stage gave, for the links."""

    def execute(self, context: Context) -> Any:
        with self._working():
            warm_up(self._settings, [self.stage])
            run = self._run(context)
            self.step = run.complete(self._spec_of(run), self.stage)
        return self._conclude(context, run, self.step)

    def _run(self, context: Context) -> "Run":
        from nighttrain.pipeline.run import Run

        store, run_id = self._open(context)
        if run := Run.find(store, run_id):
            return run
        raise SpecError(
            f"{store.uri()} has no record of the run {run_id}. An IngestOperator must come before {self.task_id}, "
            "and all workers must share one store."
        )

    def _spec_of(self, run: "Run") -> Spec:
        return load_spec(self.spec, run.record.overrides)

    def _conclude(self, context: Context, run: "Run", step: "Step") -> dict[str, Any]:
        """Say what the stage found and, if that has ended the run without a release, skip what would follow."""
        result = run.record.result(run.store)
        value = {"path": step.key and run.store.uri(step.key), "cached": step.cached, "outcome": step.outcome}
        if step.outcome:
            self.log.info("%s.", result.headline)
        for reason in result.reasons if step.outcome else step.reasons:
            self.log.info("%s", reason)
        if step.outcome not in (None, "pushed"):
            context["ti"].xcom_push("return_value", value)  # Skipping ends the task, so nothing is returned.
            self.skip(context["ti"], [task for task in self.get_flat_relatives(upstream=False) if not task.is_teardown])
        return value
