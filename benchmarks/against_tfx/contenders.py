"""Installing each of the two in an environment of its own, and running a night with it."""

import ast
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks.harness import Measured, measure
from nighttrain.cli.embedded import EmbeddedAirflow

HERE = Path(__file__).parent
SPEC = "table.yaml"
TFX = ("tfx==1.16.0", "setuptools<80", "dill==0.3.1.1", "pip")
"""The newest that runs on Debian 12's C library, and what it fails without."""


@dataclass(frozen=True)
class Installed:
    python: Path
    seconds: float
    size_gb: float


def install(folder: Path, python: str, *requirements: object) -> Installed:
    """With uv, from an empty cache, and with compiled bytecode."""
    uv, started = Path(sys.executable).with_name("uv"), time.perf_counter()
    subprocess.run([uv, "venv", "--quiet", "--python", python, folder], check=True)
    options = ["--quiet", "--no-cache", "--compile-bytecode", "--python", folder]
    subprocess.run([uv, "pip", "install", *options, *map(str, requirements)], check=True)
    seconds = time.perf_counter() - started
    return Installed(folder / "bin/python", seconds, sum(path.lstat().st_size for path in folder.rglob("*")) / 1e9)


def tfx_night(python: Path, folder: Path, day: str) -> Measured:
    return measure([python, HERE / "tfx_run.py", folder / "tables" / day, folder / "tfx"], env=_environment())


def nighttrain_night(python: Path, folder: Path, day: str, store: Path, *options: str) -> Measured:
    arguments = ["run", folder / SPEC, "--date", day, "--store", store, "--json", *options]
    return measure([python.with_name("nighttrain"), *arguments], env=_environment())


def bare_night(python: Path, folder: Path, day: str) -> tuple[float, float]:
    """The seconds of the whole script, and those that it spends on its imports and on `fit`."""
    table, started = folder / "tables" / day / "table.csv", time.time()
    run = measure([python, HERE / "bare_script.py", table, folder / "bare.tflite"], env=_environment())
    return run.seconds, run.result["imported"] - started + run.result["seconds_to_fit"]


def airflow_night(folder: Path, day: str, store: Path) -> tuple[dict, float]:
    """The result of a DAG run on the embedded Airflow, and the seconds from its trigger to its end."""
    with EmbeddedAirflow(str(store), folder) as airflow:
        airflow.api("PATCH", "dags/table", {"is_paused": False})
        started = airflow.api("POST", "dags/table/dagRuns", {"logical_date": None, "conf": {"data_date": day}})
        path = f"dags/table/dagRuns/{started['dag_run_id']}"
        airflow.wait(lambda: airflow.api("GET", path)["end_date"], 1800)
        first, last = (datetime.fromisoformat(airflow.api("GET", path)[key]) for key in ("queued_at", "end_date"))
        result = airflow.api("GET", f"{path}/taskInstances/report/xcomEntries/return_value")["value"]
        return result, (last - first).total_seconds()


def copy_of(store: Path, name: str) -> Path:
    return shutil.copytree(store, store.with_name(name))


def lines_of_code(*names: str) -> int:
    """Without empty lines, comments and docstrings."""
    count = 0
    for name in names:
        text = (HERE / name).read_text()
        docstring = ast.get_docstring(ast.parse(text)) if name.endswith(".py") else None
        lines = text.replace(f'"""{docstring}"""', "").splitlines()
        count += sum(bool(line.strip()) and not line.lstrip().startswith("#") for line in lines)
    return count


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"NO_GCE_CHECK": "true"}
