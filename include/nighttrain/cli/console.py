"""What the command shows. Results go to standard output; logs, progress and errors to standard error."""

import json
import logging
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nighttrain import progress
from nighttrain.errors import NighttrainError

if TYPE_CHECKING:
    from nighttrain.reports.result import Result

out = Console(soft_wrap=True, highlight=False, markup=False, emoji=False)
err = Console(soft_wrap=True, highlight=False, markup=False, emoji=False, stderr=True)

_COLOURS = {"pushed": "green", "passed": "green", "rejected": "yellow", "stopped": "red", "failed": "red"}
INTERRUPTED = 130


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        err.print(Text.assemble(("Warning: " if warning else "", "yellow"), record.getMessage()))


@contextmanager
def logging_to_terminal() -> Iterator[None]:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("nighttrain"), _ConsoleHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show a progress bar if there is a terminal. Otherwise, progress is logged now and then."""
    if not err.is_terminal:
        yield
        return
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=err, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(update: progress.Progress) -> None:
            bar.tasks[0].total = update.total
            bar.update(task, description=str(update), completed=min(update.done, (update.total or update.done) - 0.01))

        with progress.shown_by(show):
            yield


def end_on_sigterm() -> None:
    """Handle SIGTERM and SIGHUP like Ctrl-C, so that the run is recorded and no process is left behind."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
            signal.signal(number, signal.default_int_handler)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(Text(name), no_wrap=True)
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    Console(width=10_000, highlight=False).print(table)


def show_result(result: "Result", to_errors: bool = False) -> None:
    console = err if to_errors or result.outcome in ("stopped", "failed") else out
    console.print(Text(f"\n{result.headline}.", f"bold {_COLOURS.get(result.outcome, '')}"))
    for reason in result.reasons:
        console.print("  " + reason.replace("\n", "\n  "))
    if result.release:
        console.print(f"TFLite: {result.release.tflite}")
    if result.report:
        console.print(f"Report: {result.report}")


def exit_status(error: BaseException) -> int:
    """Return the exit status for an error, and print its traceback if the message alone may not be enough."""
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return INTERRUPTED
    if isinstance(error, NighttrainError):
        for note in getattr(error, "__notes__", ()):
            err.print(note)
        return error.exit_status
    if not isinstance(error, OSError):
        err.print("".join(traceback.format_exception(error)))
    return 1


def fail(error: BaseException, as_json: bool) -> int:
    """Print an error that no run has recorded, and return the exit status."""
    if usage := getattr(error, "format_message", None):
        message, status = usage(), 2
        error.show()  # type: ignore[attr-defined]
    else:
        status = exit_status(error)
        message = str(error) or "Interrupted."
        err.print(Text.assemble(("Error: ", "bold red"), message))
    if as_json:
        from nighttrain.reports.result import Result

        print_json(
            Result(outcome="stopped" if status in (2, 3) else "failed", reasons=[message]).model_dump(mode="json")
        )
    return status


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))
