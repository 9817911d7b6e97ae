"""Tune finds the hyperparameters with the lowest validation loss. Each trial is a training under other settings."""

import logging

from nighttrain.errors import DataError, Diverged, StageError
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.train import train
from nighttrain.store.run_keys import TRIALS
from nighttrain.training.tuning import RESULT, Study, Tuning

log = logging.getLogger(__name__)

_FEWEST_VALIDATION_ROWS = 20


def run(context: StageContext) -> StageResult:
    study = Study.of(context.spec, context.examples)
    key = study.in_force(context.data_date) or _finish(context, study)
    tuning = Tuning.read(context.store, f"{key}/{RESULT}")
    assert tuning.best
    log.info("Tuning on the data of %s chose %s.", tuning.data_date, tuning.best.described)
    return StageResult(key=key, cached=tuning.data_date != context.data_date)


def run_trial(context: StageContext, number: int) -> None:
    """Run one trial, unless it has already ended or tuning is not due."""
    study = Study.of(context.spec, context.examples)
    if study.told(number) or study.in_force(context.data_date):
        return
    rows = context.examples.summary.rows["validation"]
    if rows < _FEWEST_VALIDATION_ROWS:
        raise DataError(f"Tuning chooses by the validation rows, and {rows} are too few. Raise data.split.validation.")
    trial = study.ask(number)
    try:
        model = train(context, trial.settings, f"{context.run.key}/{TRIALS}/{number}")
        loss = min(epoch["val_loss"] for epoch in model.summary.history if epoch["val_loss"] is not None)
    except Diverged:
        loss = None
    study.tell(trial.model_copy(update={"loss": loss}))
    found = "diverged" if loss is None else f"has a validation loss of {loss:.4g}"
    log.info("Trial %d of %d %s: %s.", number + 1, study.settings.count, found, trial.described)


def _finish(context: StageContext, study: Study) -> str:
    """Run the trials that are left, store the study's result, and return the study's key."""
    numbers = range(study.settings.count)
    for number in numbers:
        run_trial(context, number)
    trials = [study.told(number) for number in numbers]
    tuning = Tuning(data_date=context.data_date, trials=[trial for trial in trials if trial])
    if tuning.best is None:
        raise StageError("Every trial diverged. Lower the range of train.tune.learning_rate.")
    context.store.create(f"{study.key}/{RESULT}", tuning.to_bytes())
    return study.key
