"""Running releases on the test rows, so that a candidate can be compared with them."""

from dataclasses import replace
from typing import Literal

from nighttrain.evaluation.gate import ReleasePredictions, Unscorable
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.test_set import Runner, ScoredModel, TestSet
from nighttrain.lite.interpreter import DoesNotRun
from nighttrain.lite.runtime import file_runner
from nighttrain.lite.variants import MAIN_FILE
from nighttrain.releases.release import Release
from nighttrain.tasks.model_files import SAVED_MODEL

Runtime = Literal["savedmodel", "tflite"]


def release_runner(release: Release, runtime: Runtime) -> Runner:
    """Return a function that runs the release. A release without a SavedModel always runs as TFLite."""
    model, folder = release.manifest.model, release.folder
    run: Runner = file_runner(folder / MAIN_FILE, model.signature, release.manifest.export.portable)
    if runtime == "savedmodel" and release.has_saved_model:
        run = SavedModel(folder / SAVED_MODEL)
    return model.adapter.around(run, model.signature.task) if model.adapter else run


def scored_model(role: str, release: Release, runtime: Runtime) -> ScoredModel:
    name = f"{role} (release {release.version})"
    return ScoredModel(name, release.manifest.model, release.folder, release_runner(release, runtime))


def score_release(role: str, release: Release | None, runtime: Runtime, test: TestSet) -> ReleasePredictions:
    if release is None:
        return None
    if release.set_aside:
        return Unscorable(f"{role} (release {release.version})", "its files are damaged")
    scored, summary = scored_model(role, release, runtime), test.examples.summary
    if mismatches := scored.model.signature.mismatches(summary.columns):
        return Unscorable(scored.name, "; ".join(mismatches))
    if set(release.prepared_otherwise(summary)) - {scored.model.signature.label}:
        # Rows are identified by their values, which have changed.
        scored = replace(scored, model=scored.model.model_copy(update={"knows_its_rows": False}))
    try:
        predictions = test.predictions(scored)
    except DoesNotRun as error:
        return Unscorable(scored.name, str(error).rstrip("."))
    recorded_rows = release.examples.rows["test"] if release.examples else 0
    return replace(predictions, recorded_metrics=release.manifest.shipped_metrics, recorded_rows=recorded_rows)
