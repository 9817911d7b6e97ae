"""What a rejection adds to its reasons: which release stays, how it is doing, and the likeliest next step."""

from collections.abc import Iterator

from nighttrain.errors import counted, listing
from nighttrain.evaluation.gate import is_clear_gain
from nighttrain.evaluation.sentences import difference, number
from nighttrain.evaluation.verdict import Evaluation, Verdict
from nighttrain.spec import Spec
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.evaluate import EvaluateResult
from nighttrain.stages.monitor import judged_days
from nighttrain.store.artifacts import find_summary
from nighttrain.tasks.signature import ModelSummary
from nighttrain.validation.findings import Findings

_OVERFITTING_FROM = 1.5
"""The ratio of the validation loss to the training loss from which a model counts as overfitted."""
_STILL_LEARNING_FROM = 0.01
"""The share by which the validation loss fell in the last epoch, from which more epochs are likely to help."""


def advice(context: StageContext, rejection: StageResult) -> list[str]:
    sentences = [_what_stays(context)]
    is_the_gates = isinstance(rejection, EvaluateResult) and rejection.key
    if is_the_gates and (evaluation := find_summary(context.store, rejection.key or "", Evaluation)):
        sentences += _if_only_limits_failed(evaluation.verdict)
        sentences += [f"The likeliest next step: {step}" for step in _next_steps(context, evaluation.verdict)][:1]
    return sentences


def _what_stays(context: StageContext) -> str:
    current = context.history.current
    if current is None:
        return "There is no release yet."
    stays = f"Release {current.version} stays current."
    days = [day for day in judged_days(context) if day.score.version == current.version]
    if days:
        return f"{stays} {days[-1].sentence}"
    if current.has_intact_manifest and current.manifest.score:
        return f"{stays} It scored {current.manifest.score} at its gate, and has not been scored on a later day."
    return stays


def _if_only_limits_failed(verdict: Verdict) -> Iterator[str]:
    failed = {check.kind for check in verdict.checks if check.status == "failed"}
    comparison = next((check.comparison for check in verdict.checks if check.kind == "baseline"), None)
    if failed != {"limit"} or comparison is None:
        return
    if is_clear_gain(comparison):
        yield (
            f"The candidate is better than {comparison.against}, with {difference(comparison)}, so the limit keeps "
            "the worse model in use."
        )
    else:
        yield f"The candidate is not clearly better than {comparison.against} either."


def _next_steps(context: StageContext, verdict: Verdict) -> Iterator[str]:
    """Yield what the run's own evidence suggests, the likeliest first."""
    failed = [check for check in verdict.checks if check.status == "failed"]
    is_not_comparable = any(check.kind == "baseline" and check.comparison is None for check in failed)
    if verdict.metrics[verdict.metric] is None or is_not_comparable:
        return  # Better training would not help, and the check itself says what would.
    slices = [check.comparison.slice or "" for check in failed if check.kind == "slice" and check.comparison]
    if slices and len(slices) == len(failed):
        yield f"look at the recent rows where {' or '.join(slices[:3])}, because only there is the candidate worse."
    yield from _from_the_curves(context.spec, context.model.summary)
    findings = context.artifact("validate", Findings).summary
    if drifted := list(dict.fromkeys(drift.column for drift in findings.drift if drift.flagged)):
        window = "shorten" if context.spec.data.window_days else "set"
        yield (
            f"check {listing(drifted, 3)} upstream, where the data has drifted. If the change is real, {window} "
            "data.window_days, so that the new days weigh more."
        )


def _from_the_curves(spec: Spec, model: ModelSummary) -> Iterator[str]:
    curves = [(epoch.get("loss"), epoch.get("val_loss")) for epoch in model.history]
    losses = [(training, validation) for training, validation in curves if training and validation]
    if not losses:
        return
    training, validation = losses[-1]
    best_before = min((loss for _, loss in losses[:-1]), default=float("inf"))
    ran_out = len(model.history) == model.settings.get("epochs")
    if ran_out and validation < (1 - _STILL_LEARNING_FROM) * best_before:
        epochs = counted(len(losses), "epoch")
        yield f"raise train.epochs, because the validation loss was still falling after {epochs}."
    elif validation > _OVERFITTING_FROM * training:
        remedies = ["more data", "a smaller model"]
        if spec.data.window_days:
            remedies[0] = f"a longer data.window_days than {spec.data.window_days}"
        if "dropout" in model.settings:
            remedies.append(f"a higher model.dropout than {model.settings['dropout']}")
        yield (
            f"reduce overfitting, because the loss ended at {number(training, 2)} on the training rows and at "
            f"{number(validation, 2)} on the validation rows. Try {', or '.join(remedies)}."
        )
