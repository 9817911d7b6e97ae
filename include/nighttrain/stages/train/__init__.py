"""Train turns the records into a SavedModel, on this machine or as a Vertex AI job."""

from pathlib import Path
from typing import Any

from nighttrain.spec.load import changed
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.train.on_vertex import train_on_vertex
from nighttrain.stages.train.planning import plan_training
from nighttrain.tasks.signature import ModelSummary, TrainedModel
from nighttrain.training.entry import train_as_chief
from nighttrain.training.job import TrainingJob
from nighttrain.training.tuning import RESULT, Tuning
from nighttrain.worker import TENSORFLOW


class TrainResult(StageResult):
    tensorboard: str | None = None
    """The key in the store of the training's TensorBoard logs."""


def run(context: StageContext) -> TrainResult:
    model = train(context, tuned_settings(context), context.run.key)
    return TrainResult(
        key=model.key,
        cached=model.cached and not context.awaited,
        warnings=model.summary.warnings,
        tensorboard=model.summary.tensorboard,
    )


def train(context: StageContext, settings: dict[str, Any], owner: str) -> TrainedModel:
    """Fit the preprocessing and the network on the training rows, and keep the best epoch on the validation rows.

    `settings` override keys of the spec. `owner` is the folder of the run or the trial, where its jobs are noted.
    """
    spec = changed(context.spec, settings)
    training = plan_training(spec, context.examples, context.data_date, context.baseline)
    if spec.train.vertex:
        return train_on_vertex(context, training, owner)
    return training.carry_out(_train_in_the_worker)


def tuned_settings(context: StageContext) -> dict[str, Any]:
    """Return the hyperparameters that tuning chose, except for those that were set for this run."""
    if "tune" not in context.results:
        return {}
    best = Tuning.read(context.store, f"{context.results['tune'].key}/{RESULT}").best
    chosen = best.settings if best else {}
    return {key: value for key, value in chosen.items() if key not in context.run.overrides}


def _train_in_the_worker(job: TrainingJob, folder: Path) -> ModelSummary:
    TENSORFLOW.preload("tensorflow")
    return TENSORFLOW.call(train_as_chief, job, folder)
