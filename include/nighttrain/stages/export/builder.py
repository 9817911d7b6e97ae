"""Making each variant of the converted model, and testing it as an app would run it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from nighttrain.errors import StageError
from nighttrain.evaluation.gate import ReleasePredictions, judge
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.features.base import Feed
from nighttrain.features.category.android import android_feed
from nighttrain.features.registry import any_bulky
from nighttrain.lite.convert import convert_to_integers
from nighttrain.lite.inspection import describe
from nighttrain.lite.interpreter import each_row
from nighttrain.lite.metadata import with_metadata
from nighttrain.lite.quantize import BITS, LOWEST_RUNTIME, quantize
from nighttrain.lite.runtime import LiteModel, file_runner, in_portable_form
from nighttrain.lite.variants import (
    AGREEMENT,
    Variant,
    over_budget,
)
from nighttrain.releases.contract import Contract
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import score_release
from nighttrain.spec import Spec
from nighttrain.stages.evaluate import CANDIDATE_OUTPUTS
from nighttrain.store import Artifact
from nighttrain.tasks.base.outputs import take
from nighttrain.tasks.signature import TrainedModel
from nighttrain.worker import WorkerDied

_ANDROID_ROWS = 500


def _android_problems(file: LiteModel, feed: Feed) -> list[str]:
    """Run the file on text as Android delivers it. The answers must be the ones that Python gets."""
    if file.portable_inputs or not any(values.dtype == object for values in feed.values()):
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
class VariantBuilder:
    """Quantizes the converted model, and tests each variant against the float model and the gate."""

    spec: Spec
    test: TestSet
    model: TrainedModel
    evaluation: Artifact[Evaluation]
    baseline: Release | None
    force: bool
    saved_model: Path
    runnable: bool

    def build(self, name: str, float_content: bytes, folder: Path) -> Variant:
        variant = Variant(name=name, size_bytes=0)
        path, model, portable = folder / variant.file, self.model.summary, self.spec.export.is_portable
        try:
            if name == "integer":
                content = convert_to_integers(self.saved_model, self._calibration())
            else:
                content = quantize(float_content, name, self._calibration() if name == "int8" else [])
            content = with_metadata(content, self.spec.name, model, portable, LOWEST_RUNTIME[name])
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            found = describe(content, name)
            violations = list(Contract.of(model, portable).violations(found.inputs, found.outputs))
            variant = Variant(name=name, size_bytes=len(content), min_runtime=found.min_runtime, problems=violations)
            if self.runnable and not violations:
                variant = self._scored(variant, file_runner(path, model.signature, portable))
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
        predictions = self.test.predictions(
            ScoredModel(f"the {variant.name} file", self.model.summary, self.model.folder, file)
        )
        with np.load(self.evaluation.folder / CANDIDATE_OUTPUTS) as expected:
            agreement = float(predictions.scoring.same_answers(dict(expected), predictions.outputs, bits).mean())
        verdict = judge(self.spec.evaluate, self.test.rows, predictions, self._baseline_file, None, self.force)
        problems = [] if verdict.passed else verdict.reasons
        if agreement < AGREEMENT[bits]:
            has_more_bits = any(BITS[name] > bits for name in self.spec.export.quantization or ["float32"])
            advice = "" if has_more_bits or bits == 32 else " Add a variant with more bits to export.quantization."
            problems.append(
                f"It answers as its float model does on {agreement:.1%} of the test rows, and {AGREEMENT[bits]:.1%} "
                f"are needed.{advice}"
            )
        first_batch = next(self.test.feeds(signature))
        problems += _android_problems(file, first_batch)
        latency = file.latency_ms(first_batch)
        measured = {"agreement": agreement, "metrics": verdict.metrics, "latency_ms": latency, "problems": problems}
        return variant.model_copy(update=measured | {"forced": verdict.forced})

    @cached_property
    def _baseline_file(self) -> ReleasePredictions:
        """A baseline with Flex ops cannot run here. Its SavedModel was compared in evaluate."""
        if self.baseline and self.baseline.manifest.export.flex_ops:
            return None
        return score_release("the baseline's file", self.baseline, "tflite", self.test)

    def _calibration(self) -> list[Feed]:
        signature = self.model.summary.signature
        size, batch = (256, 16) if any_bulky(self.test.examples.summary.columns.features) else (2000, 500)
        sample = self.test.training_feed(signature, size)
        firsts = range(0, len(next(iter(sample.values()))), batch)
        feeds = [dict(take(sample, slice(first, first + batch))) for first in firsts]
        if self.spec.export.is_portable:
            return [row for feed in feeds for row in each_row(in_portable_form(feed, signature.all_inputs))]
        return feeds
