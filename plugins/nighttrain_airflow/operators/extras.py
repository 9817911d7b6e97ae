"""The tasks that only some specs have: tuning, and the user's own steps."""

from typing import Any

from airflow.sdk import Context

from nighttrain.vertex.jobs import POLL_SECONDS, Job, Poller
from nighttrain_airflow.operators.base import StageOperator
from nighttrain_airflow.triggers import VertexJobTrigger


class StepOperator(StageOperator):
    """Runs one of the spec's `push.checks` or `push.actions`. It returns the step's own return value under "value".

    :param name: The step's name in the spec, which is also the task's id unless `task_id` is given.
    """

    stage = "step"

    def __init__(self, *, name: str, **kwargs: Any) -> None:
        super().__init__(**{"task_id": name} | kwargs)
        self.stage = name

    def execute(self, context: Context) -> Any:
        from nighttrain.stages.own_step import OwnStepResult

        returned = super().execute(context)
        result = self.record.result if self.record else None
        return returned | {"value": result.own.value if isinstance(result, OwnStepResult) and result.own else None}


class TuneOperator(StageOperator):
    """Chooses the hyperparameters that `train` uses. It runs any due trial that no TrialOperator has run."""

    stage = "tune"


class TrialOperator(StageOperator):
    """Runs one trial of `train.tune`, on this worker or as a Vertex AI job. Use it as a mapped task.

    :param trial: The number of the trial, counted from 0.
    :param poll_interval: The longest time between two checks of the job, in seconds.
    """

    stage = "trials"

    def __init__(self, *, trial: int, poll_interval: float = POLL_SECONDS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.trial = trial
        self.poll_interval = poll_interval

    def execute(self, context: Context, event: dict[str, Any] | None = None) -> None:
        with self._handling_errors():
            run = self._get_run(context)
            spec = self._spec_of(run)
            job = run.trial(spec, self.trial, Job.model_validate(event["job"]) if event else None)
            while job and not spec.airflow.deferrable:
                Poller(run.store, job, self.poll_interval).wait()
                job = run.trial(spec, self.trial, job)
        if job:
            trigger = VertexJobTrigger(
                store=run.store.uri(), job=job.model_dump(), poll_interval=self.poll_interval, **self._cloud_arguments
            )
            self.defer(trigger=trigger, method_name="execute")
