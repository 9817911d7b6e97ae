"""Export converts the candidate to TFLite files, and scores each file as an app would run it."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nighttrain.errors import SpecError
from nighttrain.evaluation.open_test_set import open_test_set
from nighttrain.evaluation.sentences import number
from nighttrain.evaluation.verdict import Evaluation
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.lite.convert import analyze_for_gpu, convert
from nighttrain.lite.inspection import ops_with_tensors_of
from nighttrain.lite.known_answers import KNOWN_ANSWERS, KnownAnswers, known_answers
from nighttrain.lite.quantize import BITS
from nighttrain.lite.runtime import file_runner
from nighttrain.lite.variants import (
    MAIN_FILE,
    Exported,
    export_settings,
    flex_refusal,
    flex_warning,
)
from nighttrain.releases.contract import Contract
from nighttrain.releases.release import Release
from nighttrain.reports.result import Result, Scores
from nighttrain.spec import Spec
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.libraries import library_versions
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.evaluate import artifact_of_the_identical_release
from nighttrain.stages.export.builder import VariantBuilder
from nighttrain.stages.export.contract import check_contract
from nighttrain.store import Artifact, Draft, build_artifact
from nighttrain.tasks.model_files import PORTABLE_MODEL, SAVED_MODEL
from nighttrain.tasks.signature import ModelSummary, TrainedModel

REVISION = 3
_LIBRARIES_IN_THE_LINEAGE = ("tensorflow", "keras", "ai-edge-litert", "ai-edge-quantizer", "numpy", "pyarrow", "pillow")


class ExportResult(StageResult):
    scores: Scores = Scores()
    libraries: dict[str, str] = {}
    """The versions on the machine that made the files. Push may run on one that lacks these libraries."""
    contract: int | None = None

    def add_to(self, result: Result) -> Result:
        metrics = result.metrics.model_copy(update={"tflite": self.scores.tflite})
        return result.model_copy(update={"metrics": metrics, "contract": self.contract or result.contract})


def run(context: StageContext) -> ExportResult:
    evaluation = context.artifact("evaluate", Evaluation)
    files = artifact_of_the_identical_release(context, "export", Exported) or export(
        context.spec, context.examples, context.model, evaluation, context.baseline, context.force
    )
    files.verify()
    exported, chosen, metric = files.summary, files.summary.chosen, evaluation.summary.verdict.metric
    if chosen is None:
        return context.reject(ExportResult(key=files.key, cached=files.cached, reasons=exported.problems))
    contract = Contract.of(context.model.summary, exported.portable)
    refusals, changes = check_contract(context, contract)
    if refusals:
        return context.reject(ExportResult(key=files.key, cached=files.cached, reasons=refusals))
    score = f", and scores {metric} {number(chosen.metrics[metric])} in LiteRT alone" if chosen.metrics else ""
    return ExportResult(
        key=files.key,
        cached=files.cached,
        reasons=[f"{MAIN_FILE} is the {chosen.name} variant, has {chosen.size_bytes:,} bytes{score}."],
        warnings=[*exported.problems, *exported.warnings, *chosen.forced, *changes],
        scores=Scores(tflite=chosen.metrics),
        libraries=library_versions(*_LIBRARIES_IN_THE_LINEAGE),
        contract=context.history.contract_number(contract),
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
        portable, settings = spec.export.is_portable, export_settings(spec, model.summary)
        saved_model = _saved_model_to_convert(model, portable)
        test = open_test_set(spec, examples)
        with ThreadPoolExecutor(1) as thread:  # The test rows are read while the worker converts.
            reading = thread.submit(lambda: test.rows)
            converted = convert(saved_model, spec.export.allow_flex)
        reading.result()
        exported = Exported(settings=settings, variants=[], portable=portable, flex_ops=converted.flex_ops)
        if converted.content is None:
            return exported.model_copy(update={"refusal": flex_refusal(converted.flex_ops)})
        builder = VariantBuilder(spec, test, model, evaluation, baseline, force, saved_model, not converted.flex_ops)
        variants = []
        for name in dict.fromkeys(spec.export.quantization or _default_variants(spec, len(converted.content))):
            variants.append(builder.build(name, converted.content, draft.folder))
            if spec.export.quantization is None and not variants[-1].problems:
                break
        warnings = [flex_warning(converted.flex_ops)] if converted.flex_ops else []
        exported = exported.model_copy(update={"variants": variants, "warnings": warnings})
        if exported.chosen is None:
            return exported
        path = shutil.copyfile(draft.folder / exported.chosen.file, draft.folder / MAIN_FILE)
        answers = _known_answers(exported, path, model.summary, examples.summary)
        (draft.folder / KNOWN_ANSWERS).write_bytes(answers.to_bytes())
        return exported.model_copy(update={"not_on_gpu": _ops_not_on_gpu(path.read_bytes())})

    libraries = library_versions("tensorflow", "ai-edge-litert", "ai-edge-quantizer")
    # Latency depends on how busy the machine is, so an export with a latency budget is never reused.
    moment = time.time() if spec.export.max_latency_ms else None
    inputs = [REVISION, libraries, evaluation.fingerprint, spec.export, moment]
    return build_artifact(examples.store, "export", inputs, Exported, build)


def _default_variants(spec: Spec, float32_bytes: int) -> list[str]:
    """Return the variants to try in turn. Those that cannot fit the size limit are passed over."""
    limit = spec.export.max_size_mb * 1e6
    if float32_bytes <= limit:
        return ["float16", "float32"]
    return [*(["float16"] if float32_bytes / 2 <= limit else []), "int8", "dynamic"]


def _saved_model_to_convert(model: TrainedModel, portable: bool) -> Path:
    folder = model.folder / (PORTABLE_MODEL if portable else SAVED_MODEL)
    if not folder.is_dir():
        raise SpecError(
            "The model was trained without ios or web in export.platforms. If the spec was edited during this run, "
            "start a new run. If you use train.vertex.image, rebuild it with this version of Nighttrain."
        )
    return folder


def _ops_not_on_gpu(content: bytes) -> list[str]:
    """The analyzer looks only at the ops and their options, and the delegate also refuses some types of tensor."""
    return sorted({*analyze_for_gpu(content), *ops_with_tensors_of(content, ("int64", "string"))})


def _known_answers(exported: Exported, path: Path, model: ModelSummary, examples: ExamplesSummary) -> KnownAnswers:
    assert exported.chosen
    if exported.flex_ops:
        return KnownAnswers(classes=tuple(model.signature.task.class_names))
    file = file_runner(path, model.signature, exported.portable)
    return known_answers(file, model.signature, examples.train.columns, BITS[exported.chosen.name])
