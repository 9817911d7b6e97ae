"""Export converts the candidate to TFLite files, and scores each file as an app would run it."""

import shutil
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nighttrain.errors import StageError
from nighttrain.evaluation.gate import ReleasePredictions, judge
from nighttrain.evaluation.sentences import number
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.features.base import Feed
from nighttrain.features.category.android import android_feed
from nighttrain.features.registry import any_bulky
from nighttrain.ingest.examples import ExamplesArtifact, sample_of
from nighttrain.lite.convert import convert
from nighttrain.lite.inspection import describe
from nighttrain.lite.metadata import with_metadata
from nighttrain.lite.quantize import BITS, LOWEST_RUNTIME, quantize
from nighttrain.lite.runtime import LiteModel
from nighttrain.lite.variants import (
    AGREEMENT,
    MAIN_FILE,
    Exported,
    Variant,
    export_settings,
    flex_refusal,
    flex_warning,
    over_budget,
)
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import score_release
from nighttrain.reports.result import Result, Scores
from nighttrain.spec import Spec
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.libraries import library_versions
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.evaluate import CANDIDATE_OUTPUTS, artifact_of_the_identical_release
from nighttrain.store import Artifact, Draft, build_artifact
from nighttrain.tasks.model_files import SAVED_MODEL
from nighttrain.tasks.signature import TrainedModel
from nighttrain.worker import WorkerDied

REVISION = 2
_ANDROID_ROWS = 500
_LIBRARIES_IN_THE_LINEAGE = ("tensorflow", "keras", "ai-edge-litert", "ai-edge-quantizer", "numpy", "pyarrow", "pillow")


class ExportResult(StageResult):
    scores: Scores = Scores()
    libraries: dict[str, str] = {}
    """The versions on the machine that made the files. Push may run on one that lacks these libraries."""

    def add_to(self, result: Result) -> Result:
        metrics = result.metrics.model_copy(update={"tflite": self.scores.tflite})
        return result.model_copy(update={"metrics": metrics})


def run(context: StageContext) -> ExportResult:
    evaluation = context.artifact("evaluate", Evaluation)
    files = artifact_of_the_identical_release(context, "export", Exported) or export(
        context.spec, context.examples, context.model, evaluation, context.baseline, context.force
    )
    files.verify()
    exported, chosen, metric = files.summary, files.summary.chosen, evaluation.summary.verdict.metric
    if chosen is None:
        return context.reject(ExportResult(key=files.key, cached=files.cached, reasons=exported.problems))
    score = f", and scores {metric} {number(chosen.metrics[metric])} in LiteRT alone" if chosen.metrics else ""
    return ExportResult(
        key=files.key,
        cached=files.cached,
        reasons=[f"{MAIN_FILE} is the {chosen.name} variant, has {chosen.size_bytes:,} bytes{score}."],
        warnings=[*exported.problems, *exported.warnings, *chosen.forced],
        scores=Scores(tflite=chosen.metrics),
        libraries=library_versions(*_LIBRARIES_IN_THE_LINEAGE),
    )


def export(
    spec: Spec,
    examples: ExamplesArtifact,
    model: TrainedModel,
    evaluation: Artifact[Evaluation],
    baseline: Release | None,
    force: bool,
) -> Artifact[Exported]:
    """Convert the candidate, and keep the variants that answer as it does and pass the gate in LiteRT alone."""

    def build(draft: Draft) -> Exported:
        converted = convert(model.folder / SAVED_MODEL, spec.export.allow_flex)
        exported = Exported(settings=export_settings(spec, model.summary), variants=[], flex_ops=converted.flex_ops)
        if converted.content is None:
            return exported.model_copy(update={"refusal": flex_refusal(converted.flex_ops)})
        builder = _VariantBuilder(spec, examples, model, evaluation, baseline, force, runnable=not converted.flex_ops)
        variants = []
        for name in dict.fromkeys(spec.export.quantization or ["float16", "float32"]):
            variants.append(builder.build(name, converted.content, draft.folder))
            if spec.export.quantization is None and not variants[-1].problems:
                break
        warnings = [flex_warning(converted.flex_ops)] if converted.flex_ops else []
        exported = exported.model_copy(update={"variants": variants, "warnings": warnings})
        if exported.chosen:
            shutil.copyfile(draft.folder / exported.chosen.file, draft.folder / MAIN_FILE)
        return exported

    libraries = library_versions("tensorflow", "ai-edge-litert", "ai-edge-quantizer")
    # Latency depends on how busy the machine is, so an export with a latency budget is never reused.
    moment = time.time() if spec.export.max_latency_ms else None
    inputs = [REVISION, libraries, evaluation.fingerprint, spec.export, moment]
    return build_artifact(examples.store, "export", inputs, Exported, build)


def _android_problems(file: LiteModel, feed: Feed) -> list[str]:
    """Run the file on text as Android delivers it. The answers must be the ones that Python gets."""
    if not any(values.dtype == object for values in feed.values()):
        return []
    sample = {name: values[:_ANDROID_ROWS] for name, values in feed.items()}
    from_python, from_android = file(sample), file(android_feed(sample))
    if all(np.array_equal(from_python[name], from_android[name], equal_nan=True) for name in from_python):
        return []
    return [
        "It answers differently when its text inputs come as Android sends them, with a NUL byte at the end. "
        "An older Nighttrain may have trained it: start a new run, and rebuild train.vertex.image if you use one."
    ]


@dataclass
class _VariantBuilder:
    """Quantizes the converted model, and tests each variant against the float model and the gate."""

    spec: Spec
    examples: ExamplesArtifact
    model: TrainedModel
    evaluation: Artifact[Evaluation]
    baseline: Release | None
    force: bool
    runnable: bool

    def build(self, name: str, float_content: bytes, folder: Path) -> Variant:
        variant = Variant(name=name, size_bytes=0)
        path = folder / variant.file
        try:
            content = quantize(float_content, name, self._calibration() if name == "int8" else [])
            content = with_metadata(content, self.spec.name, self.model.summary, LOWEST_RUNTIME[name])
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            variant = Variant(name=name, size_bytes=len(content), min_runtime=describe(content, name).min_runtime)
            variant = self._scored(variant, LiteModel(path)) if self.runnable else variant
        except WorkerDied:
            raise  # This says nothing about the file, so it must not be stored as a verdict.
        except StageError as error:
            variant = variant.model_copy(update={"problems": [f"It could not be made or run. {error}"]})
        variant = variant.model_copy(update={"problems": [*variant.problems, *over_budget(variant, self.spec.export)]})
        if variant.problems:
            path.unlink(missing_ok=True)
        return variant

    def _scored(self, variant: Variant, file: LiteModel) -> Variant:
        signature, bits = self.model.summary.signature, BITS[variant.name]
        predictions = self._test.predictions(
            ScoredModel(f"the {variant.name} file", self.model.summary, self.model.folder, file)
        )
        with np.load(self.evaluation.folder / CANDIDATE_OUTPUTS) as expected:
            agreement = float(predictions.scoring.same_answers(dict(expected), predictions.outputs, bits).mean())
        verdict = judge(self.spec.evaluate, self._test.rows, predictions, self._baseline_file, None, self.force)
        problems = [] if verdict.passed else verdict.reasons
        if agreement < AGREEMENT[bits]:
            problems.append(
                f"It answers as its float model does on {agreement:.1%} of the test rows, and {AGREEMENT[bits]:.1%} "
                "are needed. Add a variant with more bits to export.quantization."
            )
        first_batch = next(self._test.feeds(signature))
        problems += _android_problems(file, first_batch)
        latency = file.latency_ms(first_batch)
        measured = {"agreement": agreement, "metrics": verdict.metrics, "latency_ms": latency, "problems": problems}
        return variant.model_copy(update=measured | {"forced": verdict.forced})

    @cached_property
    def _test(self) -> TestSet:
        return TestSet(self.spec, self.examples)

    @cached_property
    def _baseline_file(self) -> ReleasePredictions:
        """A baseline with Flex ops cannot run here. Its SavedModel was compared in evaluate."""
        if self.baseline and self.baseline.manifest.export.flex_ops:
            return None
        return score_release("the baseline's file", self.baseline, "tflite", self.examples, self._test)

    def _calibration(self) -> list[Feed]:
        signature = self.model.summary.signature
        size, batch = (256, 16) if any_bulky(self.examples.summary.columns.features) else (2000, 500)
        rows = sample_of(self.examples, "train", self.examples.summary.columns.columns, size)
        numbers = np.arange(len(rows))
        return [signature.feed(rows[at : at + batch], numbers[at : at + batch]) for at in range(0, len(rows), batch)]
