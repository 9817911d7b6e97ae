"""The default photo model on `clothing`: as first released, as it is now, in integers, and within 5 MB."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import first_release, public_data, run_command, scratch, show


def measured(data: Path, export: dict, library: Path | None = None) -> tuple[str, float, float, float, int]:
    spec = {"name": "clothing", "task": "classification", "data": {"source": str(data / "clothing")}, "export": export}
    with scratch() as folder:
        run = run_command(folder, spec, library=library)
        variants = json.loads(Path(run.result["stages"]["export"]["path"], "summary.json").read_text())["variants"]
    file = variants[-1]
    accuracy, milliseconds = file["metrics"]["accuracy"], file["latency_ms"][0]
    return file["name"], accuracy, file["size_bytes"] / 1e6, milliseconds, round(run.cpu_seconds)


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    yield "the first release", *measured(data, {}, first_release(folder))
    yield "no limit", *measured(data, {})
    yield "no limit, in integers", *measured(data, {"quantization": ["integer"]})
    yield "`max_size_mb: 5`", *measured(data, {"max_size_mb": 5})


if __name__ == "__main__":
    with scratch() as folder:
        show(["", "variant", "accuracy", "MB", "ms a photo", "CPU seconds"], measurements(public_data(), folder))
