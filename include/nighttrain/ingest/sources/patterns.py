"""Matching paths that have wildcards and {date} marks, on a disk or in a bucket."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby
from os.path import commonprefix
from pathlib import Path

from nighttrain.cloud import Access
from nighttrain.errors import SpecError
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.lakes.table_formats import METADATA_PREFIXES, folders_that_may_be_tables, is_metadata
from nighttrain.spec.dates import Window
from nighttrain.spec.sections.data import DATE_MARK, DEFAULT_DATE_MARK
from nighttrain.store import cache, in_bucket

log = logging.getLogger(__name__)

_DATE_FIELDS = {"%Y": r"(?P<Y>\d{4})", "%y": r"(?P<y>\d\d)", "%m": r"(?P<m>\d\d)", "%d": r"(?P<d>\d\d)"}
_STARS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?"}
_WILDCARD_OR_DATE = re.compile(r"\{date|[*?[]")
_LISTED_BY_MONTH_DAYS = 366


def on_day(pattern: str, day: date) -> str:
    return DATE_MARK.sub(lambda mark: day.strftime(mark.group(1) or DEFAULT_DATE_MARK), pattern)


def as_glob(pattern: str) -> str:
    """Return a glob that matches the pattern's names on any day."""
    return re.sub(r"%[Yymd]", lambda field: "[0-9]" * (4 if field[0] == "%Y" else 2), _with_date_formats(pattern))


def as_regex(pattern: str) -> str:
    """Return a regular expression for the pattern, with named groups for the year, the month and the day."""
    seen: set[str] = set()

    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if text in _DATE_FIELDS:
            repeated = text in seen
            seen.add(text)
            return f"(?P={text[1]})" if repeated else _DATE_FIELDS[text]
        if text in _STARS:
            return _STARS[text]
        return "." if text[0] in "?[" else re.escape(text)

    return re.sub(r"%[Yymd]|\*\*/?|\[[^]]+\]|.", translate, _with_date_formats(pattern))


def day_of(match: re.Match[str]) -> date | None:
    """Return the day in a match of `as_regex`, or None if it has no digits that make a valid date."""
    fields = match.groupdict()
    try:
        return date(int(fields.get("Y") or f"20{fields['y']}"), int(fields["m"]), int(fields["d"]))
    except (KeyError, ValueError):
        return None


def on_disk(settings: IngestSettings, pattern: str, window: Window = Window()) -> Path:  # noqa: B008 - it is frozen
    """Return the local path for a path in the spec.

    For a bucket, the objects that match within the window are first downloaded into the local cache.
    """
    if not in_bucket(pattern):
        return settings.resolve(pattern)
    remote = _BucketPattern(pattern, settings.access)

    listed: dict[str, bool] = {}

    def wanted(name: str) -> bool:
        match = remote.regex.fullmatch(name)
        day = match and day_of(match)
        listed[name] = bool(day and day in window) if DATE_MARK.search(pattern) else bool(match)
        return listed[name]

    def fetch() -> Path:
        for prefix in _listing_prefixes(remote.rest, window):
            folder = remote.folder.fetch("", prefix, wanted)
        return folder

    folder = fetch()
    if remote.fetch_table_metadata(listed):
        fetch()  # The log may be newer than the first listing, and name files that it did not have.
    return folder / remote.rest


def display_path(path: Path) -> str:
    """Return a path from `on_disk` as the user knows it, which for a cached object is its gs:// address."""
    return f"gs://{path.relative_to(cache.folder())}" if path.is_relative_to(cache.folder()) else str(path)


def objects_matching(pattern: str, access: Access) -> list[str]:
    """Return the names of a bucket's objects that the pattern matches. Nothing is downloaded."""
    remote = _BucketPattern(pattern, access)
    return list(filter(remote.regex.fullmatch, remote.folder.sizes("", remote.prefix)))


class _BucketPattern:
    """A gs:// pattern, divided into the folder to list and the rest.

    The last part always belongs to the rest, because it may be a file.
    """

    def __init__(self, pattern: str, access: Access) -> None:
        from nighttrain.store.gcs import GcsStore

        bucket, *parts = pattern.removeprefix("gs://").rstrip("/").split("/")
        varying = [index for index, part in enumerate(parts) if _WILDCARD_OR_DATE.search(part)]
        fixed = varying[0] if varying else max(0, len(parts) - 1)
        self.folder = GcsStore.at("/".join([bucket, *parts[:fixed]]), access)
        self.rest = "/".join(parts[fixed:])
        self.prefix = _WILDCARD_OR_DATE.split(self.rest)[0]
        self.regex = re.compile(f"{as_regex(self.rest)}(?:/.*)?" if self.rest else ".*")

    def fetch_table_metadata(self, listed: Mapping[str, bool]) -> bool:
        """Download the logs of the Delta, Iceberg or Hudi tables around the wanted objects. Return whether any exist.

        `listed` says for each name in the folder whether it is wanted.
        """
        start = f"{self.folder.root}/".lstrip("/")
        wanted = [start + name for name, is_wanted in listed.items() if is_wanted]
        found = []

        def note_metadata(name: str) -> bool:
            if is_metadata(name):
                found.append(name)
            return is_metadata(name)

        for table in folders_that_may_be_tables(wanted, (start + name for name in listed), self.folder.root):
            folder = replace(self.folder, root=table)
            try:
                for prefix in METADATA_PREFIXES:
                    folder.fetch("", prefix, note_metadata)
            except SpecError as error:
                # An account may be allowed to list only the data's own folder, which is enough for plain files.
                if found or any(map(is_metadata, listed)):
                    raise
                log.warning("The files are read as if they were not part of a Delta table. %s", error)
        return bool(found)


def _listing_prefixes(pattern: str, window: Window) -> list[str]:
    """Return a name prefix for each month of the window, so that a listing need not cover all earlier days."""
    length = (window.last - window.first).days + 1
    if not 0 < length <= _LISTED_BY_MONTH_DAYS:
        return [_WILDCARD_OR_DATE.split(pattern)[0]]
    months = groupby((window.first + timedelta(offset) for offset in range(length)), lambda day: day.month)
    names = ([_WILDCARD_OR_DATE.split(on_day(pattern, day))[0] for day in days] for _, days in months)
    return sorted(set(map(commonprefix, names)))


def _with_date_formats(pattern: str) -> str:
    return DATE_MARK.sub(lambda mark: mark.group(1) or DEFAULT_DATE_MARK, pattern)
