"""What runs inside a worker."""

import errno
import gc
import io
import logging
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from nighttrain import progress
from nighttrain.errors import NighttrainError, StageError

_OPTIONAL_FOR_KERAS = ("pandas", "scipy", "sklearn")


class CallerState(NamedTuple):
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


def prepare(forbidden_imports: tuple[str, ...], preloaded: tuple[str, ...]) -> None:
    sys.modules.update(dict.fromkeys(forbidden_imports))  # type: ignore[arg-type]
    _import_quickly(preloaded)


def serve(descriptor: int, forbidden_imports: tuple[str, ...] = (), preloaded: tuple[str, ...] = ()) -> None:
    """Answer the calls that arrive on this file descriptor, until the parent ends."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare(forbidden_imports, preloaded)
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
