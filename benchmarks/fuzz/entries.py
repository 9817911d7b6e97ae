"""How an input gets into the product: by the functions that the commands call."""

import json
import tempfile
from datetime import date
from pathlib import Path

from benchmarks.fuzz.inputs import DATA, MODEL, OVERRIDES, SPEC
from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.commands.preview import preview_file
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.patterns import on_disk
from nighttrain.lite.inspection import inspect_file
from nighttrain.spec import load_spec, parse_overrides
from nighttrain.spec.dates import data_date, window
from nighttrain.stages.ingest import ingest
from nighttrain.store import fingerprint, in_bucket, open_store

_DAY = date(2024, 3, 1)


def read_data(folder: Path) -> None:
    """The whole ingest stage if the input has a spec, else `preview --json`: reading, types and rows."""
    if (folder / SPEC).exists():
        with tempfile.TemporaryDirectory(dir=folder) as store:
            ingest(load_spec(folder / SPEC), open_store(store, "fuzz"), _DAY, None)
    else:
        json.dumps(preview_file(folder / DATA, 100).rows)


def read_spec(folder: Path) -> None:
    """All that a run does with a spec before it opens a source. The places that a fuzzed spec names are not touched."""
    assignments = json.loads((folder / OVERRIDES).read_bytes()) if (folder / OVERRIDES).exists() else []
    spec = load_spec(folder / SPEC, parse_overrides(assignments))
    if not in_bucket(spec.data.source):
        on_disk(IngestSettings.of(spec, DEFAULT_ACCESS), spec.data.source)
    fingerprint(spec.model_dump(mode="json"))
    window(spec, data_date(spec, _DAY))


def read_tflite(folder: Path) -> None:
    """`inspect --json`, with its trial run in the LiteRT worker."""
    json.dumps(inspect_file(folder / MODEL).model_dump(mode="json"))
