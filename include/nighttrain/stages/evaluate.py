"""Evaluate: the candidate against the baseline."""

from collections.abc import Iterator

import numpy as np

from nighttrain.evaluation.baseline_health import baseline_symptoms
from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.gate import judge
from nighttrain.evaluation.mistakes import worst_mistakes
from nighttrain.evaluation.new_days import NewDays
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.test_set import Runner, ScoredModel, TestSet
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import release_runner, score_release
from nighttrain.spec import Spec
from nighttrain.stages import library_versions
from nighttrain.store import Artifact, Draft, build_artifact, fingerprint
from nighttrain.tasks.base.details import Detail, Picture
from nighttrain.tasks.base.outputs import finite, take
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.tasks.registry import reporting_of
from nighttrain.tasks.signature import ModelSummary, TrainedModel

REVISION = 2
CANDIDATE_OUTPUTS = "candidate.npz"


def evaluate(
    spec: Spec,
    examples: ExamplesArtifact,
    model: TrainedModel,
    baseline: Release | None,
    anchor: Release | None,
    force: bool,
) -> Artifact[Evaluation]:
    """Score the candidate, the baseline and the anchor on the same test rows, and apply the gate."""
    conditions = judged_on(spec, examples, force)

    def build(draft: Draft) -> Evaluation:
        test = TestSet(spec, examples)
        candidate = test.predictions(
            ScoredModel("the candidate", model.summary, model.folder, SavedModel(model.folder / SAVED_MODEL))
        )
        rivals = {
            "baseline": score_release("the baseline", baseline, "savedmodel", examples, test),
            "anchor": score_release("the anchor", anchor, "savedmodel", examples, test),
        }
        verdict = judge(spec.evaluate, test.rows, candidate, rivals["baseline"], rivals["anchor"], force)
        scored = {"candidate": candidate} | {role: a for role, a in rivals.items() if isinstance(a, Predictions)}
        for role, answers in scored.items():
            np.savez(draft.folder / f"{role}.npz", allow_pickle=False, **answers.outputs)
        np.save(draft.folder / "truth.npy", test.rows.truth(candidate.scoring))
        symptoms = []
        if baseline and "baseline" in scored:
            manifest, run = baseline.manifest, release_runner(baseline, "savedmodel")
            new_days = NewDays(examples, manifest.newest_row, manifest.model.signature, run)
            symptoms = list(baseline_symptoms(test, scored["baseline"], verdict.metric, new_days))
        evaluation = Evaluation(judged_on=conditions, verdict=verdict, details=[], mistakes=[], symptoms=symptoms)
        if verdict.metrics[verdict.metric] is None:
            return evaluation
        mistakes = worst_mistakes(test, model.summary.signature, candidate)
        details = [*_showcases(model, baseline if "baseline" in scored else None), *_details(test, scored)]
        return evaluation.model_copy(update={"details": details, "mistakes": mistakes})

    rivals = [release and release.entry.key for release in (baseline, anchor)]
    inputs = [REVISION, library_versions("numpy"), conditions, model.key, rivals]
    return build_artifact(examples.store, "evaluate", inputs, Evaluation, build)


def judged_on(spec: Spec, examples: ExamplesArtifact, force: bool) -> str:
    return fingerprint(examples.digest("test/"), spec.evaluate, force)


def _showcases(model: TrainedModel, baseline: Release | None) -> Iterator[Picture]:
    shown: dict[str, tuple[ModelSummary, Runner]] = {
        "candidate": (model.summary, SavedModel(model.folder / SAVED_MODEL))
    }
    if baseline:
        shown["baseline"] = baseline.manifest.model, release_runner(baseline, "savedmodel")
    for role, (summary, run) in shown.items():
        if picture := reporting_of(summary.signature.task).showcase(run):
            yield Picture.of(f"What the {role} makes of fixed inputs", picture)


def _details(test: TestSet, scored: dict[str, Predictions]) -> list[Detail]:
    """The baseline is drawn beside the candidate where it has the same classes and has seen none of the rows."""
    candidate, baseline = scored["candidate"], scored.get("baseline")
    unseen = np.flatnonzero(candidate.unseen)
    shown = {"candidate": take(candidate.outputs, unseen)}
    comparable = baseline and baseline.task.class_names == candidate.task.class_names and finite(baseline.outputs)
    if baseline and comparable and baseline.unseen[unseen].all():
        shown["baseline"] = take(baseline.outputs, unseen)
    return reporting_of(candidate.task).details(test.rows.truth(candidate.scoring)[unseen], shown)
