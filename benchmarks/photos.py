"""The default photo model on `clothing`: as first released, as it is now, in integers, and within 5 MB."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import first_release, public_data, run_command, scratch, show


def measured(data: Path, folder: Path, export: dict, library: Path | None = None) -> tuple:
    spec = {"name": "clothing", "task": "classification", "data": {"source": str(data / "clothing")}, "export": export}
    folder.mkdir(exist_ok=True)
    run = run_command(folder, spec, "--until", "export", library=library)
    file = json.loads(Path(run.result["stages"]["export"]["path"], "summary.json").read_text())["variants"][-1]
    accuracy, milliseconds = file["metrics"]["accuracy"], file["latency_ms"][0]
    return file["name"], accuracy, file["size_bytes"] / 1e6, milliseconds, round(run.cpu_seconds)


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    yield "no limit", *measured(data, folder / "whole", {})
    yield "the same model, in integers", *measured(data, folder / "whole", {"quantization": ["integer"]})[:-1], ""
    yield "`max_size_mb: 5`", *measured(data, folder / "small", {"max_size_mb": 5})
    yield "the first release", *measured(data, folder / "first", {}, first_release(folder))


if __name__ == "__main__":
    with scratch() as folder:
        show(["", "variant", "accuracy", "MB", "ms a photo", "CPU seconds"], measurements(public_data(), folder))
