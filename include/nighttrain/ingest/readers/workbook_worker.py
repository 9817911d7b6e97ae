"""Reading the cells of a workbook in a worker process, with limits on its memory and CPU time.

calamine holds a sheet as a full grid. So a small file can take gigabytes if it has one distant cell, or a cell that is
marked as repeated a million times. On some damaged files calamine panics or never returns. This module imports little,
so that the worker starts quickly.
"""

import io
import resource
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nighttrain.errors import DataError, listing, quote, suggestion
from nighttrain.ingest import limits
from nighttrain.worker import Worker, WorkerDied

SheetRows = list[tuple[int, list[Any]]]

_WORKER = Worker("workbook")
_ONE_AT_A_TIME = threading.Lock()
_SMALL_BYTES = 10_000_000


def read_sheet(content: bytes, size: int, name: str, wanted: str | None) -> SheetRows:
    """Return the rows that are not empty, each with its number. `size` is the content's size when decompressed."""
    with _ONE_AT_A_TIME:
        try:
            return _WORKER.call(_read, content, size, name, wanted)
        except WorkerDied:
            raise _too_large(name) from None
        finally:
            if size > _SMALL_BYTES:
                _WORKER.stop()  # Only the end of the process gives its memory back.


def cannot_be_opened(name: str, error: Exception) -> DataError:
    return DataError(
        f"{name}: expected a workbook, and it cannot be opened ({quote(error, 200)[1:-1]}). "
        "If it is an archive, unpack it; if it has a password, save it without one."
    )


def _read(content: bytes, size: int, name: str, wanted: str | None) -> SheetRows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with _resource_limits(size):
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), name, wanted)
            grid = sheet.to_python(skip_empty_area=False)
            rows = [(number, row) for number, row in enumerate(grid, 1) if row.count("") < len(row)]
    except (CalamineError, OSError, OverflowError, ValueError) as error:
        raise cannot_be_opened(name, error) from None
    except MemoryError:
        raise _too_large(name) from None
    if sum(len(row) for _, row in rows) > max(limits.SHEET_CELLS_FLOOR, size):
        raise _too_large(name)
    return rows


def _choose_sheet(workbook: Any, name: str, wanted: str | None) -> Any:
    names = workbook.sheet_names
    if not names:
        raise DataError(f"{name}: expected a workbook with a sheet of data, and it has no sheets. Save it again.")
    if wanted:
        from nighttrain.features.schema import by_folded, fold

        if fold(wanted) not in by_folded(names):
            hint = suggestion(wanted, names)
            raise DataError(f"{name}: data.sheet is {quote(wanted)}, but its sheets are {listing(names)}.{hint}")
        return workbook.get_sheet_by_name(by_folded(names)[fold(wanted)])
    filled = [sheet for sheet in map(workbook.get_sheet_by_name, names) if sheet.height]
    if len(filled) > 1:
        titles = listing(sheet.name for sheet in filled)
        raise DataError(f"{name}: several sheets have data: {titles}. Name one in data.sheet.")
    return filled[0] if filled else workbook.get_sheet_by_name(names[0])


@contextmanager
def _resource_limits(size: int) -> Iterator[None]:
    """Set limits in proportion to the workbook's size.

    Beyond the memory limit an allocation fails. Beyond the CPU limit a signal ends the process.
    """
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is already in force, or the system cannot set one.
        resource.setrlimit(resource.RLIMIT_DATA, (limits.SHEET_MEMORY_FLOOR + 50 * size, before[1]))
    signal.setitimer(signal.ITIMER_PROF, limits.SHEET_SECONDS_FLOOR + size / 500_000)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _too_large(name: str) -> DataError:
    return DataError(
        f"{name}: the workbook is damaged, or spans far more cells than a file of its size holds. "
        "Delete any stray cells far from the table, or save it as CSV."
    )
