"""Paths with wildcards and {date} marks: which names they match and on which day, on a disk or in a bucket."""

import re
from datetime import date, timedelta
from itertools import groupby
from os.path import commonprefix
from pathlib import Path

from nighttrain.cloud import Access
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.data import DATE_MARK, DEFAULT_DATE_MARK
from nighttrain.spec.dates import Window
from nighttrain.store import cache, in_bucket

_DATE_FIELDS = {"%Y": r"(?P<Y>\d{4})", "%y": r"(?P<y>\d\d)", "%m": r"(?P<m>\d\d)", "%d": r"(?P<d>\d\d)"}
_VARIES = re.compile(r"\{date|[*?[]")
_LISTED_BY_MONTH_DAYS = 366


def on_day(pattern: str, day: date) -> str:
    return DATE_MARK.sub(lambda mark: day.strftime(mark.group(1) or DEFAULT_DATE_MARK), pattern)


def as_glob(pattern: str) -> str:
    """One that matches on every day."""
    return re.sub(r"%[Yymd]", lambda field: "[0-9]" * (4 if field[0] == "%Y" else 2), _with_fields(pattern))


def as_regex(pattern: str) -> str:
    seen: set[str] = set()

    def piece(token: re.Match[str]) -> str:
        text = token[0]
        if text in _DATE_FIELDS:
            repeated = text in seen
            seen.add(text)
            return f"(?P={text[1]})" if repeated else _DATE_FIELDS[text]
        return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?"}.get(text) or ("." if text[0] in "?[" else re.escape(text))

    return re.sub(r"%[Yymd]|\*\*/?|\[[^]]+\]|.", piece, _with_fields(pattern))


def day_of(match: re.Match[str]) -> date | None:
    """None also for digits that are no day."""
    fields = match.groupdict()
    try:
        return date(int(fields.get("Y") or f"20{fields['y']}"), int(fields["m"]), int(fields["d"]))
    except (KeyError, ValueError):
        return None


def on_disk(settings: IngestSettings, pattern: str, window: Window = Window()) -> Path:  # noqa: B008 - it is frozen
    """A path of the spec. Of a bucket, what it matches within the window is first brought into the local cache."""
    if not in_bucket(pattern):
        return settings.resolve(pattern)
    found = _InBucket(pattern, settings.access)

    def wanted(name: str) -> bool:
        match = found.regex.fullmatch(name)
        day = match and day_of(match)
        return bool(day and day in window) if DATE_MARK.search(pattern) else bool(match)

    for starting in _beginnings(found.rest, window):
        folder = found.folder.fetch("", starting, wanted)
    return folder / found.rest


def display_path(path: Path) -> str:
    """A path of `on_disk` as its user knows it."""
    return f"gs://{path.relative_to(cache.folder())}" if path.is_relative_to(cache.folder()) else str(path)


def objects_matching(pattern: str, access: Access) -> list[str]:
    """The names of a bucket's objects that the pattern matches. Nothing is downloaded."""
    found = _InBucket(pattern, access)
    return list(filter(found.regex.fullmatch, found.folder.sizes("", found.starting)))


class _InBucket:
    """A pattern as the folder to list, and the rest. Its last part may be a file, so that is among the rest."""

    def __init__(self, pattern: str, access: Access) -> None:
        from nighttrain.store.gcs import GcsStore

        bucket, *parts = pattern.removeprefix("gs://").rstrip("/").split("/")
        fixed = next((index for index, part in enumerate(parts) if _VARIES.search(part)), max(0, len(parts) - 1))
        self.folder, self.rest = GcsStore.at("/".join([bucket, *parts[:fixed]]), access), "/".join(parts[fixed:])
        self.starting = _VARIES.split(self.rest)[0]
        self.regex = re.compile(f"{as_regex(self.rest)}(?:/.*)?" if self.rest else ".*")


def _beginnings(pattern: str, window: Window) -> list[str]:
    """How the names of the window's days begin, month by month, so that a listing need not cover all the past."""
    length = (window.last - window.first).days + 1
    if not 0 < length <= _LISTED_BY_MONTH_DAYS:
        return [_VARIES.split(pattern)[0]]
    months = groupby((window.first + timedelta(offset) for offset in range(length)), lambda day: day.month)
    names = ([_VARIES.split(on_day(pattern, day))[0] for day in days] for _, days in months)
    return sorted(set(map(commonprefix, names)))


def _with_fields(pattern: str) -> str:
    return DATE_MARK.sub(lambda mark: mark.group(1) or DEFAULT_DATE_MARK, pattern)
