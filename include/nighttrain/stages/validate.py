"""Validate: whether tonight's data is fit to train on."""

from collections.abc import Iterator

from nighttrain.features.category.class_names import is_among
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.store import Artifact, Draft, build_artifact
from nighttrain.validation.changes import schema_changes
from nighttrain.validation.drift import find_drift
from nighttrain.validation.findings import Finding, Findings
from nighttrain.validation.leaks import advice
from nighttrain.validation.renames import class_changes
from nighttrain.validation.schema_file import SCHEMA_FILE, load_reviewed, schema_yaml

REVISION = 2


def validate(spec: Spec, examples: ExamplesArtifact, baseline: Release | None) -> Artifact[Findings]:
    """Hold the data to the reviewed schema and to the baseline's, and look for drift and leaks."""
    summary, reviewed = examples.summary, load_reviewed(spec)
    if baseline and baseline.manifest.lineage.artifacts.get("ingest") == examples.key:
        baseline = None  # It was made from these very examples.

    def build(draft: Draft) -> Findings:
        (draft.folder / SCHEMA_FILE).write_text(schema_yaml(summary), "utf-8")
        before = baseline.examples if baseline else None
        drifted, table = find_drift(summary, before)
        findings = [
            *(reviewed.violations(summary, str(spec.validation.schema_file)) if reviewed else ()),
            *(schema_changes(summary, before, f"release {baseline.version}") if baseline and before else ()),
            *(_class_changes(spec, summary, baseline) if baseline else ()),
            *drifted,
            *_advice(examples).summary.findings,
        ]
        return Findings(findings=findings, drift=table)

    inputs = [REVISION, examples.fingerprint, reviewed, spec.data.retired_classes, baseline and baseline.entry.key]
    return build_artifact(examples.store, "validate", inputs, Findings, build)


def _class_changes(spec: Spec, examples: ExamplesSummary, baseline: Release) -> Iterator[Finding]:
    known = baseline.manifest.model.signature.task.class_names
    if baseline.examples and baseline.examples.columns.label == examples.columns.label:
        retired = [name for name in known if is_among(name, spec.data.retired_classes)]
        yield from class_changes(examples, baseline.examples, known, retired)


def _advice(examples: ExamplesArtifact) -> Artifact[Findings]:
    """It alone reads records, and is the same whatever the baseline. So it is stored apart."""

    def build(_: Draft) -> Findings:
        return Findings(findings=[Finding(kind="advice", message=message) for message in advice(examples)], drift=[])

    return build_artifact(examples.store, "advice", [REVISION, examples.fingerprint], Findings, build)
