"""The quantized variants of a model, their measurements, and the choice of the one that ships."""

from nighttrain.spec import Spec
from nighttrain.spec.sections.export import Export
from nighttrain.store import Document, Record, fingerprint
from nighttrain.tasks.signature import ModelSummary

MAIN_FILE = "model.tflite"
FLEX_GRADLE_LINE = "implementation 'org.tensorflow:tensorflow-lite-select-tf-ops:2.16.1'"

# The share of rows on which a variant must agree with the float model, by the bit width of its weights.
AGREEMENT = {32: 1.0, 16: 0.995, 8: 0.97}


class Variant(Record):
    name: str
    size_bytes: int
    min_runtime: str | None = None
    agreement: float | None = None
    metrics: dict[str, float | None] | None = None
    latency_ms: tuple[float, float] | None = None
    """These are the median and the 95th percentile for one row, on the machine that exported the variant."""
    problems: list[str] = []
    """These are the reasons why the variant was left out."""
    forced: list[str] = []
    """These are the reasons why it would have been left out if the run had not been forced."""

    @property
    def file(self) -> str:
        return f"tflite/{self.name}.tflite"


class Exported(Document):
    """The export stage's summary."""

    settings: str
    """This is a digest of the spec's export section."""
    variants: list[Variant]
    portable: bool = False
    """Whether the files take one row at a time, in the tensors that iOS and the web have."""
    flex_ops: dict[str, str] = {}
    not_on_gpu: list[str] | None = None
    """These are the ops of the chosen file that the GPU delegate would not take, or None if that was not checked."""
    refusal: str | None = None
    warnings: list[str] = []

    @property
    def chosen(self) -> Variant | None:
        passed = (variant for variant in self.variants if not variant.problems)
        return min(passed, key=lambda variant: (bool(variant.forced), variant.size_bytes), default=None)

    @property
    def gpu_verdict(self) -> str:
        if self.not_on_gpu is None:
            return ""
        if not self.not_on_gpu:
            return "Going by its ops, the GPU delegate would take the whole file."
        return f"The GPU delegate would leave these ops to the CPU: {', '.join(self.not_on_gpu)}."

    @property
    def problems(self) -> list[str]:
        left_out = [f"The {v.name} file was left out. {' '.join(v.problems)}" for v in self.variants if v.problems]
        return [self.refusal] if self.refusal else left_out


def over_budget(variant: Variant, settings: Export) -> list[str]:
    problems = []
    if variant.size_bytes > settings.max_size_mb * 1e6:
        has_8_bits = {"int8", "dynamic", "integer"} & set(settings.quantization or ["int8"])
        problems.append(
            f"Its size is {variant.size_bytes / 1e6:.3g} MB, and export.max_size_mb is {settings.max_size_mb:g}. "
            f"Use a smaller model{'' if has_8_bits else ', or add int8 to export.quantization'}."
        )
    if settings.max_latency_ms and variant.latency_ms and variant.latency_ms[0] > settings.max_latency_ms:
        problems.append(
            f"One row takes {variant.latency_ms[0]:.3g} ms on this machine, and export.max_latency_ms is "
            f"{settings.max_latency_ms:g}. Use a smaller model, or smaller images."
        )
    return problems


def flex_refusal(flex_ops: dict[str, str]) -> str:
    return (
        f"The model needs TensorFlow ops that are not built into TFLite: {_named(flex_ops)}. "
        "An app would fail when it first ran the file. Either replace that layer with one made of builtin ops, "
        "or set export.allow_flex: true and ship the Flex runtime in the app."
    )


def flex_warning(flex_ops: dict[str, str]) -> str:
    return (
        f"The TFLite file needs the Flex ops {_named(flex_ops)}, so LiteRT alone cannot run it. Not checked: whether "
        f"it runs, its predictions, its score and its latency. The app needs this Gradle line: {FLEX_GRADLE_LINE}"
    )


def _named(flex_ops: dict[str, str]) -> str:
    return ", ".join(f'{op} (in the layer "{layer}")' for op, layer in sorted(flex_ops.items()))


def export_settings(spec: Spec, model: ModelSummary) -> str:
    """Return a fingerprint of what, apart from the weights, makes the files of two releases differ."""
    return fingerprint(spec.export.model_dump(exclude_defaults=True), model.graph_revision)
