"""The operators that only run their stage, and the table that gives each stage its operator."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, AssetAlias, Context, TriggerRule

from nighttrain.spec import Spec
from nighttrain_airflow.operators.base import StageOperator
from nighttrain_airflow.operators.extras import TuneOperator
from nighttrain_airflow.operators.ingest import IngestOperator
from nighttrain_airflow.operators.train import TrainOperator

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run
    from nighttrain.stages.base.result import StageResult


def release_asset(pipeline: str | Spec) -> Asset:
    """Return the asset that gets an event with each release of a pipeline.

    Example::

        with DAG("ship_app", schedule=release_asset("churn")): ...
    """
    return Asset(f"nighttrain://{pipeline.name if isinstance(pipeline, Spec) else pipeline}/release")


def predictions_asset(pipeline: str | Spec) -> Asset:
    """Return the asset that gets an event with each file that a pipeline's `score` stage writes."""
    return Asset(f"nighttrain://{pipeline.name if isinstance(pipeline, Spec) else pipeline}/predictions")


class MonitorOperator(StageOperator):
    """Scores the current release on the new labelled days. It runs after ingest, beside the other tasks."""

    stage = "monitor"


class ValidateOperator(StageOperator):
    """Stops the run if the data is not fit to train on. If it is then cleared, it first ingests the data again."""

    stage = "validate"

    def _prepare(self, run: "Run") -> None:
        stages = run.record.stages
        has_not_passed = any(name in stages and not stages[name].passed for name in ("ingest", self.stage))
        if has_not_passed and run.record.data_date:
            self.log.info("The data may have been repaired since the last try, so it is ingested again.")
            run.complete(self._spec_of(run), "ingest")


class RolloutOperator(StageOperator):
    """Moves the rollouts of `push.publish` by one step. It runs after ingest, beside the other tasks."""

    stage = "rollout"


class EvaluateOperator(StageOperator):
    """Compares the candidate with the baseline. After a rejection it succeeds, and the tasks after it are skipped."""

    stage = "evaluate"


class ExportOperator(StageOperator):
    """Makes the TFLite files, and scores each of them with LiteRT, without TensorFlow."""

    stage = "export"


class PushOperator(StageOperator):
    """Makes the release. Its asset gets an event, and the tasks after it run, only if a release was made."""

    stage = "push"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alias = _add_alias(self, "releases")

    def _finish(self, context: Context, run: "Run", result: "StageResult") -> dict[str, Any]:
        from nighttrain.releases.history import History

        current = History.read(run.store).current  # A cleared push stays pushed, however old its release is by now.
        if result.outcome == "pushed" and result.release and current and current.version == result.release.version:
            details = result.release.model_dump() | {"data_date": str(run.record.data_date)}
            context["outlet_events"][self._alias].add(release_asset(run.record.pipeline), extra=details)
        return super()._finish(context, run, result)


class ScoreOperator(StageOperator):
    """Writes the day's predictions, however the tasks before it ended. Its asset gets an event with each file."""

    stage = "score"

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("trigger_rule", TriggerRule.ALL_DONE)
        super().__init__(**kwargs)
        self._alias = _add_alias(self, "predictions")

    def _finish(self, context: Context, run: "Run", result: "StageResult") -> dict[str, Any]:
        from nighttrain.stages.score import ScoreResult

        if isinstance(result, ScoreResult) and result.output:
            details = result.model_dump(include={"output", "version", "rows"}) | {
                "data_date": str(run.record.data_date)
            }
            context["outlet_events"][self._alias].add(predictions_asset(run.record.pipeline), extra=details)
        return super()._finish(context, run, result)


def _add_alias(operator: StageOperator, suffix: str) -> AssetAlias:
    """Give the operator an alias, which gets an event only on request. An asset would get one on every success."""
    alias = AssetAlias(f"{operator.pipeline or (operator.dag_id if operator.has_dag() else 'nighttrain')} {suffix}")
    operator.outlets = [*operator.outlets, alias]
    return alias


OPERATORS: dict[str, type[StageOperator]] = {
    operator.stage: operator
    for operator in (
        IngestOperator,
        MonitorOperator,
        ValidateOperator,
        RolloutOperator,
        TuneOperator,
        TrainOperator,
        EvaluateOperator,
        ExportOperator,
        PushOperator,
        ScoreOperator,
    )
}
