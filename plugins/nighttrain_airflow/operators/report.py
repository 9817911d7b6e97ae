"""The last task of a run."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from nighttrain.errors import FinalError, SpecError
from nighttrain_airflow.listeners import ENDED_BY
from nighttrain_airflow.notify import send_alarm, send_message
from nighttrain_airflow.operators.base import PipelineOperator

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run


class ReportOperator(PipelineOperator):
    """Writes the report, sends the message and returns the result. It is a teardown task, so it always runs."""

    stage = "report"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.as_teardown()

    def execute(self, context: Context) -> dict[str, Any]:
        from nighttrain.pipeline.run import Run

        try:
            store, run_id = self._open_store(context)
            run = Run.find(store, run_id) or self._start_missing_run(context)
            self._record_the_ending(context, run)
            result = run.report()
        except Exception as error:
            if context["ti"].try_number > context["ti"].max_tries:
                send_alarm(self._base_spec, error, context)
            raise
        for line in (f"{result.headline}.", *result.reasons, f"The report is {result.report}"):
            self.log.info("%s", line)
        returned = result.model_dump(mode="json")
        context["ti"].xcom_push("return_value", returned)  # This is kept even if one of the next two calls fails.
        try:
            run.cancel_jobs()
        finally:
            send_message(self._base_spec, run, result, context)
        run.prune(self._base_spec)
        return returned

    def _start_missing_run(self, context: Context) -> "Run":
        """Start the record that ingest did not leave. It may have refused the store, and said so on its own disk."""
        from nighttrain.pipeline.preflight import check_shared_store

        run = self._start_run(context)
        try:
            check_shared_store(run.store)
        except SpecError as error:
            run.fail("ingest", error)
        return run

    def _record_the_ending(self, context: Context, run: "Run") -> None:
        """Record what only Airflow knows: that a person failed the run, or that its request can get no answer."""
        ti, run_id = context["ti"], context["run_id"]
        states = ti.get_task_states(dag_id=self.dag_id, run_ids=[run_id]).get(run_id, {})
        failed = {name for name, state in states.items() if state == "failed"}
        failed |= {name.rpartition("_")[0] for name in failed - set(self.dag.task_ids)}  # Mapped tasks are NAME_INDEX.
        task_ids = sorted(failed & set(self.dag.task_ids))
        users = ti.xcom_pull(task_ids=task_ids, key=ENDED_BY) if task_ids else []
        pushes = [task.task_id for task in self.dag.tasks if getattr(task, "stage", None) == "push"]
        if user := next(filter(None, users), None):
            run.mark_as_failed(by=user)
        elif run.outcome == "pending" and any(states.get(push) != "success" for push in pushes):
            reason = "The run ended before anyone answered its request for approval. To ask again, clear approve."
            run.fail("push", FinalError(reason))
