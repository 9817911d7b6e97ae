"""The tasks that only some specs have: tuning, and the user's own steps."""

from typing import Any

from airflow.sdk import Context

from nighttrain.vertex.jobs import POLL_SECONDS, Job
from nighttrain_airflow.operators.base import StageOperator
from nighttrain_airflow.triggers import VertexJobTrigger


class StepOperator(StageOperator):
    """One of the spec's `push.checks` or `push.actions`. What the step returns is under "value" in what this returns.

    :param name: The step's name in the spec, which is also the task's id unless `task_id` is given.
    """

    stage = "step"

    def __init__(self, *, name: str, **kwargs: Any) -> None:
        super().__init__(**{"task_id": name} | kwargs)
        self.stage = name

    def execute(self, context: Context) -> Any:
        returned = super().execute(context)
        return returned | {"value": self.step.own.value if self.step and self.step.own else None}


class TuneOperator(StageOperator):
    """Settles the settings that `train` uses. It runs any trial that is due and that no TrialOperator has run."""

    stage = "tune"


class TrialOperator(StageOperator):
    """One trial of `train.tune`, on this worker or, deferred, as a Vertex AI job. It is made to be mapped.

    :param trial: Its number, from 0.
    :param poll_interval: The longest time between two looks at the job, in seconds.
    """

    stage = "trials"

    def __init__(self, *, trial: int, poll_interval: float = POLL_SECONDS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.trial, self.poll_interval = trial, poll_interval

    def execute(self, context: Context, event: dict[str, Any] | None = None) -> None:
        with self._working():
            run = self._run(context)
            job = run.trial(self._spec_of(run), self.trial, Job.model_validate(event["job"]) if event else None)
        if job:
            trigger = VertexJobTrigger(
                store=run.store.uri(), job=job.model_dump(), poll_interval=self.poll_interval, **self._cloud
            )
            self.defer(trigger=trigger, method_name="execute")
