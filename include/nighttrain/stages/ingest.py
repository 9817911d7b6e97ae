"""Ingest reads the sources and writes TFRecords."""

from dataclasses import replace
from datetime import date

from nighttrain.features.schema import Column, Schema
from nighttrain.ingest.examples import ExamplesArtifact, newest_row
from nighttrain.ingest.inference.features import Expected
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.partitions.merge import build_examples
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.arrival import require_ready
from nighttrain.releases.release import Release
from nighttrain.reports.result import Result, RowCounts
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.store import Store
from nighttrain.validation.schema_file import load_reviewed


class IngestResult(StageResult):
    rows: RowCounts
    newest_row: date | None = None

    def add_to(self, result: Result) -> Result:
        return result.model_copy(update={"rows": self.rows, "newest_row": self.newest_row})

    def describe(self) -> str:
        rows = self.rows
        return (
            f"{rows.train:,} training, {rows.validation:,} validation and {rows.test:,} test rows; "
            f"{rows.skipped:,} skipped"
        )


def run(context: StageContext) -> IngestResult:
    require_ready(context.spec, context.data_date, context.store.access)
    examples = ingest(context.spec, context.store, context.data_date, context.baseline)
    return IngestResult(
        key=examples.key,
        cached=examples.cached,
        warnings=examples.summary.warnings,
        rows=RowCounts(**examples.summary.rows),
        newest_row=newest_row(examples.summary.origins),
    )


def ingest(spec: Spec, store: Store, data_date: date, baseline: Release | None) -> ExamplesArtifact:
    """Read the days of the window, split their rows, and write them as records with their statistics."""
    return build_examples(
        Ingestion(IngestSettings.of(spec, store.access), window(spec, data_date), expectations(spec, baseline), store)
    )


def expectations(spec: Spec, baseline: Release | None) -> Expected:
    """Return the columns and classes that the reviewed schema and the baseline lead us to expect."""
    reviewed = load_reviewed(spec)
    listed = reviewed.classes if reviewed else ()
    expected = Expected(TASK_KEYS[spec.task].label_type, reviewed.as_schema() if reviewed else None, classes=listed)
    expected = replace(expected, keeps_declared_splits=_keeps_declared_splits(spec, baseline))
    if baseline is None:
        return expected
    model = baseline.manifest.model
    signature = model.signature
    expected = replace(expected, is_table=not (signature.image_shape or signature.bulky_input))
    examples = baseline.examples
    preparation = examples.preparation if examples else None
    schema = Schema(
        features=tuple(signature.columns),
        label=Column(name=signature.label, type=signature.task.label_type),
        carried=tuple(item.source for item in signature.ignored),
        hashed=model.split_columns,
        by_position=examples.lists_by_position if examples else (),
    )
    classes = (*listed, *signature.task.class_names)
    return replace(
        expected,
        baseline=schema,
        classes=classes,
        raw_columns=preparation.raw_columns if preparation else (),
        takes_new_columns=model.adapter is not None,
    )


def _keeps_declared_splits(spec: Spec, baseline: Release | None) -> bool:
    """By default a pipeline goes on as it began, since a new split would leave few rows to compare with its release."""
    if spec.data.split.declared is not None:
        return spec.data.split.declared
    return baseline is None or baseline.examples is None or baseline.examples.columns.declared_splits


def ingest_share(spec: Spec, store: Store, data_date: date, baseline: Release | None, share: int, shares: int) -> int:
    """Write one share of the partitions, which `ingest` will then find stored. Return how many were new."""
    ingestion = Ingestion(
        IngestSettings.of(spec, store.access), window(spec, data_date), expectations(spec, baseline), store
    )
    own = slice(share, None, shares)
    return sum(not partition.cached for partition in ingestion.partitions(*ingestion.plan(own), own))
