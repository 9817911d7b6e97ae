"""`data.source` as a function of the day. What it returns is kept, so that each day is asked for once.

days/<digest of the function's code>/2024-03-01.parquet     empty for a day without rows
"""

import io
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow.parquet

from nighttrain import progress, user_code
from nighttrain.errors import SpecError
from nighttrain.ingest.readers import Source, open_table
from nighttrain.ingest.readers.tables.frames import DataFrameSource
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.dates import Window
from nighttrain.store import Store

DAYS = "days"
_DAYS_OF_A_LOOK = 7


def function_sources(settings: IngestSettings, window: Window, store: Store | None) -> list[tuple[date, Source]]:
    """The window's days that have rows. Without a store, only the newest of them is asked for, and is not kept."""
    if window.last >= datetime.now(ZoneInfo(settings.timezone)).date():
        raise SpecError(
            f"{window.last} is not over yet, and what data.source gives for a day is kept. Ask for an earlier one."
        )
    first = max(window.first, settings.start_date or date.min)
    days = [first + timedelta(offset) for offset in range((window.last - first).days + 1)]
    if store is None:
        newest = next(
            ((day, frame) for day, frame in _ask(settings, days[::-1][:_DAYS_OF_A_LOOK]) if len(frame.table)), None
        )
        return [newest] if newest else []

    folder = f"{DAYS}/{user_code.code_digest(settings.file, _named(settings))[:24]}"
    sizes = {date.fromisoformat(Path(name).stem): size for name, size in store.sizes(folder).items()}
    newest_day, empty = max((day for day, size in sizes.items() if size), default=date.min), []
    for day, frame in _ask(settings, [day for day in days if day not in sizes]):
        if len(frame.table):
            pyarrow.parquet.write_table(frame.table, content := io.BytesIO())
            store.create(f"{folder}/{day}.parquet", content.getvalue())
            newest_day = max(newest_day, day)
        else:
            empty.append(day)
    for day in empty:
        if day < newest_day:  # A later one may only be late, and is asked for again.
            store.create(f"{folder}/{day}.parquet", b"")

    local = store.fetch(folder, wanted={f"{day}.parquet" for day in days}.__contains__)
    paths = {day: path for day in days if (path := local / f"{day}.parquet").exists() and path.stat().st_size}
    others = [*settings.data.drop, *settings.data.types, settings.data.label or ""]
    return [
        (day, open_table(path, _name(settings, day), settings.data, settings.data.label, settings.file.parent, others))
        for day, path in paths.items()
    ]


def _ask(settings: IngestSettings, days: list[date]) -> Iterator[tuple[date, DataFrameSource]]:
    for done, day in enumerate(days):
        progress.report(f"Asking {settings.data.source}", done, len(days))
        with user_code.running_user_code(settings.file, _named(settings)):
            frame = user_code.load(settings.data.source)(day)
        yield day, DataFrameSource(frame, _name(settings, day), settings.data)


def _named(settings: IngestSettings) -> user_code.Named:
    return {"data.source": settings.data.source}


def _name(settings: IngestSettings, day: date) -> str:
    return f"{settings.data.source}({day})"
