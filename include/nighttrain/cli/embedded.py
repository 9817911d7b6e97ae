"""An Airflow for one machine, on SQLite and loopback.

`airflow standalone` is not used because its log servers listen on every interface, whatever it is told.
"""

import fcntl
import json
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import httpx
import psutil

from nighttrain.errors import NighttrainError, SpecError
from nighttrain.pipeline.spec_folder import load_specs
from nighttrain.store import in_bucket

log = logging.getLogger(__name__)

_COMPONENTS = {
    "api-server": [],
    "scheduler": ["--skip-serve-logs"],
    "dag-processor": [],
    "triggerer": ["--skip-serve-logs"],
}
_DAG_FILES = {
    "pipelines.py": "from nighttrain_airflow import load_dags\n\nglobals().update(load_dags({folder!r}))\n",
    "check_pipelines.py": "# Makes no DAG: a broken spec shows as this file's import error.\n"
    "from nighttrain_airflow import check_specs\n\ncheck_specs({folder!r})\n",
}
_PLUGIN = """\
from airflow.plugins_manager import AirflowPlugin

from nighttrain_airflow.web.write_queue import WriteQueue


class WriteQueuePlugin(AirflowPlugin):
    name = "nighttrain_write_queue"
    fastapi_root_middlewares = [{"name": "Write queue", "middleware": WriteQueue}]
"""
_START_SECONDS, _STOP_SECONDS, _STEADY_SECONDS = 300, 10, 30
_MARKER_VARIABLE = "NIGHTTRAIN_EMBEDDED_ID"


class EmbeddedAirflow:
    """An Airflow that is running and healthy inside its `with` block. All of its processes end with the block."""

    def __init__(
        self,
        store: str,
        pipelines: Path,
        port: int | None = None,
        settings: dict[str, str] | None = None,
        *,
        tensorboard: bool = False,
    ) -> None:
        # A plain folder with that name, such as ~/airflow, is found too, but it has no origin.
        if not getattr(find_spec("airflow"), "origin", None):
            raise SpecError(
                'Airflow is not installed. Install Nighttrain with its extra "airflow", or add that now: '
                'pip install "apache-airflow>=3.3,<3.4"'
            )
        self.home = (Path(".nighttrain").absolute() if in_bucket(store) else Path(store)) / ".airflow"
        port = _available_port(port)
        self.url = f"http://127.0.0.1:{port}"
        self._store, self._pipelines, self._port, self._settings = store, pipelines, port, settings or {}
        # TensorBoard is never given a bucket, because it would not use the pipeline's credentials.
        has_tensorboard = tensorboard and not in_bucket(store) and find_spec("tensorboard")
        self._tensorboard_port = _port_after(port) if has_tensorboard else None
        self.tensorboard_url = f"http://127.0.0.1:{self._tensorboard_port}" if has_tensorboard else ""
        self._id = secrets.token_hex(8)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._tensorboard: subprocess.Popen[bytes] | None = None
        self._started: dict[str, float] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._prepare_home(stack)
            stack.callback(self._stop)
            self._client = stack.enter_context(httpx.Client(base_url=self.url, trust_env=False, timeout=60))
            if self._start("db", "migrate").wait():
                raise self._failure("db")
            del self._processes["db"]
            for name, options in _COMPONENTS.items():
                self._start(name, *options)
            self.wait(self._healthy, _START_SECONDS)
            # The API for tasks builds its routes at its first request, which would hold up the first task for seconds.
            self._client.get("/execution/health")
            login = self._client.post("/auth/token", json={"username": "admin", "password": self.password})
            self._client.headers["Authorization"] = f"Bearer {login.raise_for_status().json()['access_token']}"
            # Once the DAG folder has been parsed there is a DAG or an import error, if there is any spec.
            if any(load_specs(self._pipelines)):
                self.wait(
                    lambda: any(self.api("GET", path)["total_entries"] for path in ("dags", "importErrors")),
                    _START_SECONDS,
                )
            if self._tensorboard_port:
                self._start_tensorboard(self._tensorboard_port)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def api(self, method: str, path: str, body: object = None) -> Any:
        """Call the REST API as admin."""
        reply = self._client.request(method, f"/api/v2/{path}", json=body).raise_for_status()
        return reply.json() if reply.content else None

    def wait(self, until: Callable[[], object] = lambda: False, seconds: float = float("inf")) -> None:
        """Wait until the condition holds. A component that exits is restarted, unless it had only just started."""
        deadline = time.monotonic() + seconds
        while not until():
            for name in [name for name, process in self._processes.items() if process.poll() is not None]:
                if time.monotonic() - self._started[name] < _STEADY_SECONDS:
                    raise self._failure(name)
                log.warning("Airflow's %s ended, and is started again. Its log is %s.", name, self._log(name))
                self._start(name, *_COMPONENTS[name])
            if time.monotonic() > deadline:
                raise NighttrainError(
                    f"Gave up waiting for Airflow after {seconds:g} s. Its logs are in {self.home / 'logs'}."
                )
            time.sleep(0.5)

    def _prepare_home(self, stack: ExitStack) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = stack.enter_context((self.home / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SpecError(
                f"An embedded Airflow already uses {self._store}. Stop it, or give another --store."
            ) from None
        for folder in ("config", "dags", "logs", "plugins"):
            (self.home / folder).mkdir(exist_ok=True)
        shutil.copyfile(
            Path(__file__).with_name("embedded_settings.py"), self.home / "config/airflow_local_settings.py"
        )
        (self.home / "plugins/write_queue.py").write_text(_PLUGIN, "utf-8")
        for name, text in _DAG_FILES.items():
            (self.home / "dags" / name).write_text(text.format(folder=str(self._pipelines)), "utf-8")
        given = os.environ.get("NIGHTTRAIN_PASSWORD")
        self.password, self.password_is_given = given or self._generated_password(), bool(given)
        passwords = self.home / "simple_auth_manager_passwords.json.generated"
        passwords.touch(mode=0o600)
        passwords.write_text(json.dumps({"admin": self.password}))

    def _generated_password(self) -> str:
        """Return a password that is the same at every start.

        It has its own file, because Airflow's password file may hold one that the user gave.
        """
        path = self.home / "password"
        path.touch(mode=0o600)
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(12))
        return path.read_text()

    def _environment(self, component: str) -> dict[str, str]:
        """Build Airflow's environment without the user's Airflow settings, which could point at a real database."""
        settings = {
            "API__HOST": "127.0.0.1",
            "API__PORT": str(self._port),
            "API__BASE_URL": self.url,
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "CORE__EXECUTOR": "LocalExecutor",
            "CORE__LOAD_EXAMPLES": "False",
            "CORE__PARALLELISM": "4",
            "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "10",
            "NIGHTTRAIN__PRELOAD": str(component == "scheduler"),
            "NIGHTTRAIN__TENSORBOARD_URL": self.tensorboard_url,
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.2",
            "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
        } | self._settings
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))
        }
        no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        return (
            inherited
            | {f"AIRFLOW__{name}": value for name, value in settings.items()}
            | {"AIRFLOW_HOME": str(self.home), "NIGHTTRAIN_STORE": self._store, _MARKER_VARIABLE: self._id}
            | {"no_proxy": f"127.0.0.1,{no_proxy}" if no_proxy else "127.0.0.1"}
            | {"SPT_NOENV": "1"}  # This keeps Airflow's process titles from overwriting the marker variable.
        )

    def _start(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        self._processes[name] = self._spawn(name, [sys.executable, "-P", "-m", "airflow", name, *arguments])
        return self._processes[name]

    def _start_tensorboard(self, port: int) -> None:
        """Start TensorBoard on all pipelines. It is not among the watched processes, since Airflow works without it."""
        self._tensorboard = self._spawn(
            "tensorboard", [*tensorboard_command(self._store, port), "--reload_interval", "30"]
        )

    def _spawn(self, name: str, command: list[str]) -> subprocess.Popen[bytes]:
        mode = "ab" if name in self._started else "wb"
        self._started[name] = time.monotonic()
        with self._log(name).open(mode) as output:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self._environment(name),
                start_new_session=True,
            )

    def _healthy(self) -> bool:
        try:
            health = self.api("GET", "monitor/health")
        except httpx.HTTPError:
            return False
        return all(
            health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "dag_processor", "triggerer")
        )

    def _stop(self) -> None:
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
        for end, seconds in (
            (psutil.Process.terminate, _STOP_SECONDS),
            (psutil.Process.kill, 5),
            (psutil.Process.kill, 5),
        ):
            processes = self._descendants()
            for process in processes:
                with suppress(psutil.Error):
                    end(process)
            deadline = time.monotonic() + seconds
            while self._descendants() and time.monotonic() < deadline:
                time.sleep(0.1)
        for started in filter(None, [*self._processes.values(), self._tensorboard]):
            started.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def _descendants(self) -> list[psutil.Process]:
        """Find the processes by the variable that they inherit, since tasks can outlive their parents."""
        return [
            p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(_MARKER_VARIABLE) == self._id
        ]

    def _log(self, name: str) -> Path:
        return self.home / "logs" / f"{name}.log"

    def _failure(self, name: str) -> NighttrainError:
        ending = "\n".join(self._log(name).read_text(errors="replace").splitlines()[-15:])
        return NighttrainError(f"Airflow's {name} ended unexpectedly. The end of {self._log(name)}:\n{ending}")


def tensorboard_command(logs: str, port: int) -> list[str]:
    # The fast loader is turned off because it starts a second server, which ignores --host.
    options = ["--logdir", logs, "--host", "127.0.0.1", "--port", str(port), "--load_fast", "false"]
    return [sys.executable, "-P", "-m", "tensorboard.main", *options]


def _port_after(port: int) -> int:
    """Return the next port if it is free, so that the links of earlier runs still work after a restart."""
    with suppress(SpecError, OverflowError):
        return _available_port(port + 1)
    return _available_port(None)


def _available_port(port: int | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port or 0))
        except OSError as error:
            raise SpecError(f"Port {port} cannot be used ({error.strerror}). Give another with --port.") from None
        return int(probe.getsockname()[1])
