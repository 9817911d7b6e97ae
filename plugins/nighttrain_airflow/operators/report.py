"""The last task of a run."""

from typing import Any

from airflow.sdk import Context

from nighttrain_airflow.conf import experiment_in
from nighttrain_airflow.notify import send_alarm, send_message
from nighttrain_airflow.operators.base import PipelineOperator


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
            experiment = experiment_in(context["dag_run"].conf, self.dag.params)
            run = Run.find(store, run_id) or Run.start(
                self._base_spec.name, store, None, run_id=run_id, experiment=experiment
            )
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
        return returned
