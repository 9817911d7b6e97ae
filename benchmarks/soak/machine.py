"""The long-lived process that carries out the jobs. It imports TensorFlow once in its life, not each night."""

import multiprocessing
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from benchmarks.soak.jobs import Done, Job, serve

_HUNG_AFTER_SECONDS = 600


@dataclass(frozen=True)
class Attempt:
    killed_in: str | None = None
    crash: str | None = None


class Machine:
    def __init__(self, spec_path: Path, location: str, seed: int) -> None:
        self._arguments, self._chance = (spec_path, location), random.Random(seed)
        self._running: tuple[BaseProcess, Connection] | None = None
        self._seconds: dict[str, list[float]] = {}
        self._cpu_of_past_lives = 0.0
        self.lives = 0

    def attempt(self, job: Job, kill_in: str | None = None) -> Attempt:
        """With `kill_in`, SIGKILL comes at a random moment of that phase, or just after, unless the job ends first."""
        connection = self._connection()
        phase, began, deadline, aimed = job.phases[0], None, time.monotonic() + _HUNG_AFTER_SECONDS, False
        try:
            connection.send(job)
            while connection.poll(max(0, deadline - time.monotonic())):
                message, now = connection.recv(), time.monotonic()
                if began:
                    self._seconds.setdefault(phase, []).append(now - began)
                if isinstance(message, Done):
                    return Attempt(crash=message.crash)
                phase, began = message, now
                if phase == kill_in and phase in self._seconds:
                    deadline, aimed = now + self._chance.uniform(0, self._usual_seconds(phase)), True
        except (EOFError, ConnectionError):
            self.stop()
            return Attempt(crash=f"The process died in {phase}.")
        # It may have got further between the last look and the signal.
        phase = next((message for message in reversed(self.stop()) if isinstance(message, str)), phase)
        return Attempt(killed_in=phase) if aimed else Attempt(crash=f"The process hung in {phase}.")

    def stop(self) -> list[object]:
        """SIGKILL the process, and wait for its workers to notice. Returns what it had yet to be heard saying."""
        if not self._running:
            return []
        process, connection = self._running
        with suppress(psutil.Error):
            psutil.Process(process.pid).suspend()  # So that it gets no further while it is measured.
        workers = self._tree()[1:]
        self._cpu_of_past_lives = self.cpu_seconds()
        process.kill()
        process.join()
        self._running, unheard = None, []
        with connection, suppress(EOFError, OSError):
            while connection.poll():
                unheard.append(connection.recv())
        deadline = time.monotonic() + 30
        while any(map(_is_alive, workers)) and time.monotonic() < deadline:
            time.sleep(0.02)
        return unheard

    def cpu_seconds(self) -> float:
        """So far, in the process and all below it."""
        return self._cpu_of_past_lives + sum(sum(times[:4]) for times in self._each("cpu_times"))

    def worker_megabytes(self) -> float:
        """The resident memory of the largest process, which is TensorFlow's."""
        return max((memory.rss for memory in self._each("memory_info")), default=0) / 1e6

    def _usual_seconds(self, phase: str) -> float:
        """The lower median of the last few, which a cold start does not move."""
        last = sorted(self._seconds[phase][-5:])
        return last[(len(last) - 1) // 2]

    def _connection(self) -> Connection:
        if not self._running:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs, *self._arguments), daemon=True)
            with theirs:
                process.start()
            self._running, self.lives = (process, ours), self.lives + 1
        return self._running[1]

    def _tree(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._running:
                top = psutil.Process(self._running[0].pid)
                return [top, *top.children(recursive=True)]
        return []

    def _each(self, measure: str) -> list:
        found = []
        for process in self._tree():
            with suppress(psutil.Error):
                found.append(getattr(process, measure)())
        return found


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
