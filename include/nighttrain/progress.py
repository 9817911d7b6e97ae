"""Reporting the progress of long work. It is logged now and then, unless a listener shows it instead."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    what: str
    done: int
    total: int | None = None

    def __str__(self) -> str:
        return f"{self.what}: {self.done:,}" + (f" of {self.total:,}" if self.total else "")


class _OccasionalLog:
    SECONDS = 10

    def __init__(self) -> None:
        self._last: float | None = None

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if self._last is None:
            self._last = now
        elif now - self._last >= self.SECONDS and progress.done != progress.total:
            self._last = now
            log.info("%s", progress)


_listeners: list[Callable[[Progress], None]] = [_OccasionalLog()]


def report(what: str, done: int, total: int | None = None) -> None:
    """Report how far some work has come. This is cheap enough to call for each batch."""
    _listeners[-1](Progress(what, done, total))


@contextmanager
def shown_by(listener: Callable[[Progress], None]) -> Iterator[None]:
    """Send progress to this listener, instead of the log, inside the block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
