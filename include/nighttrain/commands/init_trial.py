"""Trying a proposed spec on its data, as far as that is possible without training."""

from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.commands.preview import ScannedFiles
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.partitions.merge import build_examples
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.dates import Window
from nighttrain.spec.load import restore_spec
from nighttrain.stages.ingest import expectations
from nighttrain.stages.train.planning import planned_model
from nighttrain.store import open_store
from nighttrain.tasks.registry import parts_for

_MOST_ROWS_TO_INGEST = 2000


def try_spec(text: str, output: Path, scanned: ScannedFiles) -> None:
    """Raise what a run would raise before training. A large data set is only profiled, since records take space."""
    spec = restore_spec(yaml.load(text, yaml.BaseLoader), output.absolute())
    settings, expected = IngestSettings.of(spec, DEFAULT_ACCESS), expectations(spec, None)
    if sum(profile.rows for _, profile in scanned.profiled) > _MOST_ROWS_TO_INGEST:
        plan, _ = Ingestion(settings, Window(), expected, None).plan()
        parts_for(spec.task, plan.schema).planner.check(spec, plan.schema, sorted(plan.classes))
        return
    with TemporaryDirectory() as scratch:
        examples = build_examples(Ingestion(settings, Window(), expected, open_store(scratch, spec.name)))
        planned_model(spec, examples, None)
