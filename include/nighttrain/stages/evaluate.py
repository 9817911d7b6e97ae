"""Evaluate compares the candidate with the baseline, and applies the gate."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np

from nighttrain.errors import listing
from nighttrain.evaluation.baseline_health import baseline_symptoms
from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.explanations.importance import permutation_importance
from nighttrain.evaluation.explanations.words import typical_words
from nighttrain.evaluation.gate import judge
from nighttrain.evaluation.mistakes import worst_mistakes
from nighttrain.evaluation.open_test_set import open_test_set
from nighttrain.evaluation.reference import against_the_reference
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.test_set import Runner, ScoredModel, TestSet
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import release_runner, score_release, scored_model
from nighttrain.reports.result import FeatureValue, Result, Scores
from nighttrain.spec import Spec
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.libraries import library_versions
from nighttrain.stages.base.result import StageResult
from nighttrain.store import Artifact, Document, Draft, build_artifact, fingerprint, open_artifact
from nighttrain.store.documents import Damaged
from nighttrain.tasks.base.details import Detail, Picture
from nighttrain.tasks.base.outputs import finite, take
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.tasks.registry import reporting_of
from nighttrain.tasks.signature import ModelSummary, TrainedModel
from nighttrain.validation.findings import Finding, stops_and_warnings

REVISION = 5
CANDIDATE_OUTPUTS = "candidate.npz"

D = TypeVar("D", bound=Document)


class EvaluateResult(StageResult):
    metric: str
    """The metric that decides."""
    scores: Scores
    importance: list[FeatureValue] | None = None

    def add_to(self, result: Result) -> Result:
        return result.model_copy(update={"metrics": self.scores, "importance": self.importance})


def run(context: StageContext) -> EvaluateResult:
    spec, baseline = context.spec, context.baseline
    tuning = context.results.get("tune")
    is_tuned_tonight = tuning is not None and not tuning.cached
    with_reference = is_tuned_tonight if spec.evaluate.reference is None else spec.evaluate.reference
    evaluation = artifact_of_the_identical_release(context, "evaluate", Evaluation) or evaluate(
        spec, context.examples, context.model, baseline, context.history.anchor(baseline), context.force, with_reference
    )
    verdict, importance = evaluation.summary.verdict, evaluation.summary.importance
    findings = [Finding(kind=symptom.kind, message=symptom.message) for symptom in evaluation.summary.symptoms]
    stops, warnings = stops_and_warnings(findings, spec.validation, context.force)
    is_the_baseline = baseline and baseline.entry.model_id == context.model.summary.id
    baseline_metrics = verdict.metrics if is_the_baseline else verdict.baseline_metrics
    result = EvaluateResult(
        key=evaluation.key,
        cached=evaluation.cached,
        reasons=verdict.reasons,
        warnings=[*warnings, *verdict.warnings, *_preparation_warnings(context)],
        metric=verdict.metric,
        scores=Scores(candidate=verdict.metrics, baseline=baseline_metrics or None),
        importance=[FeatureValue(feature=f.feature, value=f.value) for f in importance.features]
        if importance
        else None,
    )
    if stops:
        return result.ending("stopped", stops)
    return result if verdict.passed else context.reject(result)


def evaluate(
    spec: Spec,
    examples: ExamplesArtifact,
    model: TrainedModel,
    baseline: Release | None,
    anchor: Release | None,
    force: bool,
    with_reference: bool = False,
) -> Artifact[Evaluation]:
    """Score the candidate, the baseline and the anchor on the same test rows, and apply the gate."""
    conditions = _conditions(spec, examples, force)

    def build(draft: Draft) -> Evaluation:
        test = open_test_set(spec, examples)
        trained = ScoredModel("the candidate", model.summary, model.folder, SavedModel(model.folder / SAVED_MODEL))
        candidate = test.predictions(trained)
        of_baseline = score_release("the baseline", baseline, "savedmodel", test)
        of_anchor = score_release("the anchor", anchor, "savedmodel", test)
        verdict = judge(spec.evaluate, test.rows, candidate, of_baseline, of_anchor, force)
        by_role = {"candidate": candidate, "baseline": of_baseline, "anchor": of_anchor}
        scored = {role: predictions for role, predictions in by_role.items() if isinstance(predictions, Predictions)}
        for role, predictions in scored.items():
            np.savez(draft.folder / f"{role}.npz", allow_pickle=False, **predictions.outputs)
        np.save(draft.folder / "truth.npy", test.rows.truth(candidate.scoring))
        importance = permutation_importance(test, trained, candidate, verdict.metric)
        symptoms, baseline_importance = [], None
        if baseline and "baseline" in scored:
            released, newest_row = scored_model("the baseline", baseline, "savedmodel"), baseline.manifest.newest_row
            symptoms = list(baseline_symptoms(test, scored["baseline"], released, newest_row, verdict.metric))
            baseline_importance = permutation_importance(test, released, scored["baseline"], verdict.metric, importance)
        evaluation = Evaluation(
            judged_on=conditions,
            verdict=verdict,
            details=[],
            mistakes=[],
            symptoms=symptoms,
            importance=importance,
            baseline_importance=baseline_importance,
        )
        if verdict.metrics[verdict.metric] is None:
            return evaluation
        mistakes = worst_mistakes(test, trained, candidate)
        details = [*_showcases(model, baseline if "baseline" in scored else None), *_details(test, scored)]
        details += typical_words(trained, examples.summary.train)
        reference = against_the_reference(test, candidate, verdict.metric) if with_reference else None
        return evaluation.model_copy(update={"details": details, "mistakes": mistakes, "reference": reference})

    releases = [release and release.entry.key for release in (baseline, anchor)]
    inputs = [REVISION, library_versions("numpy"), conditions, model.key, releases, with_reference]
    return build_artifact(examples.store, "evaluate", inputs, Evaluation, build)


def artifact_of_the_identical_release(context: StageContext, stage: str, summary: type[D]) -> Artifact[D] | None:
    """Return an artifact of the run that released this same model, if the test rows and the gate are unchanged."""
    if context.identical_release is None:
        return None
    keys = context.identical_release.manifest.lineage.artifacts
    with suppress(Damaged):
        evaluation = open_artifact(context.store, keys["evaluate"], Evaluation).summary
        if evaluation.judged_on == _conditions(context.spec, context.examples, context.force):
            return open_artifact(context.store, keys[stage], summary)
    return None


def _conditions(spec: Spec, examples: ExamplesArtifact, force: bool) -> str:
    # A forecast is made from the rows before the test days too.
    timeline = examples.summary.columns.timeline
    rows = [examples.digest("train/", "validation/", "test/"), timeline] if timeline else examples.digest("test/")
    return fingerprint(rows, spec.evaluate, force, *filter(None, [spec.data.weight]))


def _preparation_warnings(context: StageContext) -> list[str]:
    baseline = context.baseline
    columns = baseline.prepared_otherwise(context.examples.summary) if baseline else []
    if not baseline or not columns:
        return []
    return [
        f"data.prepare has changed since release {baseline.version}, which was scored on tonight's "
        f"{listing(columns)}. If their meaning has changed, it looks worse than it is, and the app must change too."
    ]


def _showcases(model: TrainedModel, baseline: Release | None) -> Iterator[Picture]:
    shown: dict[str, tuple[ModelSummary, Runner]] = {
        "candidate": (model.summary, SavedModel(model.folder / SAVED_MODEL))
    }
    if baseline:
        shown["baseline"] = baseline.manifest.model, release_runner(baseline, "savedmodel")
    for role, (summary, runner) in shown.items():
        if picture := reporting_of(summary.signature.task).showcase(runner):
            yield Picture.of(f"What the {role} makes of fixed inputs", picture)


def _details(test: TestSet, scored: dict[str, Predictions]) -> list[Detail]:
    """Return the charts and tables. They show the baseline too if it has the same classes and saw none of the rows."""
    candidate, baseline = scored["candidate"], scored.get("baseline")
    unseen = np.flatnonzero(candidate.unseen)
    shown = {"candidate": take(candidate.outputs, unseen)}
    comparable = baseline and baseline.task.class_names == candidate.task.class_names and finite(baseline.outputs)
    if baseline and comparable and baseline.unseen[unseen].all():
        shown["baseline"] = take(baseline.outputs, unseen)
    truth = test.rows.truth(candidate.scoring)[unseen]
    return reporting_of(candidate.task).details(truth, shown, test.rows.weights_of(unseen)) + test.illustrations(
        candidate
    )
