"""What the benchmarks share: running a spec as the command does, and printing a table."""

import argparse
import compileall
import csv
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from subprocess import PIPE
from typing import Any

import psutil
import yaml

from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.lite.variants import Exported
from nighttrain.pipeline.run import Run
from nighttrain.reports.result import Result
from nighttrain.spec import load_spec
from nighttrain.store import open_artifact, open_store
from nighttrain.worker import stop_workers

logging.getLogger("nighttrain").setLevel(logging.ERROR)

FIRST_RELEASE = "19d9c8f"

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
"""Where Debian's dataset-fashion-mnist puts it."""


def public_data() -> Path:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder of public data sets that docs/benchmarks.md describes")
    return parser.parse_known_args()[0].data.absolute()


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        finally:
            stop_workers()


def write_spec(folder: Path, spec: dict[str, Any]) -> Path:
    path = folder / f"{spec['name']}.yaml"
    path.write_text(yaml.safe_dump(spec))
    return path


def run(
    folder: Path, spec: dict[str, Any], until: str | None = None, day: date = date(2025, 1, 1)
) -> tuple[Result, Run]:
    loaded = load_spec(write_spec(folder, spec))
    started = Run.start(loaded.name, open_store(str(folder / "store"), loaded.name), day, until=until)
    started.execute_all(loaded)
    return started.report(), started


def examples_of(finished: Run) -> ExamplesArtifact:
    return open_artifact(finished.store, finished.record.results["ingest"].key, ExamplesSummary)


def exported_by(finished: Run) -> Exported:
    return open_artifact(finished.store, finished.record.results["export"].key, Exported).summary


@dataclass(frozen=True)
class Measured:
    result: dict[str, Any]
    seconds: float
    peak_gb: float
    cpu_seconds: float
    largest_process_gb: float


def measure(command: Sequence[object], **options: Any) -> Measured:
    """Run a program that prints JSON. The peak is of the resident memory of it and all its children together."""
    samples, before, ended = [[0]], _cpu_of_children(), threading.Event()

    def watch() -> None:
        while not ended.wait(0.1):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                samples.append([p.memory_info().rss / 1e9 for p in [parent, *parent.children(recursive=True)]])

    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=PIPE, stderr=PIPE, text=True, **options)
    threading.Thread(target=watch, daemon=True).start()
    output, errors = process.communicate()
    seconds = time.perf_counter() - started
    ended.set()
    if process.returncode:
        sys.exit(errors[-3000:])
    peak, largest = max(map(sum, samples)), max(map(max, samples))
    return Measured(json.loads(output), seconds, peak, _cpu_of_children() - before, largest)


def run_command(folder: Path, spec: dict[str, Any], *options: str, library: Path | None = None) -> Measured:
    """`nighttrain run` in a process of its own. `library` is the folder of another version, such as `first_release`."""
    arguments = ["run", write_spec(folder, spec), "--store", folder / "store", "--json", *options]
    environment = os.environ | ({"PYTHONPATH": str(library)} if library else {})
    return measure([sys.executable, "-m", "nighttrain", *arguments], env=environment)


def first_release(folder: Path) -> Path:
    """Write out the library as it was first released, and return the folder to import it from."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "include"], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    compileall.compile_dir(folder / "include", quiet=1)
    return folder / "include"


def predict(folder: Path, name: str, source: object, *options: str) -> list[dict[str, str]]:
    """`nighttrain predict` with the release of a spec that has been run."""
    output = folder / f"{name}_predictions.csv"
    command = ["predict", folder / f"{name}.yaml", source, "--output", output, "--store", folder / "store", *options]
    subprocess.run([sys.executable, "-m", "nighttrain", *map(str, command)], check=True, capture_output=True)
    with output.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _cpu_of_children() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
