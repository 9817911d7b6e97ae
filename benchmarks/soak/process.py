"""One long-lived child process executes all jobs, so that TensorFlow is not imported every night."""

import multiprocessing
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from benchmarks.soak.jobs import Job, JobEnded, serve

_HUNG_AFTER_SECONDS = 600


@dataclass(frozen=True)
class Attempt:
    killed_in: str | None = None
    crash: str | None = None


class JobProcess:
    def __init__(self, spec_path: Path, location: str, seed: int) -> None:
        self._arguments, self._rng = (spec_path, location), random.Random(seed)
        self._running: tuple[BaseProcess, Connection] | None = None
        self._seconds: dict[str, list[float]] = {}
        self._cpu_of_stopped_processes = 0.0
        self.starts = 0

    def attempt(self, job: Job, kill_in: str | None = None) -> Attempt:
        """Execute a job. If `kill_in` names a phase, send SIGKILL at a random moment of that phase."""
        connection = self._connection()
        phase, began, kill_is_due = job.phases[0], None, False
        deadline = time.monotonic() + _HUNG_AFTER_SECONDS
        try:
            connection.send(job)
            while connection.poll(max(0, deadline - time.monotonic())):
                message, now = connection.recv(), time.monotonic()
                if began:
                    self._seconds.setdefault(phase, []).append(now - began)
                if isinstance(message, JobEnded):
                    return Attempt(crash=message.crash)
                phase, began = message, now
                if phase == kill_in and phase in self._seconds:
                    deadline = now + self._rng.uniform(0, self._usual_seconds(phase))
                    kill_is_due = True
        except (EOFError, ConnectionError):
            self.stop()
            return Attempt(crash=f"The process died in {phase}.")
        # It may have got further between the last look and the signal.
        for message in self.stop():
            if isinstance(message, str):
                phase = message
        return Attempt(killed_in=phase) if kill_is_due else Attempt(crash=f"The process hung in {phase}.")

    def stop(self) -> list[object]:
        """Kill the process, wait for its workers to end, and return its unread messages."""
        if not self._running:
            return []
        process, connection = self._running
        with suppress(psutil.Error):
            psutil.Process(process.pid).suspend()  # It must get no further while it is measured.
        workers = self._tree()[1:]
        self._cpu_of_stopped_processes = self.cpu_seconds()
        process.kill()
        process.join()
        self._running, unread = None, []
        with connection, suppress(EOFError, OSError):
            while connection.poll():
                unread.append(connection.recv())
        deadline = time.monotonic() + 30
        while any(map(_is_alive, workers)) and time.monotonic() < deadline:
            time.sleep(0.02)
        return unread

    def cpu_seconds(self) -> float:
        """Return the CPU time that the process and its workers have used so far."""
        seconds = self._cpu_of_stopped_processes
        for times in self._measure_each("cpu_times"):
            seconds += times.user + times.system + times.children_user + times.children_system
        return seconds

    def worker_megabytes(self) -> float:
        """Return the resident memory of the largest process, which is TensorFlow's."""
        return max((memory.rss for memory in self._measure_each("memory_info")), default=0) / 1e6

    def _usual_seconds(self, phase: str) -> float:
        """Return the lower median of the last five durations, so that one cold start does not distort it."""
        last = sorted(self._seconds[phase][-5:])
        return last[(len(last) - 1) // 2]

    def _connection(self) -> Connection:
        if not self._running:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs, *self._arguments), daemon=True)
            with theirs:
                process.start()
            self._running = process, ours
            self.starts += 1
        return self._running[1]

    def _tree(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._running:
                top = psutil.Process(self._running[0].pid)
                return [top, *top.children(recursive=True)]
        return []

    def _measure_each(self, measure: str) -> list:
        found = []
        for process in self._tree():
            with suppress(psutil.Error):
                found.append(getattr(process, measure)())
        return found


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
