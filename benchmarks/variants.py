"""Whole runs on three data sets with default training, and the four TFLite variants of each model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import datasets
from benchmarks.harness import public_data, run_command, scratch, show
from nighttrain.lite.variants import Exported


def variants(folder: Path, spec: dict[str, Any], metric: str) -> Iterator[tuple]:
    measured = run_command(folder, spec | {"export": {"quantization": ["float32", "float16", "dynamic", "int8"]}})
    result = measured.result
    whole = f"{result['outcome']} in {measured.seconds:.0f} s, {measured.peak_gb:.1f} GB"
    yield spec["name"], "SavedModel", f"{metric} {result['metrics']['candidate'][metric]:.4f}", "", "", "", "", whole
    exported = Exported.model_validate_json((Path(result["stages"]["export"]["path"]) / "summary.json").read_bytes())
    for v in exported.variants:
        size = f"{v.size_bytes:,} ({v.size_bytes / exported.variants[0].size_bytes:.2f})"
        fate = "left out" if v.problems else "model.tflite" if v == exported.chosen else ""
        yield (
            "",
            v.name,
            f"{v.metrics[metric]:.4f}",
            f"{v.agreement:.2%}",
            size,
            f"{v.latency_ms[0]:.2g}",
            v.min_runtime,
            fate,
        )


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    yield from variants(folder, datasets.adult(data), "accuracy")
    yield from variants(folder, datasets.bike_sharing(data), "r2")
    yield from variants(folder, datasets.fashion_mnist(folder), "accuracy")


if __name__ == "__main__":
    with scratch() as folder:
        header = ["data", "file", "score", "same answers", "bytes (share)", "ms a row", "lowest runtime", ""]
        show(header, measurements(public_data(), folder))
