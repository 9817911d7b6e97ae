"""How far the default table model's score depends on the seed, and how long a run takes, beside the first release."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import first_release, public_data, run_command, scratch, show
from benchmarks.public_tables import public_tables

TABLES = ("attrition", "cells", "concrete", "saratogahouses", "white_wine", "adult")
SEEDS = 5


def spread_and_seconds(spec: dict[str, Any], library: Path | None) -> tuple[float, float]:
    """Return the standard deviation of the seeds' scores, and the median time of their runs."""
    scores, seconds = [], []
    for seed in range(SEEDS):
        with scratch() as folder:
            measured = run_command(folder, spec | {"train": {"seed": seed}}, library=library)
        metrics = measured.result["metrics"]["tflite"] or measured.result["metrics"]["candidate"]
        scores.append(metrics["r2" if spec["task"] == "regression" else "auc"])
        seconds.append(measured.seconds)
    return float(np.std(scores, ddof=1)), float(np.median(seconds))


def measurements(data: Path, library: Path) -> Iterator[tuple]:
    rows = []
    for spec in public_tables(data):
        if spec["name"] in TABLES:
            (spread, seconds), (old_spread, old_seconds) = (spread_and_seconds(spec, each) for each in (None, library))
            rows.append((spread, old_spread, seconds, old_seconds))
            yield spec["name"], *rows[-1]
    yield "mean", *np.mean(rows, axis=0).tolist()


if __name__ == "__main__":
    with scratch() as folder:
        header = ["data", "spread", "spread at first", "seconds", "seconds at first"]
        show(header, measurements(public_data(), first_release(folder)))
