"""Push makes the candidate the current release."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from nighttrain.errors import NighttrainError, StageError, listing
from nighttrain.evaluation.gate import judge
from nighttrain.evaluation.open_test_set import open_test_set
from nighttrain.evaluation.test_set import ScoredModel
from nighttrain.evaluation.verdict import Check, Evaluation, Verdict
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.lite.runtime import file_runner
from nighttrain.lite.variants import MAIN_FILE, Exported
from nighttrain.releases.history import History
from nighttrain.releases.promotion import Promotion, Proposal, promote
from nighttrain.releases.publishing import publish
from nighttrain.releases.publishing.rollout import describe_rollout
from nighttrain.releases.release import STATISTICS, Lineage, Manifest, Release
from nighttrain.releases.scoring import score_release
from nighttrain.reports.result import Outcome, Result
from nighttrain.spec.sections.push import APPROVAL_DAYS
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.provenance import Provenance, code_used, differing_settings, settings_used
from nighttrain.stages.base.result import StageResult, release_reference
from nighttrain.stages.export import ExportResult
from nighttrain.stages.own_step import OwnStepResult
from nighttrain.stages.train import tuned_settings
from nighttrain.store import Artifact, Document, Draft, Store, fingerprint
from nighttrain.store.artifacts import SUMMARY
from nighttrain.store.documents import Damaged
from nighttrain.store.folders import REFUSALS
from nighttrain.tasks.model_files import PORTABLE_MODEL, WEIGHTS
from nighttrain.tasks.signature import TrainedModel
from nighttrain.validation.findings import Findings
from nighttrain.validation.schema_file import SCHEMA_FILE
from nighttrain.version import __version__


class PushResult(StageResult):
    digest: str
    """The digest of the model and its TFLite files. An approval counts only if it was given for this digest."""
    contract: int | None = None
    approved_by: str | None = None

    def add_to(self, result: Result) -> Result:
        return result.model_copy(update={"contract": self.contract or result.contract})


class Refusal(Document):
    """The last time that a person refused a model. A later request for the same model mentions it."""

    by: str
    at: datetime
    run_id: str


class PublishingError(StageError):
    """The release was made, and then updating `serving_dir`, the registry or the site failed."""

    def __init__(self, release: Release, cause: Exception) -> None:
        super().__init__(f"{cause}\nRelease {release.version} stands. To finish, run the push again.")
        self.release = release


@dataclass(frozen=True)
class Candidate:
    """The artifacts of a run that has passed every gate, by the stage that made each."""

    ingest: ExamplesArtifact
    validate: Artifact[Findings]
    train: TrainedModel
    evaluate: Artifact[Evaluation]
    export: Artifact[Exported]


def run(context: StageContext) -> PushResult:
    candidate = Candidate(
        context.examples,
        context.artifact("validate", Findings),
        context.model,
        context.artifact("evaluate", Evaluation),
        context.artifact("export", Exported),
    )
    digest = fingerprint(context.model.summary.id, candidate.export.digest(MAIN_FILE, "tflite/"))
    approval = context.run.approval
    answer = approval if approval and approval.digest == digest else None
    refusal_key = f"{REFUSALS}/{digest}.json"
    if answer and not answer.granted:
        if answer.by:
            refusal = Refusal(by=answer.by, at=answer.at, run_id=context.run.run_id)
            context.store.replace(refusal_key, refusal.to_bytes())
        reason = f"{answer.by} refused it." if answer.by else f"Nobody approved it within {APPROVAL_DAYS} days."
        return context.reject(PushResult(reasons=[reason], digest=digest))

    lineage = _lineage(context, candidate)
    promotion = push(context, candidate, lineage, approved_by=answer.by if answer else None)
    if context.run.experiment:
        outcome: Outcome = promotion.outcome if promotion.outcome in ("rejected", "unchanged") else "passed"
        return PushResult(outcome=outcome, reasons=promotion.reasons, digest=digest)
    reasons, warnings = list(promotion.reasons), _edit_warnings(lineage)
    approved_by = _approver(promotion)
    if approved_by:
        reasons.insert(0, f"{approved_by} approved it.")
    if promotion.outcome == "pending":
        warnings[:0] = _refusal_warnings(context.store, refusal_key)
    if context.spec.push.publish and promotion.release and promotion.outcome == "pushed":
        reasons.append(describe_rollout(History.read(context.store), promotion.release))
    if approval and not answer and promotion.outcome == "pending":
        warnings.insert(0, "The approval was given for other files than this run now has. Approve the new files.")
    return PushResult(
        key=promotion.release.entry.key if promotion.release else None,
        cached=promotion.outcome == "unchanged",
        outcome=promotion.outcome,
        reasons=reasons,
        warnings=warnings,
        release=release_reference(promotion.release) if promotion.release else None,
        digest=digest,
        approved_by=approved_by,
        contract=promotion.release.entry.contract if promotion.release else None,
    )


def push(context: StageContext, candidate: Candidate, lineage: Lineage, approved_by: str | None) -> Promotion:
    """Release the candidate, unless that would go back in time or replace a release that it was not compared with.

    An experiment goes through the same checks, and stops just before the commit.
    """
    spec, verdict = context.spec, candidate.evaluate.summary.verdict
    chosen = candidate.export.summary.chosen
    assert chosen, "Only a run whose export passed reaches push."
    manifest = Manifest(
        pipeline=spec.name,
        data_date=context.data_date,
        run_id=context.run.run_id,
        created=datetime.now(UTC),
        forced_by=context.run.forced_by,
        approved_by=approved_by,
        reasons=verdict.reasons,
        metric=verdict.metric,
        metrics={"candidate": verdict.metrics, "baseline": verdict.baseline_metrics, "tflite": chosen.metrics},
        baseline_name=verdict.baseline_name,
        model=candidate.train.summary,
        export=candidate.export.summary,
        lineage=lineage,
        preparation=candidate.ingest.summary.preparation,
    )
    proposal = Proposal(
        manifest,
        partial(_write_files, candidate),
        context.baseline,
        verdict.beats_anchor,
        partial(_compare_with_current, context, candidate),
        bool(context.run.experiment) or (spec.push.approval and not approved_by),
        context.run.set_aside,
        candidate.train.files[WEIGHTS],
    )
    promotion = promote(context.store, proposal)
    if context.run.experiment:
        return promotion
    try:
        # A run that has made no release, such as a backfill, begins no rollout.
        publish(spec, context.store, promotion.release, context.data_date if promotion.release else None)
    except (NighttrainError, OSError) as error:
        if promotion.release and promotion.outcome == "pushed":
            raise PublishingError(promotion.release, error) from None
        raise
    return promotion


def _approver(promotion: Promotion) -> str | None:
    """Return who approved the run's release. The manifest still has the name after the run has been cleared."""
    release = promotion.release if promotion.outcome == "pushed" else None
    return release.manifest.approved_by if release and not release.pruned and release.has_intact_manifest else None


def _refusal_warnings(store: Store, key: str) -> list[str]:
    try:
        refusal = Refusal.find(store, key)
    except Damaged:
        return [f"This same model was refused before. Its record, {store.uri(key)}, is damaged."]
    if refusal is None:
        return []
    return [f"{refusal.by} refused this same model on {refusal.at:%Y-%m-%d at %H:%M} UTC, in the run {refusal.run_id}."]


def _write_files(candidate: Candidate, draft: Draft) -> None:
    for verified in (candidate.validate, candidate.train, candidate.export):
        verified.verify()
    draft.include(candidate.ingest, SUMMARY, STATISTICS)  # Opening the artifact has verified its summary.
    draft.include(candidate.validate, SCHEMA_FILE, SCHEMA_FILE)
    for artifact in (candidate.train, candidate.export):
        for name in artifact.files:
            if name != SUMMARY and not name.startswith(f"{PORTABLE_MODEL}/"):
                draft.include(artifact, name, name)


def _compare_with_current(context: StageContext, candidate: Candidate, current: Release) -> Verdict:
    """Compare the TFLite files of the candidate and of a release that was made while this run was under way."""
    if candidate.export.summary.flex_ops:
        reason = "A file with Flex ops cannot be run for that. Run again to compare the SavedModels."
        check = Check(kind="baseline", status="failed", sentence=reason)
        return candidate.evaluate.summary.verdict.model_copy(update={"checks": [check]})
    test, model = open_test_set(context.spec, candidate.ingest), candidate.train
    file = file_runner(candidate.export.folder / MAIN_FILE, model.summary.signature, candidate.export.summary.portable)
    of_candidate = test.predictions(ScoredModel("the candidate's file", model.summary, model.folder, file))
    of_current = score_release("the current file", current, "tflite", test)
    return judge(context.spec.evaluate, test.rows, of_candidate, of_current, None, context.force)


def _lineage(context: StageContext, candidate: Candidate) -> Lineage:
    # A stage that ran before an upgrade may have recorded nothing. It is taken to have had today's settings.
    by_stage = {
        stage: record.provenance or Provenance.of(context.spec, stage) for stage, record in context.earlier.items()
    }
    by_stage[context.stage] = Provenance.of(context.spec, context.stage)
    checks = [result for result in context.results.values() if isinstance(result, OwnStepResult)]
    artifacts = {stage: artifact.key for stage, artifact in vars(candidate).items()}
    artifacts |= {check.own.name: check.key for check in checks if check.own and check.key}
    return Lineage(
        spec=settings_used(by_stage),
        differing_settings=differing_settings(by_stage),
        sources=candidate.ingest.summary.origins,
        code=code_used(by_stage),
        libraries={"nighttrain": __version__, **context.result_of("export", ExportResult).libraries},
        artifacts=artifacts,
        tuned=tuned_settings(context),
        steps=[check.own for check in checks if check.own],
    )


def _edit_warnings(lineage: Lineage) -> list[str]:
    keys = dict.fromkeys(key for of_stage in lineage.differing_settings.values() for key in of_stage)
    if not keys:
        return []
    return [f"The spec was edited during this run: {listing(keys)}. Stages that had finished were not run again."]
