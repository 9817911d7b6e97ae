"""The peak memory of evaluating and exporting on a large test set, against a baseline."""

from collections.abc import Iterator

from benchmarks.datasets import write_table
from benchmarks.harness import run_command, scratch, show

SPEC = {
    "name": "table",
    "task": "classification",
    "data": {"source": "train.csv", "test_source": "test.csv", "label": "label"},
    "model": {"hidden": [64, 32]},
    "train": {"epochs": 2},
    "evaluate": {"slices": ["c0", "c1"], "tolerance": 0.02},
}


def measurements() -> Iterator[tuple]:
    for rows in (500_000, 5_000_000):
        with scratch() as folder:
            write_table(folder / "train.csv", 50_000, 0)
            write_table(folder / "test.csv", 10_000, 1)
            run_command(folder, SPEC)
            write_table(folder / "test.csv", rows, 2)
            run_command(folder, SPEC, "--set", "train.seed=1", "--until", "train")
            run = run_command(folder, SPEC, "--set", "train.seed=1")
        seconds = [run.result["stages"][stage]["seconds"] for stage in ("evaluate", "export")]
        yield rows, run.result["outcome"], *seconds, run.peak_gb, run.largest_process_gb


if __name__ == "__main__":
    show(["test rows", "outcome", "seconds to evaluate", "to export", "peak GB", "of one process"], measurements())
