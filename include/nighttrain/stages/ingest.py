"""Ingest: from the sources to TFRecords."""

from datetime import date

from nighttrain.features.schema import Column, Schema
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.ingest.inference.plan import Expected
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.partitions.assembly import build_examples
from nighttrain.ingest.settings import IngestSettings
from nighttrain.releases.release import Release
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.store import Store
from nighttrain.validation.schema_file import load_reviewed


def ingest(spec: Spec, store: Store, data_date: date, baseline: Release | None) -> ExamplesArtifact:
    """Read the days of the window, split their rows, and write them as records with their statistics."""
    return build_examples(
        Ingestion(IngestSettings.of(spec, store.access), window(spec, data_date), expectations(spec, baseline), store)
    )


def expectations(spec: Spec, baseline: Release | None) -> Expected:
    reviewed = load_reviewed(spec)
    listed = reviewed.classes if reviewed else ()
    expected = Expected(TASK_KEYS[spec.task].label_type, reviewed.as_schema() if reviewed else None, classes=listed)
    if baseline is None:
        return expected
    signature = baseline.manifest.model.signature
    schema = Schema(
        features=tuple(signature.columns), label=Column(name=signature.label, type=signature.task.label_type)
    )
    return Expected(expected.label_type, expected.reviewed, schema, (*listed, *signature.task.class_names))


def ingest_share(spec: Spec, store: Store, data_date: date, baseline: Release | None, share: int, shares: int) -> int:
    """Write every `shares`-th partition, for `ingest` to find stored. Returns how many were not stored before."""
    ingestion = Ingestion(
        IngestSettings.of(spec, store.access), window(spec, data_date), expectations(spec, baseline), store
    )
    own = slice(share, None, shares)
    return sum(not partition.cached for partition in ingestion.partitions(*ingestion.plan(own), own))
