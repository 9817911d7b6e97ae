"""The default models for audio and for sensor windows. The shipped files are scored."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import exported_by, public_data, run, scratch, show

SPEAKERS = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
VARIANTS = {"export": {"quantization": ["float16", "integer"]}}


def measured(folder: Path, name: str, data: dict[str, Any]) -> tuple[float, int, float | None, int, int]:
    """Return the accuracy and the kilobytes of the float16 file and of the integer file, and the seconds of the run."""
    started = time.perf_counter()
    _, finished = run(folder, {"name": name, "task": "classification", "data": data} | VARIANTS)
    seconds = round(time.perf_counter() - started)
    half, integer = exported_by(finished).variants
    in_integers = None if integer.problems else integer.metrics["accuracy"]
    return half.metrics["accuracy"], half.size_bytes // 1000, in_integers, integer.size_bytes // 1000, seconds


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    hapt, digits = data / "hapt", data / "spoken_digits"
    windows = {"recording": "recording", "time": "seconds", "length": 128}
    readings = {"source": str(hapt / "train.csv.gz"), "test_source": str(hapt / "test.csv.gz"), "label": "activity"}
    yield "hapt", *measured(folder, "hapt", readings | {"windows": windows})
    yield "spoken_digits", *measured(folder, "own", {"source": str(digits), "test_source": f"{digits}/*/*_[0-4].wav"})
    accuracies = []
    for speaker in SPEAKERS:
        row = measured(folder, speaker, {"source": str(digits), "test_source": f"{digits}/*/*_{speaker}_*.wav"})
        accuracies.append(row[0])
        yield f"without {speaker}", *row
    yield "mean over the speakers", float(np.mean(accuracies)), "", "", "", ""


if __name__ == "__main__":
    with scratch() as folder:
        header = ["data", "accuracy", "KB", "accuracy in integers", "KB in integers", "seconds"]
        show(header, measurements(public_data(), folder))
