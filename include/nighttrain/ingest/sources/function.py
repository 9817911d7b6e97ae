"""Reading a `data.source` that is a function of the day.

Its results are stored, so that it is called only once for each day. They are in files such as
`days/<digest of the function's code>/2024-03-01.parquet`. A day without rows has an empty file.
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
_PREVIEW_DAYS = 7


def function_sources(settings: IngestSettings, window: Window, store: Store | None) -> list[tuple[date, Source]]:
    """Return a source for each day of the window that has rows.

    Without a store, as in a preview, only the newest such day is returned, and nothing is stored.
    """
    if window.last >= datetime.now(ZoneInfo(settings.timezone)).date():
        raise SpecError(
            f"{window.last} is not over yet. The rows that data.source returns for a day are stored for good, so the "
            "day must be complete. Ask for an earlier data date."
        )
    first = max(window.first, settings.start_date or date.min)
    days = [first + timedelta(offset) for offset in range((window.last - first).days + 1)]
    if store is None:
        newest_first = days[::-1][:_PREVIEW_DAYS]
        for day, frame in _call_for_days(settings, newest_first):
            if len(frame.table):
                return [(day, frame)]
        return []

    folder = f"{DAYS}/{user_code.code_digest(settings.file, _functions(settings))[:24]}"
    sizes = {date.fromisoformat(Path(name).stem): size for name, size in store.sizes(folder).items()}
    newest_day = max((day for day, size in sizes.items() if size), default=date.min)
    empty = []
    for day, frame in _call_for_days(settings, [day for day in days if day not in sizes]):
        if len(frame.table):
            content = io.BytesIO()
            pyarrow.parquet.write_table(frame.table, content)
            store.create(f"{folder}/{day}.parquet", content.getvalue())
            newest_day = max(newest_day, day)
        else:
            empty.append(day)
    for day in empty:
        if day < newest_day:  # The data of a later day may only be late, so that day is asked for again.
            store.create(f"{folder}/{day}.parquet", b"")

    file_names = {f"{day}.parquet" for day in days}
    local = store.fetch(folder, wanted=lambda name: name in file_names)
    paths = {day: local / f"{day}.parquet" for day in days}
    not_media = [*settings.data.drop, *settings.data.types, settings.data.label or "", settings.data.id or ""]
    return [
        (
            day,
            open_table(
                path,
                _source_name(settings, day),
                settings.data,
                settings.data.label,
                settings.file.parent,
                not_media,
                settings.media_search,
            ),
        )
        for day, path in paths.items()
        if path.exists() and path.stat().st_size
    ]


def _call_for_days(settings: IngestSettings, days: list[date]) -> Iterator[tuple[date, DataFrameSource]]:
    for done, day in enumerate(days):
        progress.report(f"Asking {settings.data.source}", done, len(days))
        with user_code.running_user_code(settings.file, _functions(settings)):
            frame = user_code.load(settings.data.source)(day)
        yield day, DataFrameSource(frame, _source_name(settings, day), settings.data)


def _functions(settings: IngestSettings) -> user_code.NamedFunctions:
    return {"data.source": settings.data.source}


def _source_name(settings: IngestSettings, day: date) -> str:
    return f"{settings.data.source}({day})"
