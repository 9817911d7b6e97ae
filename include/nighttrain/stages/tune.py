"""Tune: the settings that give the lowest validation loss. Each trial is the train stage, under other settings."""

import logging
from datetime import date

from nighttrain.errors import DataError, Diverged, StageError
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.spec.load import changed
from nighttrain.stages.hand_off import hand_off
from nighttrain.stages.train import train
from nighttrain.training.tuning import RESULT, Study, Tuning
from nighttrain.vertex.jobs import Job

log = logging.getLogger(__name__)

TRIALS = "trials"
_FEWEST_VALIDATION_ROWS = 20


def tune(
    spec: Spec, examples: ExamplesArtifact, data_date: date, baseline: Release | None, run_key: str, awaited: Job | None
) -> str | Job:
    """The key of the study whose result counts tonight, or the job to wait for before asking again."""
    study = Study.of(spec, examples)
    if key := study.in_force(data_date):
        return key
    for number in range(study.settings.count):
        if job := run_trial(spec, examples, data_date, baseline, run_key, awaited, number):
            return job
    result = Tuning(data_date=data_date, trials=list(filter(None, map(study.told, range(study.settings.count)))))
    if result.best is None:
        raise StageError("The loss of every trial stopped being a number. Lower the range of train.tune.learning_rate.")
    study.store.create(f"{study.key}/{RESULT}", result.to_bytes())
    return study.key


def run_trial(
    spec: Spec,
    examples: ExamplesArtifact,
    data_date: date,
    baseline: Release | None,
    run_key: str,
    awaited: Job | None,
    number: int,
) -> Job | None:
    """Nothing is done if the trial has ended, or if tuning is not due."""
    study = Study.of(spec, examples)
    if study.told(number) or study.in_force(data_date):
        return None
    if (rows := examples.summary.rows["validation"]) < _FEWEST_VALIDATION_ROWS:
        raise DataError(f"Tuning chooses by the validation rows, and {rows} are too few. Raise data.split.validation.")
    trial = study.ask(number)
    inputs = changed(spec, trial.settings), examples, data_date, baseline
    try:
        model = hand_off(*inputs, f"{run_key}/{TRIALS}/{number}", awaited) if spec.train.vertex else train(*inputs)
        if isinstance(model, Job):
            return model
        loss = min(filter(lambda value: value is not None, (epoch["val_loss"] for epoch in model.summary.history)))  # type: ignore[type-var]
    except Diverged:
        loss = None
    study.tell(trial.model_copy(update={"loss": loss}))
    found = "diverged" if loss is None else f"has a validation loss of {loss:.4g}"
    log.info("Trial %d of %d %s: %s.", number + 1, study.settings.count, found, trial.described)
    return None
