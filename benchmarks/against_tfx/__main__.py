"""Time one night of each, with a baseline from the night before and a table that neither has seen."""

import argparse
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.against_tfx.contenders import (
    HERE,
    SPEC,
    TFX,
    Installed,
    airflow_night,
    bare_night,
    copy_of,
    install,
    lines_of_code,
    nighttrain_night,
    tfx_night,
)
from benchmarks.datasets import write_table
from benchmarks.harness import Measured, scratch, show

BEFORE, TONIGHT, LARGE = "2025-01-01", "2025-01-02", "2025-01-03"
ROWS = {BEFORE: 50_000, TONIGHT: 200_000, LARGE: 2_000_000}
STAGES = ("ingest", "validate", "train", "evaluate", "export", "push")
ROUNDS = 3
OUR_DEFAULTS = ("--set", "model={hidden: [64, 32]}")
"""With dropout, and 64 more inputs for each number than TFX's model has."""


def expect(result: dict, outcome: str = "pushed") -> None:
    """A run that ended early, or had nothing to compare with, has not done the work."""
    if result["outcome"] != outcome or not result["baseline"]:
        sys.exit(f"Expected the outcome {outcome}, against a baseline, and got: {result}")


def median(runs: list[Measured], outcome: str = "pushed") -> Measured:
    for run in runs:
        expect(run.result, outcome)
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def figures(run: Measured, installed: Installed, lines: int) -> dict[str, float | None]:
    stages = {stage: run.result["stages"].get(stage, {}).get("seconds") for stage in STAGES}
    return {
        **stages,
        "starting and ending": run.seconds - sum(filter(None, stages.values())),
        "the whole run, in seconds": run.seconds,
        "peak memory of all processes, GB": run.peak_gb,
        "peak memory of the largest, GB": run.largest_process_gb,
        "accuracy": run.result["metrics"]["candidate"]["accuracy"],
        "installing, without Airflow, in seconds": installed.seconds,
        "installed, GB": installed.size_gb,
        "lines of the user's code": lines,
    }


def tfx_night_from_the_same_state(python: Path, folder: Path) -> Measured:
    """TFX's records hold absolute paths, so its folder is put back after each run."""
    before = shutil.copytree(folder / "tfx", folder / "tfx-before")
    night = tfx_night(python, folder, TONIGHT)
    shutil.rmtree(folder / "tfx")
    before.rename(folder / "tfx")
    return night


def compare(folder: Path, ours: Installed, theirs: Installed) -> None:
    shutil.copy(HERE / SPEC, folder)
    for seed, (day, rows) in enumerate(ROWS.items()):
        write_table(folder / "tables" / day / "table.csv", rows, seed)
    tfx_night(theirs.python, folder, BEFORE)
    nighttrain_night(ours.python, folder, BEFORE, before := folder / "before")

    tfx = median([tfx_night_from_the_same_state(theirs.python, folder) for _ in range(ROUNDS)])
    stores = [copy_of(before, f"round-{number}") for number in range(ROUNDS)]
    rounds = [
        (nighttrain_night(ours.python, folder, TONIGHT, store), bare_night(ours.python, folder, TONIGHT))
        for store in stores
    ]
    night = median([night for night, _ in rounds])
    bare, floor = map(statistics.median, zip(*(seconds for _, seconds in rounds), strict=True))
    left = figures(night, ours, lines_of_code(SPEC))
    right = figures(tfx, theirs, lines_of_code("tfx_pipeline.py", "tfx_model.py"))
    show(["200,000 rows", "Nighttrain", "TFX"], [(name, value, right[name] or "") for name, value in left.items()])
    print(f"\nNighttrain is {tfx.seconds / night.seconds:.1f} times as fast.")

    again = median([nighttrain_night(ours.python, folder, TONIGHT, store) for store in stores], "unchanged")
    large = median([nighttrain_night(ours.python, folder, LARGE, copy_of(before, "large"))])
    nighttrain_night(ours.python, folder, BEFORE, folder / "wider", *OUR_DEFAULTS)
    wider = median([nighttrain_night(ours.python, folder, TONIGHT, folder / "wider", *OUR_DEFAULTS)])
    dag_runs = [airflow_night(folder, TONIGHT, copy_of(before, f"airflow-{number}")) for number in range(ROUNDS)]
    for result, _ in dag_runs:
        expect(result)
    dag = statistics.median(seconds for _, seconds in dag_runs)
    growth = f"{large.seconds / night.seconds:.1f} times the time, {large.peak_gb / night.peak_gb:.2f} times the memory"
    show(
        ["Nighttrain", "seconds", "peak GB", ""],
        [
            ("the same run again", again.seconds, again.peak_gb, ""),
            (
                "with its default inputs",
                wider.seconds,
                wider.peak_gb,
                f"{tfx.seconds / wider.seconds:.1f} times as fast",
            ),
            ("2 million rows", large.seconds, large.peak_gb, growth),
            ("as a DAG run", dag, "", f"{dag / night.seconds:.2f} times the command"),
            ("", "", "", f"{tfx.seconds / dag:.1f} times as fast as TFX without Airflow"),
            ("the bare script", bare, "", f"the command takes {night.seconds / bare:.2f} times as long"),
            ("its imports and fit alone", floor, "", f"the command takes {night.seconds / floor:.2f} times as long"),
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tfx_python", help="the path of a Python 3.10, on which TFX installs")
    tfx_python, clone = parser.parse_args().tfx_python, HERE.parents[1]
    with scratch() as folder:
        compare(
            folder,
            install(folder / "our-environment", sys.executable, "--constraint", clone / "requirements.txt", clone),
            install(folder / "their-environment", tfx_python, *TFX),
        )
