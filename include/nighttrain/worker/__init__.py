"""Child processes that do the work which needs TensorFlow or LiteRT.

The process that runs a pipeline imports neither, for three reasons. Native code that aborts or hangs takes down only a
worker, so the run still gets its record and report. TensorFlow is imported once, however many stages need it. And a
`.tflite` file is scored in a process where TensorFlow cannot supply a missing op.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar

from nighttrain import progress
from nighttrain.errors import StageError
from nighttrain.worker import child, fork_server
from nighttrain.worker.child import CallerState
from nighttrain.worker.fork_server import ForkedProcess

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


class WorkerDied(StageError):
    """A worker ended, or was ended, in the middle of a call."""


class Worker:
    """A child process that calls functions. It starts on first use, and again after it has died.

    It serves one call at a time, so threads take turns. A forked process starts a worker of its own.
    """

    def __init__(self, name: str, forbidden_imports: tuple[str, ...] = ()) -> None:
        self.name = name
        self._forbidden = forbidden_imports
        self._running: tuple[subprocess.Popen[bytes] | ForkedProcess, Connection, IO[bytes]] | None = None
        self._fork_server: tuple[socket.socket, dict[str, str]] | None = None
        self._environment: dict[str, str] = {}
        self._lock = threading.RLock()
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def preload(self, *modules: str) -> None:
        """Start the worker, unless it is running, and let it import what later calls will need while we go on."""
        if self._lock.acquire(blocking=False):  # If another thread is using the worker, it is running.
            try:
                with suppress(OSError):  # The call that needs the worker meets the error again, and reports it.
                    self._connection(modules)
            finally:
                self._lock.release()

    def keep_warm(self, *modules: str) -> None:
        """Import the modules once, in a process that stays. This process and its forks then get copies of that one."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            start = self._command(fork_server.serve, theirs.fileno(), modules)
            theirs.set_inheritable(True)
            os.posix_spawn(sys.executable, start, _environment_of_workers())
        self._fork_server = ours, dict(os.environ)

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function in the worker. Its logs, progress and errors arrive here."""
        return self.call_within(None, function, *args, **kwargs)

    def call_within(self, seconds: float | None, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Work like `call`, but kill the worker if it has not returned in time."""
        with self._lock:
            kind, value = self._exchange(seconds, function, args, kwargs)
        if kind == "error":
            raise value
        return value

    def _exchange(self, seconds: float | None, function: object, args: object, kwargs: object) -> tuple[str, Any]:
        connection = self._connection()
        deadline = None if seconds is None else time.monotonic() + seconds
        try:
            connection.send((function, args, kwargs, self._caller_state()))
            return self._wait_for_result(connection, deadline)
        except TimeoutError:
            self.stop()
            raise WorkerDied(f"The {self.name} process gave no answer in {seconds:g} s, and was ended.") from None
        except (EOFError, ConnectionError):
            raise WorkerDied(self._describe_exit()) from None
        except BaseException:
            self.stop()  # It is in the middle of a call that nobody waits for any more.
            raise

    def stop(self) -> None:
        if self._running:
            process, connection, output = self._running
            self._running = None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            process.communicate()
            connection.close()
            output.close()

    def _leave_to_parent(self) -> None:
        """Forget the worker after a fork. It belongs to the parent, so this process must not use or stop it."""
        self._lock = threading.RLock()
        if self._running:
            process, connection, output = self._running
            self._running = None
            process.communicate()  # This only closes the pipe, since the worker is no child of this process.
            connection.close()
            output.close()

    def _connection(self, preloaded: tuple[str, ...] = ()) -> Connection:
        if self._running and self._running[0].poll() is not None:  # It ended while idle, so no work was lost.
            self.stop()
        if not self._running:
            ours, theirs = Pipe()
            output = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
            with theirs:
                self._running = self._start(theirs.fileno(), output, preloaded), ours, output
        return self._running[1]

    def _start(
        self, descriptor: int, output: IO[bytes], preloaded: tuple[str, ...]
    ) -> subprocess.Popen[bytes] | ForkedProcess:
        if self._fork_server:
            server, self._environment = self._fork_server
            try:
                return ForkedProcess(server, descriptor, output.fileno())
            except (ConnectionError, EOFError):
                log.warning("The process that kept %s imported has ended, so each task imports it again.", self.name)
        self._environment = dict(os.environ)
        return subprocess.Popen(
            self._command(child.serve, descriptor, preloaded),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[descriptor],
            process_group=0,
            env=_environment_of_workers(),
        )

    def _command(self, serve: Callable[..., None], descriptor: int, preloaded: tuple[str, ...]) -> list[str]:
        code = f"from {serve.__module__} import serve; serve({descriptor}, {self._forbidden!r}, {preloaded!r})"
        return [sys.executable, "-P", "-c", code]

    def _caller_state(self) -> CallerState:
        before, now = self._environment, dict(os.environ)
        self._environment = now
        changed = {name: now.get(name) for name in before | now if now.get(name) != before.get(name)}
        with suppress(FileNotFoundError):
            return CallerState(changed, Path.cwd())
        return CallerState(changed, None)

    @staticmethod
    def _wait_for_result(connection: Connection, deadline: float | None) -> tuple[str, Any]:
        while connection.poll(None if deadline is None else max(0, deadline - time.monotonic())):
            kind, value = connection.recv()
            if kind == "log":
                name, level, message = value
                logging.getLogger(name).log(level, "%s", message)
            elif kind == "progress":
                progress.report(value.what, value.done, value.total)
            else:
                return kind, value
        raise TimeoutError

    def _describe_exit(self) -> str:
        assert self._running
        process, _, output = self._running
        status = process.wait()
        size = output.seek(0, os.SEEK_END)
        output.seek(max(0, size - 2000))
        last_output = "\n".join(output.read().decode(errors="replace").strip().splitlines()[-6:])
        self.stop()
        how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        if status == -signal.SIGKILL:
            return f"The {self.name} process {how}. If nobody ended it, the machine ran out of memory."
        return f"The {self.name} process {how}." + (f" Its last output:\n{last_output}" if last_output else "")


def _environment_of_workers() -> dict[str, str]:
    paths = os.pathsep.join(filter(None, sys.path))
    return os.environ | {"PYTHONPATH": paths, "KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "2"}


TENSORFLOW = Worker("TensorFlow")
LITERT = Worker("LiteRT", forbidden_imports=("tensorflow", "keras"))


def stop_workers() -> None:
    TENSORFLOW.stop()
    LITERT.stop()
