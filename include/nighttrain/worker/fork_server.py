"""A process that has done the slow imports, and forks a worker for whoever asks.

It never runs an op, because TensorFlow's threads would not survive a fork. The standard library's fork server cannot be
used, since it answers only the process that started it, and Airflow's tasks are forks of that process.
"""

import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from nighttrain.worker import child


class ForkedProcess:
    """A worker that the fork server has made. It has the methods of `subprocess.Popen` that a `Worker` uses."""

    def __init__(self, server: socket.socket, descriptor: int, output: int) -> None:
        # The process id and the exit status arrive on this pipe, and the worker ends when it is closed.
        self._pipe, theirs = Pipe()
        self._status: int | None = None
        with theirs:
            socket.send_fds(server, [b"fork"], [descriptor, output, theirs.fileno()])
        self._pipe.send(sys.path)
        self.pid: int = self._pipe.recv()

    def poll(self) -> int | None:
        return self.wait() if self._pipe.poll() else None

    def wait(self) -> int:
        if self._status is None:
            self._status = -signal.SIGKILL
            with suppress(EOFError):  # The process that waits for the worker was killed too.
                self._status = self._pipe.recv()
        return self._status

    def communicate(self) -> None:
        self._pipe.close()


def serve(descriptor: int, forbidden_imports: tuple[str, ...], preloaded: tuple[str, ...]) -> None:
    """Answer requests until every process that could send one has ended."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    child.prepare(forbidden_imports, preloaded)
    reseed_numpy_in_forks()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # This leaves no zombies.
    with socket.socket(fileno=descriptor) as requests:
        while descriptors := socket.recv_fds(requests, 16, 3)[1]:
            if os.fork() == 0:
                requests.close()
                _run_and_exit(_supervise, *descriptors)
            for each in descriptors:
                os.close(each)


def reseed_numpy_in_forks() -> None:
    """Without this, every fork would draw the same numbers from `np.random`, night after night."""
    import numpy as np

    os.register_at_fork(after_in_child=np.random.seed)


def _supervise(descriptor: int, output: int, pipe: int) -> None:
    """Fork the worker and report how it ends, which only its parent can learn."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    caller = Connection(pipe)
    sys.path = caller.recv()
    pid = os.fork()
    if pid == 0:
        os.setpgid(0, 0)
        caller.send(os.getpid())
        for source, target in ((pipe, 0), (output, 1), (output, 2)):
            os.dup2(source, target)
        _run_and_exit(child.serve, descriptor)
    os.close(descriptor)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(ConnectionError):
        caller.send(status)


def _run_and_exit(function: Callable[..., None], *arguments: int) -> NoReturn:
    """A forked process must never return into the code of its parent."""
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
