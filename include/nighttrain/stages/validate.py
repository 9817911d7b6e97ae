"""Validate decides whether tonight's data is fit to train on."""

from collections.abc import Iterator

from nighttrain.features.category.class_names import is_among, removed_classes
from nighttrain.features.image.ranges import contrast_warnings
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.ingest.series.stored import panel_of
from nighttrain.releases.release import Release
from nighttrain.releases.repeats import release_with_the_same_inputs
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.stages import monitor
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.train.planning import planned_pixel_range
from nighttrain.store import Artifact, Draft, build_artifact
from nighttrain.validation.changes import lateness, schema_changes
from nighttrain.validation.drift import find_drift
from nighttrain.validation.findings import Finding, Findings, stops_and_warnings
from nighttrain.validation.label_lists import broken_label_lists
from nighttrain.validation.leaks import advice
from nighttrain.validation.learnability import lopsided_test_split, only_ids, untested_classes
from nighttrain.validation.renames import class_changes
from nighttrain.validation.schema_file import SCHEMA_FILE, load_reviewed, schema_yaml
from nighttrain.validation.series import series_findings

REVISION = 5


def run(context: StageContext) -> StageResult:
    spec, examples = context.spec, context.examples
    artifact = validate(spec, examples, context.baseline)
    findings = [*lateness(examples.summary, window(spec, context.data_date).last), *artifact.summary.findings]
    stops, warnings = stops_and_warnings(findings, spec.validation, context.force)
    before = context.baseline.manifest.model.signature if context.baseline else None
    warnings += contrast_warnings(examples.summary.train, planned_pixel_range(spec, examples, before))
    if spec.monitor.on_drop == "stop" and not context.force:
        stops += _drop_of_the_live_score(context)
    result = StageResult(key=artifact.key, cached=artifact.cached, warnings=warnings)
    if stops:
        return result.ending("stopped", stops)
    if context.force:
        return result
    release = release_with_the_same_inputs(spec, examples, context.data_date, context.history)
    return _nothing_new(result, release) if release else result


def _drop_of_the_live_score(context: StageContext) -> list[str]:
    monitored = monitor.run(context)
    if not (monitored.live and monitored.live.dropped):
        return []
    return [
        f"{monitored.warnings[0]} monitor.on_drop is stop. Check the new data and its labels. To retrain on it anyway, "
        "run with --force (in Airflow, set force)."
    ]


def _nothing_new(result: StageResult, release: Release) -> StageResult:
    """End a run that has the same data and the same settings as a release had."""
    reason = (
        f"There is no new or changed data since release {release.version}, whose newest row is of "
        f"{release.manifest.newest_row}, and no setting has changed. Nothing was trained."
    )
    if release.withdrawn:
        advice = "That release was rolled back. To train on the same data anyway, run with force."
        return result.ending("rejected", [reason, advice])
    release.verify()
    return result.ending("unchanged", [reason], release)


def validate(spec: Spec, examples: ExamplesArtifact, baseline: Release | None) -> Artifact[Findings]:
    """Check the data against the reviewed schema and the baseline's schema, and look for drift and leakage."""
    summary, reviewed = examples.summary, load_reviewed(spec)
    if baseline and baseline.manifest.lineage.artifacts.get("ingest") == examples.key:
        baseline = None  # It was trained on these same examples, so there is nothing to compare.

    def build(draft: Draft) -> Findings:
        (draft.folder / SCHEMA_FILE).write_text(schema_yaml(summary), "utf-8")
        before = baseline.examples if baseline else None
        drifted, table = find_drift(summary, before)
        findings = [
            *(reviewed.violations(summary, str(spec.validation.schema_file)) if reviewed else ()),
            *(schema_changes(summary, before, f"release {baseline.version}") if baseline and before else ()),
            *(_class_changes(spec, summary, baseline) if baseline else ()),
            *drifted,
            *_advice(spec, examples).summary.findings,
        ]
        return Findings(findings=findings, drift=table)

    inputs = [REVISION, examples.fingerprint, reviewed, removed_classes(spec.data), baseline and baseline.entry.key]
    return build_artifact(examples.store, "validate", inputs, Findings, build)


def _class_changes(spec: Spec, examples: ExamplesSummary, baseline: Release) -> Iterator[Finding]:
    known = baseline.manifest.model.signature.task.class_names
    if baseline.examples and baseline.examples.columns.label == examples.columns.label:
        removed = [name for name in known if is_among(name, removed_classes(spec.data))]
        yield from class_changes(examples, baseline.examples, known, removed)
        yield from broken_label_lists(examples, baseline.examples, known)


def _advice(spec: Spec, examples: ExamplesArtifact) -> Artifact[Findings]:
    """Look for leakage. This is a separate artifact because it reads the records and needs no baseline."""
    by_time = spec.data.split.by == "time"

    def build(_: Draft) -> Findings:
        if examples.summary.columns.timeline:  # The panel lets nothing leak, and the other checks are for single rows.
            return Findings(findings=list(series_findings(panel_of(examples, spec.timezone))), drift=[])
        leaks = [Finding(kind="advice", message=message) for message in advice(examples)]
        of_the_test_split = [*untested_classes(examples, by_time), *lopsided_test_split(examples)]
        return Findings(findings=[*only_ids(examples.summary), *of_the_test_split, *leaks], drift=[])

    return build_artifact(examples.store, "advice", [REVISION, examples.fingerprint, by_time], Findings, build)
