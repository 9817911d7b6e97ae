"""Making a model that is already in production the first release, so that the first run has to match it."""

import logging
import shutil
from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np

from nighttrain.commands.adopt_inputs import main_output, possible_mappings
from nighttrain.commands.adopt_keras import as_adoptable
from nighttrain.errors import DataError, SpecError
from nighttrain.evaluation.comparison import Metrics
from nighttrain.evaluation.gate import judge
from nighttrain.evaluation.saved_model import SavedModel
from nighttrain.evaluation.test_set import Runner, ScoredModel, TestSet
from nighttrain.evaluation.verdict import Verdict
from nighttrain.features.image import with_pixel_range
from nighttrain.features.schema import fold
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.lite.convert import convert
from nighttrain.lite.inspection import describe, inspect_file
from nighttrain.lite.runtime import LiteModel
from nighttrain.lite.variants import MAIN_FILE, Exported, Variant, flex_refusal, flex_warning
from nighttrain.pipeline.preflight import check_data
from nighttrain.releases.history import History
from nighttrain.releases.promotion import Proposal, promote
from nighttrain.releases.publishing import publish
from nighttrain.releases.release import LABELS, STATISTICS, Lineage, Manifest, Release
from nighttrain.spec import Spec
from nighttrain.stages.ingest import ingest
from nighttrain.store import Draft, Store, fingerprint
from nighttrain.store.artifacts import SUMMARY
from nighttrain.store.checksums import File
from nighttrain.tasks.foreign import Adapter, TensorInfo
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.tasks.registry import TASKS, parts_for
from nighttrain.tasks.signature import ModelSummary, Signature
from nighttrain.version import __version__

log = logging.getLogger(__name__)


def adopt(spec: Spec, store: Store, path: Path, day: date, classes: Sequence[str], user: str) -> Release:
    """Score the model on the test rows of `day`, and make it release 1.

    A model that does not beat the trivial model is refused, because its inputs or outputs are probably being misread.
    """
    if TASKS[spec.task].adoption is None:
        raise SpecError(
            f"{spec.file.name}: a {spec.task} model cannot be adopted, because nothing in its file says what its "
            "outputs mean. Let the first run make release 1, and require your model's score with evaluate.limits."
        )
    if History.read(store).releases:
        raise SpecError(
            f"{store.uri()} already has releases, and adopt can only make the first. Use a new pipeline name or store."
        )
    with TemporaryDirectory() as scratch:
        runnable = as_adoptable(path, Path(scratch))
        return _release(spec, store, path, runnable, day, classes or _classes_beside(path), user)


def _classes_beside(path: Path) -> list[str]:
    """Return the classes in a labels.txt beside the model. Some tools start each line with the class's index."""
    file = path.with_name(LABELS)
    lines = [line.strip() for line in file.read_text("utf-8-sig").splitlines()] if file.is_file() else []
    names = list(filter(None, lines))
    if all(name.startswith(f"{index} ") for index, name in enumerate(names)):
        return [name.partition(" ")[2].strip() for name in names]
    return names


def _release(
    spec: Spec, store: Store, given: Path, path: Path, day: date, classes: Sequence[str], user: str
) -> Release:
    """Release the SavedModel or TFLite file at `path`, which is the `given` model or was exported from it."""
    is_saved_model = path.is_dir()
    run: Runner
    if is_saved_model:
        inputs, outputs = SavedModel(path).tensors()
        converted = convert(path, spec.export.allow_flex)
        if converted.content is None:
            raise SpecError(
                f"{given} was not adopted, because a release needs a TFLite file. {flex_refusal(converted.flex_ops)}"
            )
        run, content = SavedModel(path), converted.content
        found = describe(content, f"The TFLite file of {given}")
    else:
        found = inspect_file(path)
        if not found.runs:
            raise DataError(f"{path} cannot be scored, since it does not run in LiteRT alone. {found.error}")
        run, content, inputs, outputs = LiteModel(path), path.read_bytes(), found.inputs, found.outputs

    examples = ingest(spec, store, day, None)
    files = [File.at(file) for file in sorted(given.rglob("*")) if file.is_file()] or [File.at(given)]
    model, verdict = _best_adapter(spec, examples, day, run, inputs, outputs, classes or found.labels or ())
    flex_ops = dict.fromkeys(found.flex_ops, "unknown")
    scores = None if flex_ops else _scores_of_file(spec, examples, model, content)
    variant = Variant(name=found.quantization, size_bytes=len(content), min_runtime=found.min_runtime, metrics=scores)
    warnings = [flex_warning(flex_ops)] if flex_ops else []

    def write_files(draft: Draft) -> None:
        draft.include(examples, SUMMARY, STATISTICS)
        (draft.folder / MAIN_FILE).write_bytes(content)
        if is_saved_model:
            shutil.copytree(path, draft.folder / SAVED_MODEL)

    def refuse(_: Release) -> Verdict:
        raise SpecError(f"A run has made a release in {store.uri()} meanwhile, and adopt can only make the first.")

    manifest = Manifest(
        pipeline=spec.name,
        data_date=day,
        run_id=f"adopted by {user}",
        created=datetime.now(UTC),
        forced_by=None,
        reasons=[check.sentence for check in verdict.checks],
        metric=verdict.metric,
        metrics={
            "candidate": verdict.metrics,
            "baseline": verdict.baseline_metrics,
            "tflite": scores,
        },
        baseline_name=verdict.baseline_name,
        model=model.model_copy(update={"id": fingerprint(files)}),
        export=Exported(settings="adopted", variants=[variant], flex_ops=flex_ops, warnings=warnings),
        lineage=Lineage(
            spec=spec.model_dump(mode="json"),
            sources=examples.summary.origins,
            code=[],
            libraries={"nighttrain": __version__},
            artifacts={"ingest": examples.key},
        ),
    )
    promotion = promote(store, Proposal(manifest, write_files, None, True, refuse))
    if promotion.release is None:
        raise SpecError(" ".join(promotion.reasons))
    publish(spec, store, data_date=day)
    return promotion.release


def _scores_of_file(spec: Spec, examples: ExamplesArtifact, model: ModelSummary, content: bytes) -> Metrics:
    assert model.adapter
    test, task = TestSet(spec, examples), model.signature.task
    with NamedTemporaryFile(suffix=".tflite") as file:
        Path(file.name).write_bytes(content)
        run = model.adapter.around(LiteModel(Path(file.name)), task)
        predictions = test.predictions(ScoredModel("its file", model, Path(), run))
    return predictions.scoring.measure(test.rows.truth(predictions.scoring), predictions.outputs, test.rows.weights)


def _best_adapter(
    spec: Spec,
    examples: ExamplesArtifact,
    day: date,
    run: Runner,
    inputs: list[TensorInfo],
    outputs: list[TensorInfo],
    classes: Sequence[str],
) -> tuple[ModelSummary, Verdict]:
    """Score each possible way to feed the model, and return the best. A file does not say how to scale its pixels."""
    schema, test = examples.summary.columns, TestSet(spec, examples)
    order = [fold(name) for _, survey in check_data(spec, examples.store, day).profiled for name in survey.columns]
    features = sorted(schema.features, key=lambda column: order.index(fold(column.name)))
    model_inputs, mappings = possible_mappings(inputs, features)
    planner, adoption = parts_for(spec.task, schema).planner, parts_for(spec.task, schema).adoption
    if adoption is None:
        raise SpecError(
            f"{spec.file.name}: a model of several labels a row cannot be adopted, because its file has no thresholds. "
            "Let the first run make release 1, and require your model's score with evaluate.limits."
        )
    recipe = planner.recipe(spec, examples.summary, model_inputs[0].shape)
    task = adoption.task_of(planner.fit(spec, examples, None, recipe), classes)
    scaled_inputs = with_pixel_range(model_inputs, spec.data.pixel_range)
    signature = Signature.model_validate(
        {"inputs": scaled_inputs, "label": schema.label.name, "timezone": spec.timezone, "task": task}
    )
    without_limits = spec.evaluate.model_copy(update={"limits": {}})
    attempts = []
    for wires in mappings:
        adapter = Adapter(wires=wires, output=main_output(outputs))
        raw = np.concatenate([adapter.raw(run, feed) for feed in test.feeds(signature)])
        adapter = adapter.model_copy(update={"logits": bool(raw.min() < 0 or raw.max() > 1)})
        model = ModelSummary(id="", signature=signature, knows_its_rows=False, adapter=adapter)
        predictions = test.predictions(ScoredModel("the adopted model", model, Path(), adapter.around(run, task)))
        attempts.append((model, judge(without_limits, test.rows, predictions, baseline=None, anchor=None, force=False)))

    def gain(verdict: Verdict) -> float:
        return next(check.comparison.gain or 0 for check in verdict.checks if check.comparison)

    model, verdict = max(attempts, key=lambda attempt: (attempt[1].passed, gain(attempt[1])))
    if not verdict.passed:
        raise DataError(
            f"The model was not adopted. {verdict.reasons[0]}\nIt is probably being misread: it must take raw values, "
            "with its preprocessing inside, and its classes must be in the order of --classes."
        )
    if model.adapter and (scale := model.adapter.wires[0].pixel_range):
        log.info("The model scores best on pixels from %g to %g, so it is given those.", *scale)
    return model, verdict
