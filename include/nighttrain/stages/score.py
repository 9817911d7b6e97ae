"""Score writes a release's predictions for the day's unlabelled rows."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nighttrain.errors import DataError, SpecError, counted
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.files import glob_paths
from nighttrain.ingest.sources.patterns import on_day, on_disk
from nighttrain.prediction.cells import escape_formula
from nighttrain.prediction.forecaster import Forecaster
from nighttrain.prediction.predictor import Predictor
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import release_runner
from nighttrain.reports.result import Result
from nighttrain.spec.sections.data import DATE_MARK
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult
from nighttrain.store import open_folder

RELEASE_COLUMN = "release"
_LAST_SCORED = "last-scored.txt"
_NO_DATA = "tonight's history could not be read"


class ScoreResult(StageResult):
    output: str | None = None
    version: int | None = None
    """The release that made the predictions."""
    rows: int = 0

    def add_to(self, result: Result) -> Result:
        return result.model_copy(update={"predictions": self.output})


def run(context: StageContext) -> ScoreResult:
    settings, day = context.spec.score, context.run.data_date
    assert settings
    if day is None:
        return ScoreResult()  # The run was stopped before it had a date.
    in_force = [each for each in context.history.releases if not each.withdrawn and each.entry.data_date <= day]
    release = in_force[-1] if in_force else None
    if release is None:
        return ScoreResult(warnings=[f"No predictions were written, because no release was in force on {day}."])
    if release.pruned:
        return ScoreResult(warnings=[f"No predictions were written, because release {release.version} was pruned."])
    last_scored = (context.store.read(_LAST_SCORED) or b"").decode()
    if last_scored > str(day) and not DATE_MARK.search(settings.output):
        return ScoreResult(warnings=["No predictions were written, because they would replace those of a later day."])

    signature = release.manifest.model.signature
    if signature.history:
        problems = signature.mismatches(context.examples.summary.columns) if "ingest" in context.results else [_NO_DATA]
        if problems:
            return ScoreResult(warnings=[f"Release {release.version} made no forecasts, because {problems[0]}."])

    columns = _predictions(context, release, settings.source and on_day(settings.source, day))
    output = context.spec.locate(on_day(settings.output, day))
    folder, _, name = output.rpartition("/")
    content = _as_parquet(columns) if output.endswith(".parquet") else _as_csv(columns)
    open_folder(folder, context.store.access).replace(name, content)
    context.store.replace(_LAST_SCORED, max(last_scored, str(day)).encode())

    rows, errors = len(columns["error"]), sum(error is not None for error in columns["error"])
    unread = f"{counted(errors, 'row')} of {output} got no prediction. The error column says why."
    return ScoreResult(
        reasons=[f"Release {release.version} predicted {counted(rows - errors, 'row')}, which are in {output}."],
        warnings=[unread] if errors else [],
        output=output,
        version=release.version,
        rows=rows,
    )


def _predictions(context: StageContext, release: Release, source: str | None) -> dict[str, list]:
    spec, signature = context.spec, release.manifest.model.signature
    path = _existing(context, source) if source else None
    run = release_runner(release, "savedmodel" if release.manifest.export.flex_ops else "tflite")
    predictor: Predictor | Forecaster
    if path and not signature.history:
        predictor = Predictor(spec, signature, run, release.examples, path)
    else:
        predictor = Forecaster(spec, signature, run, release.examples, path, history=context.examples)
    columns: dict[str, list] = {name: [] for name in predictor.columns}
    for row in predictor.rows():
        for name, values in columns.items():
            values.append(row.get(name))
    return columns | {RELEASE_COLUMN: [release.version] * len(columns["error"])}


def _existing(context: StageContext, source: str) -> Path:
    spec = context.spec
    path = on_disk(IngestSettings.of(spec, context.store.access), source)
    if not glob_paths(path):
        raise DataError(
            f"{spec.file.name}: score.source is {spec.locate(source)}, and nothing is there, so no predictions were "
            "written. Run again when it has come or, in Airflow, clear score."
        )
    return path


def _as_parquet(columns: Mapping[str, list]) -> bytes:
    """The error column is text even on a day without errors, so that the files of all days have one schema."""
    arrays = {name: pa.array(values, pa.string() if name == "error" else None) for name, values in columns.items()}
    buffer = io.BytesIO()
    pq.write_table(pa.table(arrays), buffer)
    return buffer.getvalue()


def _as_csv(columns: Mapping[str, list]) -> bytes:
    if any(isinstance(value, bytes) for value in columns["prediction"]):
        raise SpecError("The predictions are pictures, which a CSV file cannot hold. End score.output in .parquet.")
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue().encode()
