"""Child processes that do the work which needs TensorFlow or LiteRT.

The process that runs a pipeline imports neither, for three reasons. Native code that aborts or hangs takes down only a
worker, so the run still gets its record and report. TensorFlow is imported once, however many stages need it. And a
`.tflite` file is scored in a process where TensorFlow cannot supply a missing op.
"""

import errno
import gc
import io
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, NamedTuple, ParamSpec, TypeVar

from nighttrain import progress
from nighttrain.errors import NighttrainError, StageError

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
        self._running: tuple[subprocess.Popen[bytes], Connection, IO[bytes]] | None = None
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
            self._environment = dict(os.environ)
            ours, theirs = Pipe()
            output = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
            with theirs:
                serve = f"from {__name__} import _serve; _serve({theirs.fileno()}, {self._forbidden!r}, {preloaded!r})"
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", serve],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    process_group=0,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))} | _ENVIRONMENT,
                )
            self._running = process, ours, output
        return self._running[1]

    def _caller_state(self) -> "_CallerState":
        before, now = self._environment, dict(os.environ)
        self._environment = now
        changed = {name: now.get(name) for name in before | now if now.get(name) != before.get(name)}
        with suppress(FileNotFoundError):
            return _CallerState(changed, Path.cwd())
        return _CallerState(changed, None)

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


_ENVIRONMENT = {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "2"}
_OPTIONAL_FOR_KERAS = ("pandas", "scipy", "sklearn")

TENSORFLOW = Worker("TensorFlow")
LITERT = Worker("LiteRT", forbidden_imports=("tensorflow", "keras"))


def stop_workers() -> None:
    TENSORFLOW.stop()
    LITERT.stop()


class _CallerState(NamedTuple):
    """The caller's environment and working folder, which may have changed since the worker started."""

    changed_variables: dict[str, str | None]
    folder: Path | None

    def apply(self) -> None:
        for name, value in self.changed_variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if self.folder:
            os.chdir(self.folder)


class _ParentChannel(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._sending = threading.Lock()

    def send(self, kind: str, value: object) -> None:
        with self._sending:
            self._connection.send((kind, value))

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.name, record.levelno, record.getMessage()))


class _PrintsToLog(io.TextIOBase):
    """A standard output that sends whatever the user's code prints to the run's log."""

    _line = ""

    def write(self, text: str) -> int:
        *lines, self._line = (self._line + text).split("\n")
        for line in filter(str.strip, lines):
            logging.getLogger(__name__).info("%s", line)
        return len(text)


def _import_quickly(modules: tuple[str, ...]) -> None:
    """Import the modules, while hiding large optional packages that Keras would import if it found them.

    Other code can still import them later. Only `keras.wrappers`, which makes scikit-learn estimators, is lost.
    """
    gc.disable()  # Imports make many objects and no garbage.
    for name in modules:
        hidden = [other for other in _OPTIONAL_FOR_KERAS if other not in sys.modules] if name == "tensorflow" else []
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        with suppress(Exception):  # The call that needs the module meets the error again, and reports it.
            import_module(name)
        for other in hidden:
            del sys.modules[other]
    gc.freeze()
    gc.enable()


def _exit_with_parent() -> None:
    os.read(0, 1)  # This returns when the parent's end of the pipe closes, however the parent ended.
    os.killpg(0, signal.SIGKILL)


def _serve(descriptor: int, forbidden_imports: tuple[str, ...], preloaded: tuple[str, ...]) -> None:
    sys.modules.update(dict.fromkeys(forbidden_imports))  # type: ignore[arg-type]
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _import_quickly(preloaded)
    connection = Connection(descriptor)
    parent = _ParentChannel(connection)
    logger = logging.getLogger("nighttrain")
    logger.addHandler(parent)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    sys.stdout = _PrintsToLog()
    with progress.shown_by(lambda update: parent.send("progress", update)):
        while True:
            function, args, kwargs, caller_state = connection.recv()
            try:
                caller_state.apply()
                parent.send("result", function(*args, **kwargs))
            except (NighttrainError, OSError) as error:
                parent.send("error", error)
            except Exception as error:
                parent.send("error", _picklable(error))


def _picklable(error: Exception) -> Exception:
    """Return a stand-in for an error, which may not survive pickling or may import TensorFlow when unpickled."""
    disk_full = os.strerror(errno.ENOSPC)
    if disk_full in str(error):  # TensorFlow has its own kinds of error for that.
        return OSError(errno.ENOSPC, disk_full)
    crash = StageError(f"{type(error).__name__}: {error}")
    crash.add_note(traceback.format_exc())
    return crash
