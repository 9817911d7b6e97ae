"""Installs the wheel, and the last commit by its git URL, in clean environments, and takes each to a release.

The dependencies are the newest that pyproject.toml allows. It exits with 1 if any step fails.
"""

import argparse
import csv
import json
import os
import random
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.harness import scratch, show
from nighttrain import __version__
from nighttrain.stages.registry import standard_stage_names

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
SOURCES, FAILED = ("wheel", "git"), "FAILED"
FOLDERS = {
    "include/nighttrain": "nighttrain",
    "include/pipelines": "nighttrain/pipelines",
    "plugins/nighttrain_airflow": "nighttrain_airflow",
}
"""Where each folder of the checkout is once it has been installed."""

_COMPLETE = """
eval "$(nighttrain --show-completion)"
registered=($(complete -p nighttrain))
COMP_WORDS=(nighttrain "$@") COMP_CWORD=$#
"${registered[-2]}" nighttrain
echo "${COMPREPLY[@]}"
"""


class Failed(Exception):
    pass


def require(holds: object, otherwise: object) -> None:
    if not holds:
        raise Failed(str(otherwise))


def build_wheel(folder: Path, environment: Mapping[str, str] | None = None) -> Path:
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], env=environment, check=True)
    return next(folder.glob("*.whl"))


def files_to_ship() -> set[str]:
    """Each file of the packages and the examples, by its path once installed."""
    return {"nighttrain/py.typed", "nighttrain_airflow/py.typed"} | {
        f"{installed}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, installed in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".html", ".css", ".js", ".jinja", ".yaml")
    }


def completions(environment: Mapping[str, str], *words: str) -> list[str]:
    """What bash offers for the last word, with the script that `nighttrain` on the PATH gives it."""
    done = subprocess.run(["bash", "-c", _COMPLETE, "bash", *words], env=environment, capture_output=True, text=True)
    return done.stdout.split()


class Newcomer:
    """An empty folder and an empty environment. Each step raises Failed, or returns what it found."""

    def __init__(self, folder: Path, url: str) -> None:
        self._url, self._venv, self._home = url, folder / "venv", folder / "project"
        self._home.mkdir(parents=True)
        ours = ("PYTHON", "VIRTUAL_ENV", "NIGHTTRAIN_", "AIRFLOW", "UV_CONSTRAINT")
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self._environment["PATH"] = f"{self._venv / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def steps(self) -> dict[str, Callable[[], str]]:
        return {
            "install": self.install,
            "files": self.files,
            "`--version`": self.version,
            "completion": self.completion,
            "`example`": self.example,
            "`init`": self.init,
            "`run`": self.run,
            "`up` without Airflow": self.up_without_airflow,
            "install the extra `airflow`": lambda: self._add("nighttrain[airflow]"),
            "`up`": self.up,
        }

    def install(self) -> str:
        self._call(UV, "venv", "--python", sys.executable, self._venv)
        return self._add("nighttrain")

    def files(self) -> str:
        packages = next(self._venv.glob("lib/*/site-packages"))
        require(not (missing := [name for name in files_to_ship() if not (packages / name).is_file()]), missing)
        return "both packages with py.typed, the templates and the examples"

    def version(self) -> str:
        said = self._call("nighttrain", "--version").strip()
        require(said == f"nighttrain {__version__}", said)
        return said

    def completion(self) -> str:
        offered = [completions(self._environment, *words) for words in (["roll"], ["run", "--unt"])]
        require(offered == [["rollback", "rollout"], ["--until"]], offered)
        return "a command and an option, in bash"

    def example(self) -> str:
        self._call("nighttrain", "example", "seattle_weather", "weather")
        self._call("nighttrain", "check", "weather/seattle_weather.yaml")
        return "written, and valid"

    def init(self) -> str:
        _write_customers(self._home / "churn.csv")
        self._call("nighttrain", "init", "churn.csv")
        return "churn.yaml"

    def run(self) -> str:
        return _released(json.loads(self._call("nighttrain", "run", "churn.yaml", "--json")))

    def up_without_airflow(self) -> str:
        said = self._call("nighttrain", "up", "--port", _free_port(), status=2)
        require('pip install "apache-airflow' in said and "Traceback" not in said, said)
        return "says what to install"

    def up(self) -> str:
        """In a store of its own, so that the scheduler's tasks do all the work."""
        spec = self._home / "churn.yaml"
        # Soon after 02:00, switching the DAG on would start a second run.
        spec.write_text(spec.read_text().replace('"0 2 * * *"', "null"))
        with self._airflow("--pipelines", ".", "--store", "nightly") as api:
            api("PATCH", "dags/churn", {"is_paused": False})
            run = "dags/churn/dagRuns/" + api("POST", "dags/churn/dagRuns", {"logical_date": None})["dag_run_id"]
            _wait(lambda: api("GET", run)["state"] in ("success", "failed"))
            tasks = f"{run}/taskInstances"
            states = {task["task_id"]: task["state"] for task in api("GET", tasks)["task_instances"]}
            require(states == dict.fromkeys(standard_stage_names(), "success"), f"{states}\n{self._failures()}")
            result = api("GET", f"{tasks}/report/xcomEntries/return_value")["value"]
            require("nighttrain" in [plugin["name"] for plugin in api("GET", "plugins")["plugins"]], "No plugin.")
            providers = api("GET", "providers")["providers"]
            require("nighttrain" in [provider["package_name"] for provider in providers], "No provider.")
        return _released(result)

    @contextmanager
    def _airflow(self, *options: str) -> Iterator[Callable[..., Any]]:
        """Gives a function that calls the REST API as admin."""
        port, login = _free_port(), {"username": "admin", "password": secrets.token_hex(8)}
        with (
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
            subprocess.Popen(
                ["nighttrain", "up", "--port", port, *options],
                cwd=self._home,
                env=self._environment | {"NIGHTTRAIN_PASSWORD": login["password"]},
                stdout=subprocess.PIPE,
                text=True,
            ) as up,
        ):
            try:
                require(up.stdout.readline().startswith("Airflow is at"), "It did not start.")
                token = client.post("/auth/token", json=login).raise_for_status().json()["access_token"]
                client.headers["Authorization"] = f"Bearer {token}"
                yield (
                    lambda method, path, body=None: (
                        client.request(method, f"/api/v2/{path}", json=body).raise_for_status().json()
                    )
                )
            finally:
                up.terminate()
                up.communicate()
        require(up.returncode == 0, f"It stopped with the status {up.returncode}.")

    def _failures(self) -> str:
        """The logs go with the folder, so their errors are shown now."""
        logs = sorted(self._home.glob("nightly/.airflow/logs/dag_id=*/**/*.log"))
        return "\n".join(line for log in logs for line in log.read_text().splitlines() if '"error"' in line)[-4000:]

    def _add(self, name: str) -> str:
        self._call(UV, "pip", "install", "--python", self._venv, "--compile-bytecode", f"{name} @ {self._url}")
        return f"{len(list(self._venv.glob('lib/*/site-packages/*.dist-info')))} packages"

    def _call(self, *command: object, status: int = 0) -> str:
        """Its standard output or, if it is meant to fail, its standard error."""
        arguments = list(map(str, command))
        done = subprocess.run(arguments, cwd=self._home, env=self._environment, capture_output=True, text=True)
        require(done.returncode == status, f"{' '.join(arguments)} gave {done.returncode}:\n{done.stderr[-4000:]}")
        return done.stderr if status else done.stdout


def _write_customers(path: Path) -> None:
    draw = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["plan", "spend", "left"])
        for _ in range(1000):
            plan, spend = draw.choice(["basic", "pro"]), round(draw.gauss(50, 15), 2)
            writer.writerow([plan, spend, "yes" if spend + 20 * (plan == "basic") > draw.gauss(60, 5) else "no"])


def _released(result: dict[str, Any]) -> str:
    require(result["outcome"] == "pushed" and Path(result["release"]["tflite"]).is_file(), result["reasons"])
    return f"release {result['release']['version']}"


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def _wait(ended: Callable[[], bool], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not ended():
        require(time.monotonic() < deadline, f"The run did not end in {seconds:g} s.")
        time.sleep(1)


def _url_of(source: str, folder: Path) -> str:
    if source == "wheel":
        return build_wheel(folder).as_uri()
    commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    return f"git+{ROOT.as_uri()}@{commit}"


def try_source(source: str) -> Iterator[tuple[str, str, str, float]]:
    """One row for each step, up to the first that fails."""
    with scratch() as folder:
        for name, step in Newcomer(folder, _url_of(source, folder)).steps().items():
            print(f"{source}: {name}", file=sys.stderr)
            started, found = time.perf_counter(), FAILED
            try:
                found = step()
            except (Failed, httpx.HTTPError) as error:
                print(error, file=sys.stderr)
            yield source, name, found, round(time.perf_counter() - started, 1)
            if found == FAILED:
                return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SOURCES, help="one source, instead of both")
    only = parser.parse_args().only
    rows = [row for source in ([only] if only else SOURCES) for row in try_source(source)]
    show(["source", "step", "result", "seconds"], rows)
    sys.exit(any(found == FAILED for _, _, found, _ in rows))
