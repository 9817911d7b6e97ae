"""A user's own step. A check runs on the candidate before the push, and an action runs on the release after it."""

from nighttrain.errors import StageError
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.test_set import Runner
from nighttrain.lite.runtime import file_runner
from nighttrain.lite.variants import MAIN_FILE, Exported
from nighttrain.prediction.handles import Examples, Model, model_of
from nighttrain.releases.release import StepRun
from nighttrain.spec.sections.push import OwnStep
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.own_step.call import Refused, StepCall
from nighttrain.store import Artifact
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.worker import TENSORFLOW


class OwnStepResult(StageResult):
    own: StepRun | None = None
    """What the function was given and what it returned. It is None if the step was not run."""


def run(context: StageContext) -> OwnStepResult:
    step = next(step for step in context.spec.push.steps if step.name == context.stage.name)
    return _run_action(context, step) if step in context.spec.push.actions else _run_check(context, step)


def _run_check(context: StageContext, step: OwnStep) -> OwnStepResult:
    files = context.artifact("export", Exported)
    try:
        artifact = _call(context, step, files.key, _candidate(context, files), release_key=None)
    except Refused as refused:
        reason = f"The check {step.name} says no: {refused.run.refusal}"
        return context.reject(OwnStepResult(reasons=[reason], own=refused.run))
    return OwnStepResult(key=artifact.key, cached=artifact.cached, own=artifact.summary)


def _run_action(context: StageContext, step: OwnStep) -> OwnStepResult:
    pushed, current = context.results["push"].release, context.history.find()
    assert pushed, "An action runs only after a push that made a release."
    if pushed.version != current.version:
        warning = f"The action {step.name} was left out: release {pushed.version} is no longer current."
        return OwnStepResult(warnings=[warning])
    key = current.entry.key
    try:
        artifact = _call(context, step, key, model_of(context.spec, current), release_key=key)
    except Refused as refused:
        raise StageError(f"The action {step.name} failed: {refused.run.refusal}") from None
    return OwnStepResult(key=artifact.key, cached=artifact.cached, own=artifact.summary)


def _call(
    context: StageContext, step: OwnStep, model_key: str, model: Model, release_key: str | None
) -> Artifact[StepRun]:
    examples = Examples(context.examples, context.spec.timezone)
    call = StepCall(
        context.spec,
        step,
        context.store,
        context.data_date,
        artifacts={Model: (model_key, model), Examples: (context.examples.key, examples)},
        earlier={name: context.artifact(name, StepRun) for name in step.fed_by.values()},
        release_key=release_key,
    )
    return TENSORFLOW.call(call.run)


def _candidate(context: StageContext, files: Artifact[Exported]) -> Model:
    tflite, chosen = files.folder / MAIN_FILE, files.summary.chosen
    signature = context.model.summary.signature
    runners: dict[str, Runner] = {
        "tflite": file_runner(tflite, signature, files.summary.portable),
        "savedmodel": SavedModel(context.model.folder / SAVED_MODEL),
    }
    metrics = chosen.metrics if chosen and chosen.metrics else {}
    return Model(None, context.data_date, metrics, tflite, context.spec, signature, context.examples.summary, runners)
