"""Push: the release."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from nighttrain.errors import NighttrainError, StageError
from nighttrain.evaluation.gate import judge
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.evaluation.verdict import Check, Evaluation, Verdict
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.lite.runtime import LiteModel
from nighttrain.lite.variants import MAIN_FILE, Exported
from nighttrain.releases.promotion import Promotion, Proposal, promote
from nighttrain.releases.publishing import publish
from nighttrain.releases.release import STATISTICS, Lineage, Manifest, Release
from nighttrain.releases.scoring import score_release
from nighttrain.spec import Spec
from nighttrain.store import Artifact, Draft
from nighttrain.store.artifacts import SUMMARY
from nighttrain.tasks.model_files import WEIGHTS
from nighttrain.tasks.signature import TrainedModel
from nighttrain.validation.findings import Findings
from nighttrain.validation.schema_file import SCHEMA_FILE


@dataclass(frozen=True)
class Candidate:
    """The artifacts of a run that has passed every gate."""

    ingest: ExamplesArtifact
    validate: Artifact[Findings]
    train: TrainedModel
    evaluate: Artifact[Evaluation]
    export: Artifact[Exported]


@dataclass(frozen=True)
class Occasion:
    data_date: date
    run_id: str
    forced_by: str | None
    approved_by: str | None
    lineage: Lineage
    set_aside: list[int]
    """The damaged releases that a forced run goes on without."""


class Unpublished(StageError):
    """The release was made, and then `serving_dir` or the registry failed."""

    def __init__(self, release: Release, cause: Exception) -> None:
        super().__init__(f"{cause}\nRelease {release.version} stands. To finish, run the push again.")
        self.release = release


def push(spec: Spec, candidate: Candidate, baseline: Release | None, occasion: Occasion) -> Promotion:
    """Make the candidate the current release, unless that would go backwards or past one that it has not beaten."""
    store, model, verdict = candidate.ingest.store, candidate.train, candidate.evaluate.summary.verdict
    chosen = candidate.export.summary.chosen
    assert chosen, "Only a run whose export passed reaches push."

    def write_files(draft: Draft) -> None:
        for verified in (candidate.validate, model, candidate.export):
            verified.verify()
        draft.include(candidate.ingest, SUMMARY, STATISTICS)  # Opening the artifact has verified its summary.
        draft.include(candidate.validate, SCHEMA_FILE, SCHEMA_FILE)
        for artifact in (model, candidate.export):
            for name in set(artifact.files) - {SUMMARY}:
                draft.include(artifact, name, name)

    def compare(current: Release) -> Verdict:
        if candidate.export.summary.flex_ops:
            why = "A file with Flex ops cannot be run for that. Run again to compare the SavedModels."
            return verdict.model_copy(update={"checks": [Check(kind="baseline", status="failed", sentence=why)]})
        test = TestSet(spec, candidate.ingest)
        ours = test.predictions(
            ScoredModel(
                "the candidate's file", model.summary, model.folder, LiteModel(candidate.export.folder / MAIN_FILE)
            )
        )
        theirs = score_release("the current file", current, "tflite", candidate.ingest, test)
        return judge(spec.evaluate, test.rows, ours, theirs, None, force=bool(occasion.forced_by))

    manifest = Manifest(
        pipeline=spec.name,
        data_date=occasion.data_date,
        run_id=occasion.run_id,
        created=datetime.now(UTC),
        forced_by=occasion.forced_by,
        approved_by=occasion.approved_by,
        reasons=verdict.reasons,
        metric=verdict.metric,
        metrics={"candidate": verdict.metrics, "baseline": verdict.baseline_metrics, "tflite": chosen.metrics},
        baseline_name=verdict.baseline_name,
        model=model.summary,
        export=candidate.export.summary,
        lineage=occasion.lineage,
        preparation=candidate.ingest.summary.preparation,
    )
    held = spec.push.approval and not occasion.approved_by
    proposal = Proposal(
        manifest, write_files, baseline, verdict.beats_anchor, compare, held, occasion.set_aside, model.files[WEIGHTS]
    )
    promotion = promote(store, proposal)
    try:
        publish(spec, store, promotion.release)
    except (NighttrainError, OSError) as error:
        if promotion.release and promotion.outcome == "pushed":
            raise Unpublished(promotion.release, error) from None
        raise
    return promotion
