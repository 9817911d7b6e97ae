"""Training, on the worker or as a Vertex AI job."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from nighttrain.errors import SpecError
from nighttrain.spec import Spec, load_spec
from nighttrain.vertex.jobs import POLL_SECONDS
from nighttrain_airflow.links import ReportLink, TensorBoardLink, VertexJobLink
from nighttrain_airflow.operators.base import StageOperator
from nighttrain_airflow.triggers import VertexJobTrigger

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run


class TrainOperator(StageOperator):
    """Trains the candidate. A retry carries on from the last epoch.

    While it has TensorFlow imported, it also builds the artifacts that `evaluate` and `export` will then find stored.
    """

    stage = "train"
    operator_extra_links = (ReportLink(), TensorBoardLink())


class VertexTrainOperator(StageOperator):
    """Trains the candidate as the Vertex AI job that the spec's `train.vertex` describes.

    A retry finds its job again. A task that is cleared, failed by hand or killed cancels it.

    :param project_id: The project to use instead of the spec's `train.vertex.project`.
    :param region: The region to use instead of the spec's `train.vertex.region`.
    :param deferrable: Whether to wait in the triggerer, rather than on a worker. The default is the spec's
        `airflow.deferrable`.
    :param poll_interval: The longest time between two checks of the job, in seconds.
    """

    stage = "train"
    template_fields = (*StageOperator.template_fields, "project_id", "region")
    operator_extra_links = (ReportLink(), TensorBoardLink(), VertexJobLink())

    def __init__(
        self,
        *,
        project_id: str | None = None,
        region: str | None = None,
        deferrable: bool | None = None,
        poll_interval: float = POLL_SECONDS,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.project_id = project_id
        self.region = region
        self.deferrable = deferrable
        self.poll_interval = poll_interval

    def execute(self, context: Context, event: object = None) -> Any:
        with self._handling_errors():
            run = self._get_run(context)
            spec = self._spec_of(run)
            try:
                stage = run.execute(spec, self.stage)
                if stage.job and stage.status == "waiting":
                    context["ti"].xcom_push(VertexJobLink().xcom_key, stage.job.link)  # The link shows while it waits.
                    if not (spec.airflow.deferrable if self.deferrable is None else self.deferrable):
                        stage = run.complete(spec, self.stage, self.poll_interval)
            except BaseException as error:
                if not isinstance(error, Exception):  # The task was killed, so nobody will wait for the job.
                    run.cancel_jobs()
                raise
            finally:
                self.record = run.record.stages.get(self.stage)
        if stage.job and stage.status == "waiting":
            job = stage.job.model_dump()
            trigger = VertexJobTrigger(
                store=run.store.uri(), job=job, poll_interval=self.poll_interval, **self._cloud_arguments
            )
            self.defer(trigger=trigger, method_name="execute")
        return self._finish(context, run, stage.result)

    def _spec_of(self, run: "Run") -> Spec:
        overrides = {"train.vertex.project": self.project_id, "train.vertex.region": self.region}
        spec = load_spec(self.spec, run.record.overrides | {key: value for key, value in overrides.items() if value})
        if spec.train.vertex is None:
            raise SpecError(f"{spec.file.name} has no train.vertex. Add it, or use TrainOperator.")
        return spec
