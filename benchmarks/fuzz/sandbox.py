"""A child process that reads inputs under caps on time and memory, and is replaced when it crashes or passes one."""

import faulthandler
import logging
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal, Self

import psutil

from nighttrain.errors import NighttrainError

Kind = Literal["read", "refused", "traceback", "crash", "hang", "memory"]
Read = Callable[[Path], object]

_SECONDS_BETWEEN_LOOKS = 0.1
_MAXRSS_IN_A_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10

# A child forked from a server that has done the imports starts in milliseconds.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["benchmarks.fuzz.__main__"])


@dataclass(frozen=True)
class Caps:
    """For one input, over the child and the workers that it starts."""

    cpu_seconds: float = 10
    megabytes: int = 1024
    """Resident, with the 150 or so that the libraries take."""
    wall_seconds: float = 300
    """For a hang that uses no CPU. It is generous, so that a busy machine gives no finding."""


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    summary: str = ""
    details: str = ""
    cpu_seconds: float = 0
    megabytes: float = 0

    @property
    def passed(self) -> bool:
        return self.kind in ("read", "refused")


class Sandbox:
    def __init__(self, caps: Caps) -> None:
        self.caps = caps
        self._child: _Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, read: Read, folder: Path) -> Outcome:
        """Call `read`, a module-level function, in the child."""
        child = self._child = self._child or _Child()
        outcome = self._watch(child, read, folder)
        if not outcome.passed and not outcome.details:
            outcome = replace(outcome, details=f"{outcome.summary}\n{child.last_words()}")
        # What one input has left in memory must not count against the next.
        if not outcome.passed or outcome.megabytes > self.caps.megabytes / 3:
            self._stop()
        return outcome

    def _watch(self, child: "_Child", read: Read, folder: Path) -> Outcome:
        child.connection.send((read, folder))
        started, used = time.monotonic(), Outcome("read")
        cpu_at_first_look = None  # Most inputs are answered before it, and so cost no look.
        while not child.connection.poll(_SECONDS_BETWEEN_LOOKS):
            cpu_seconds, megabytes = child.usage()
            cpu_at_first_look = cpu_seconds if cpu_at_first_look is None else cpu_at_first_look
            used = _at_least(used, cpu_seconds - cpu_at_first_look, megabytes)
            if time.monotonic() - started > self.caps.wall_seconds:
                return replace(used, kind="hang", summary=f"no answer in {self.caps.wall_seconds:g} s")
            if not (judged := self._judged(used)).passed:
                return judged
        try:
            return self._judged(_at_least(child.connection.recv(), used.cpu_seconds, used.megabytes))
        except (EOFError, ConnectionError):
            child.process.join()
            return replace(used, kind="crash", summary=f"the process ended with status {child.process.exitcode}")

    def _judged(self, outcome: Outcome) -> Outcome:
        if outcome.megabytes > self.caps.megabytes:
            return replace(outcome, kind="memory", summary=f"over {self.caps.megabytes:,} MB")
        if outcome.cpu_seconds > self.caps.cpu_seconds:
            return replace(outcome, kind="hang", summary=f"over {self.caps.cpu_seconds:g} CPU s")
        return outcome

    def _stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None


class _Child:
    def __init__(self) -> None:
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115 - closed by stop()
        self.connection, theirs = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(target=_serve, args=(theirs, self._output.name), daemon=True)
        with theirs:
            self.process.start()

    def usage(self) -> tuple[float, float]:
        """CPU seconds so far and megabytes now, with those of its own children."""
        seconds = size = 0.0
        with suppress(psutil.Error):
            child = psutil.Process(self.process.pid)
            for process in (child, *child.children(recursive=True)):
                seconds += sum(process.cpu_times()[:4])
                size += process.memory_info().rss
        return seconds, size / 2**20

    def last_words(self) -> str:
        return Path(self._output.name).read_bytes()[:8000].decode(errors="replace")

    def stop(self) -> None:
        """The product's workers end when their parent does."""
        self.process.kill()
        self.process.join()
        self.connection.close()
        self._output.close()


def _at_least(outcome: Outcome, cpu_seconds: float, megabytes: float) -> Outcome:
    return replace(
        outcome, cpu_seconds=max(outcome.cpu_seconds, cpu_seconds), megabytes=max(outcome.megabytes, megabytes)
    )


def _serve(connection: Connection, output: str) -> None:
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    logging.disable()
    with suppress(EOFError):
        while True:
            read, folder = connection.recv()
            os.ftruncate(2, 0)
            started = time.process_time()
            outcome = _attempt(read, folder)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_IN_A_MEGABYTE
            connection.send(_at_least(outcome, time.process_time() - started, peak))


def _attempt(read: Read, folder: Path) -> Outcome:
    try:
        read(folder)
    except BaseException as error:  # A panic in Rust is no Exception.
        if isinstance(error, NighttrainError) and error.exit_status in (2, 3):
            return Outcome("refused", details=str(error))
        frames = traceback.extract_tb(error.__traceback__)
        ours = next((frame for frame in reversed(frames) if "/nighttrain/" in frame.filename), frames[-1])
        summary = f"{type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}, {str(error)[:100]!a}"
        return Outcome("memory" if isinstance(error, MemoryError) else "traceback", summary, traceback.format_exc())
    return Outcome("read")
