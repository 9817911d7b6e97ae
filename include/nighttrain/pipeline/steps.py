"""Each stage as a step of a run: which earlier artifacts it gets, and what its artifact means for the run."""

import logging
from collections.abc import Callable

from nighttrain.errors import StageError, listing
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.sentences import number
from nighttrain.evaluation.test_set import Runner
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import newest_row
from nighttrain.lite.runtime import LiteModel
from nighttrain.lite.variants import MAIN_FILE, Exported
from nighttrain.pipeline import APPROVAL_DAYS
from nighttrain.pipeline.arrival import require_ready
from nighttrain.pipeline.context import Context
from nighttrain.pipeline.own_steps import Call, Refused
from nighttrain.pipeline.provenance import Provenance, code_used, differing_settings, settings_used
from nighttrain.pipeline.record import Step, reference
from nighttrain.prediction import handles
from nighttrain.prediction.handles import model_of
from nighttrain.releases.release import Lineage, StepRun
from nighttrain.releases.repeats import release_with_the_same_inputs
from nighttrain.reports.result import RowCounts, Scores
from nighttrain.spec.dates import window
from nighttrain.spec.load import changed
from nighttrain.spec.push import OwnStep
from nighttrain.stages import library_versions
from nighttrain.stages.evaluate import evaluate
from nighttrain.stages.export import export
from nighttrain.stages.hand_off import hand_off
from nighttrain.stages.ingest import ingest
from nighttrain.stages.push import Candidate, Occasion, push
from nighttrain.stages.train import train
from nighttrain.stages.tune import tune
from nighttrain.stages.validate import validate
from nighttrain.store import fingerprint
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.training.tuning import RESULT, Tuning
from nighttrain.validation.changes import lateness
from nighttrain.validation.findings import Finding, Findings, stops_and_warnings
from nighttrain.version import __version__
from nighttrain.vertex.jobs import Job
from nighttrain.worker import TENSORFLOW

log = logging.getLogger(__name__)

LIBRARIES = ("tensorflow", "keras", "ai-edge-litert", "ai-edge-quantizer", "numpy", "pyarrow", "pillow")


def _ingest(run: Context) -> Step:
    require_ready(run.spec, run.data_date, run.store.access)
    examples = ingest(run.spec, run.store, run.data_date, run.baseline)
    summary = examples.summary
    return Step(
        key=examples.key,
        cached=examples.cached,
        rows=RowCounts(**summary.rows),
        newest_row=newest_row(summary.origins),
        warnings=summary.warnings,
    )


def _validate(run: Context) -> Step:
    found = validate(run.spec, run.examples, run.baseline)
    findings = [*lateness(run.examples.summary, window(run.spec, run.data_date).last), *found.summary.findings]
    stops, warnings = stops_and_warnings(findings, run.spec.validation, run.force)
    step = Step(
        key=found.key, cached=found.cached, outcome="stopped" if stops else None, reasons=stops, warnings=warnings
    )
    if stops or run.force:
        return step
    repeated = release_with_the_same_inputs(run.spec, run.examples, run.data_date, run.history)
    if repeated is None:
        return step
    reason = (
        f"There is no new or changed data since release {repeated.version}, whose newest row is of "
        f"{repeated.manifest.newest_row}, and no setting has changed. Nothing was trained."
    )
    if repeated.withdrawn:
        reasons = [reason, "That release was rolled back. To train on the same data anyway, run with force."]
        return step.model_copy(update={"outcome": "rejected", "reasons": reasons})
    repeated.verify()
    return step.model_copy(update={"outcome": "unchanged", "reasons": [reason], "release": reference(repeated)})


def _tune(run: Context) -> Step:
    found = tune(run.spec, run.examples, run.data_date, run.baseline, run.record.key, run.awaited)
    if isinstance(found, Job):
        return Step(status="waiting", job=found)
    result = Tuning.read(run.store, f"{found}/{RESULT}")
    assert result.best
    log.info("Tuning on the data of %s chose %s.", result.data_date, result.best.described)
    return Step(key=found, cached=result.data_date != run.data_date)


def _train(run: Context) -> Step:
    inputs = changed(run.spec, run.tuned), run.examples, run.data_date, run.baseline
    model = hand_off(*inputs, run.record.key, run.awaited) if run.spec.train.vertex else train(*inputs)
    if isinstance(model, Job):
        return Step(status="waiting", job=model)
    summary, cached = model.summary, model.cached and not run.awaited
    return Step(
        key=model.key, cached=cached, warnings=summary.warnings, job=run.awaited, tensorboard=summary.tensorboard
    )


def _evaluate(run: Context) -> Step:
    evaluation = run.as_released("evaluate", Evaluation) or evaluate(
        run.spec, run.examples, run.model, run.baseline, run.history.anchor(run.baseline), run.force
    )
    verdict = evaluation.summary.verdict
    findings = [Finding(kind=symptom.kind, message=symptom.message) for symptom in evaluation.summary.symptoms]
    stops, warnings = stops_and_warnings(findings, run.spec.validation, run.force)
    is_the_baseline = run.baseline and run.baseline.entry.model_id == run.model.summary.id
    step = Step(
        key=evaluation.key,
        cached=evaluation.cached,
        reasons=verdict.reasons,
        warnings=[*warnings, *verdict.warnings, *_other_preparation(run)],
        metric=verdict.metric,
        scores=Scores(
            candidate=verdict.metrics, baseline=verdict.metrics if is_the_baseline else verdict.baseline_metrics
        ),
    )
    if stops:
        return step.model_copy(update={"outcome": "stopped", "reasons": stops})
    return step if verdict.passed else run.refusal(step)


def _other_preparation(run: Context) -> list[str]:
    if not (run.baseline and (columns := run.baseline.prepared_otherwise(run.examples.summary))):
        return []
    return [
        f"data.prepare has changed since release {run.baseline.version}, which was scored on tonight's "
        f"{listing(columns)}. If their meaning has changed, it looks worse than it is, and the app must change too."
    ]


def _export(run: Context) -> Step:
    evaluation = run.artifact("evaluate", Evaluation)
    files = run.as_released("export", Exported) or export(
        run.spec, run.examples, run.model, evaluation, run.baseline, run.force
    )
    files.verify()
    exported, chosen, metric = files.summary, files.summary.chosen, evaluation.summary.verdict.metric
    if chosen is None:
        return run.refusal(Step(key=files.key, cached=files.cached, reasons=exported.problems))
    score = f", and scores {metric} {number(chosen.metrics[metric])} in LiteRT alone" if chosen.metrics else ""
    return Step(
        key=files.key,
        cached=files.cached,
        reasons=[f"{MAIN_FILE} is the {chosen.name} variant, has {chosen.size_bytes:,} bytes{score}."],
        warnings=[*exported.problems, *exported.warnings, *chosen.forced],
        scores=Scores(tflite=chosen.metrics),
        libraries=library_versions(*LIBRARIES),
    )


def _push(run: Context) -> Step:
    candidate = Candidate(
        run.examples,
        run.artifact("validate", Findings),
        run.model,
        run.artifact("evaluate", Evaluation),
        run.artifact("export", Exported),
    )
    record, digest = run.record, fingerprint(run.model.summary.id, candidate.export.digest(MAIN_FILE, "tflite/"))
    answer = record.approval if record.approval and record.approval.digest == digest else None
    if answer and not answer.granted:
        why = f"{answer.by} refused it." if answer.by else f"Nobody approved it within {APPROVAL_DAYS} days."
        return run.refusal(Step(reasons=[why]))
    lineage = _lineage(run, candidate)
    occasion = Occasion(
        run.data_date,
        record.run_id,
        record.forced_by,
        answer.by if answer else None,
        lineage,
        record.set_aside,
    )
    promotion = push(run.spec, candidate, run.baseline, occasion)
    release = promotion.release
    approved = [f"{answer.by} approved it."] if answer and promotion.outcome == "pushed" else []
    warnings = []
    if record.approval and not answer and promotion.outcome == "pending":
        warnings.append("The answer that was given is about other files than this run now has. Approve them anew.")
    return Step(
        key=release.entry.key if release else None,
        cached=promotion.outcome == "unchanged",
        outcome=promotion.outcome,
        reasons=[*approved, *promotion.reasons],
        warnings=[*warnings, *_edited_meanwhile(lineage)],
        digest=digest,
        release=reference(release) if release else None,
    )


def _lineage(run: Context, candidate: Candidate) -> Lineage:
    """A stage that ran before an upgrade may have recorded nothing. It is taken to have had today's settings."""
    steps = run.record.steps
    by_stage = {name: step.provenance or Provenance.of(run.spec, name) for name, step in steps.items()}
    checks = {step.key: step.own for step in steps.values() if step.key and step.own}
    return Lineage(
        spec=settings_used(by_stage),
        differing_settings=differing_settings(by_stage),
        sources=candidate.ingest.summary.origins,
        code=code_used(by_stage),
        libraries={"nighttrain": __version__, **steps["export"].libraries},
        artifacts={stage: artifact.key for stage, artifact in vars(candidate).items()}
        | {check.name: key for key, check in checks.items()},
        tuned=run.tuned,
        steps=list(checks.values()),
    )


def _edited_meanwhile(lineage: Lineage) -> list[str]:
    keys = dict.fromkeys(key for of_stage in lineage.differing_settings.values() for key in of_stage)
    if not keys:
        return []
    return [f"The spec was edited during this run: {listing(keys)}. Stages that had finished were not run again."]


def _own(run: Context, step: OwnStep) -> Step:
    """A check is given the candidate, and an action the release."""
    is_action, records = step in run.spec.push.actions, run.record.steps
    if released := records["push"].release if is_action else None:
        if released.version != run.history.find().version:
            return Step(
                warnings=[f"The action {step.name} was left out: release {released.version} is no longer current."]
            )
        model_key, model = records["push"].key or "", model_of(run.spec, run.history.find(released.version))
    else:
        files = run.artifact("export", Exported)
        tflite, chosen = files.folder / MAIN_FILE, files.summary.chosen
        runners: dict[str, Runner] = {
            "tflite": LiteModel(tflite),
            "savedmodel": SavedModel(run.model.folder / SAVED_MODEL),
        }
        metrics, signature = (chosen and chosen.metrics) or {}, run.model.summary.signature
        model_key, model = (
            files.key,
            handles.Model(None, run.data_date, metrics, tflite, run.spec, signature, run.examples.summary, runners),
        )
    examples = run.examples.key, handles.Examples(run.examples, run.spec.timezone)
    call = Call(
        run.spec,
        step,
        run.store,
        run.data_date,
        artifacts={handles.Model: (model_key, model), handles.Examples: examples},
        earlier={name: run.artifact(name, StepRun) for name in step.fed_by.values()},
        occasion=model_key if is_action else None,
    )
    try:
        made = TENSORFLOW.call(call.run)
    except Refused as no:
        if is_action:
            raise StageError(f"The action {step.name} failed: {no.run.refusal}") from None
        return run.refusal(Step(reasons=[f"The check {step.name} says no: {no.run.refusal}"], own=no.run))
    return Step(key=made.key, cached=made.cached, own=made.summary)


def execute_step(name: str, run: Context) -> Step:
    own = next((step for step in run.spec.push.steps if step.name == name), None)
    provenance = Provenance.of(run.spec, name)
    step = _own(run, own) if own else _STEPS[name](run)
    return step.model_copy(update={"provenance": provenance})


_STEPS: dict[str, Callable[[Context], Step]] = {
    "ingest": _ingest,
    "validate": _validate,
    "tune": _tune,
    "train": _train,
    "evaluate": _evaluate,
    "export": _export,
    "push": _push,
}
