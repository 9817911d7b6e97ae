"""Deciding which of the files under a path belong to a table, and which columns their folders give them."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from nighttrain.errors import DataError, counted
from nighttrain.features.evidence import DATE_ORDERS
from nighttrain.features.schema import fold
from nighttrain.ingest.inference.profiling import DayFilter
from nighttrain.ingest.readers import Source
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.files import source_name
from nighttrain.ingest.sources.lakes.delta import EXPORT_ADVICE, DeltaFile, live_files
from nighttrain.ingest.sources.lakes.partitioned import PartitionedFile
from nighttrain.ingest.sources.lakes.table_formats import DELTA, DELTA_LOG, format_of, is_data_file, is_metadata
from nighttrain.spec.dates import Window

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class LakeLayout:
    """It remembers what it has found out about each folder, so use a new one for each search."""

    def __init__(self, settings: IngestSettings, last_day: date = date.max) -> None:
        self._settings = settings
        self._last_day = last_day
        self._tables: dict[Path, Path | None] = {}
        self._listed: dict[Path, Mapping[Path, DeltaFile]] = {}
        self._folder_values: dict[Path, dict[str, str | None]] = {}
        self._is_later: dict[str, bool] = {}

    def current_files(self, paths: Sequence[Path], files: Sequence[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
        """Return the files that count, out of the pairs that `files_under` found for the paths.

        The files that a Delta table no longer lists do not count. Nor do those whose folder names a day after the last,
        in `data.date_column`. They are never opened, so a later day that is half written cannot stop a run.
        """
        kept = [(root, file) for root, file in files if self._is_part_of_table(file) and not self._is_future(file)]
        self._require_listed_files(paths, {file for _, file in files})
        return kept

    def with_partition_columns(self, table: Source) -> Source:
        if not table.path.stat().st_size:  # Ingest knows an empty file by its plain checksum.
            return table
        values, delta_file = self._values(table.path), self._delta_file(table.path)
        if delta_file:
            return PartitionedFile(table, values, delta_file.deleted_rows)
        return PartitionedFile(table, values) if values else table

    def _values(self, file: Path) -> dict[str, str | None]:
        """Return the file's value of each partition column."""
        delta_file = self._delta_file(file)
        values = delta_file.partition_values if delta_file else self._values_in_names(file.parent)
        return {key: value for key, value in values.items() if fold(key) not in self._keys_left_out}

    def _values_in_names(self, folder: Path) -> dict[str, str | None]:
        if folder not in self._folder_values:
            pairs = filter(None, map(_key_and_value, folder.parts))
            self._folder_values[folder] = {
                key: None if value in ("", _NULL_PARTITION) else value for key, value in pairs
            }
        return self._folder_values[folder]

    @cached_property
    def _keys_left_out(self) -> set[str]:
        """The keys that the spec's paths fix, as in env=prod or dt={date}. They select the data and are no part of it.

        A key that the spec also names as a column is a column all the same.
        """
        settings, data = self._settings, self._settings.data
        paths = [settings.locate(path) for path in (data.source, data.test_source) if path]
        pairs = filter(None, (_key_and_value(part) for path in paths for part in PurePosixPath(path).parts))
        fixed = {fold(key) for key, value in pairs if not set(value) & set("*?[")}
        named = [data.label, data.date_column, data.split.key, *data.add, *data.drop, *data.types]
        return fixed - {fold(name) for name in (*named, *settings.sliced_columns) if name}

    def _is_future(self, file: Path) -> bool:
        column = self._settings.data.date_column
        if not column or self._last_day == date.max:
            return False
        value = next((value for key, value in self._values(file).items() if fold(key) == fold(column)), None)
        if value is None:
            return False
        if value not in self._is_later:
            filters = [DayFilter(column, order, Window()) for order in DATE_ORDERS]
            days = [each.days(self._settings, pa.array([value]))[0] for each in filters]
            self._is_later[value] = min(filter(None, days), default=0) > self._last_day.toordinal()
        return self._is_later[value]

    def _is_part_of_table(self, file: Path) -> bool:
        if not (is_data_file(file.name) or DELTA_LOG in file.parts or is_metadata(f"{file.parent.name}/{file.name}")):
            return True
        return self._table_around(file.parent) is None or self._delta_file(file) is not None

    def _delta_file(self, file: Path) -> DeltaFile | None:
        table = self._table_around(file.parent) if is_data_file(file.name) else None
        return self._listed_files(table).get(file) if table else None

    def _listed_files(self, table: Path) -> Mapping[Path, DeltaFile]:
        if table not in self._listed:
            self._listed[table] = live_files(table, source_name(self._settings, table))
        return self._listed[table]

    def _table_around(self, folder: Path) -> Path | None:
        """Return the Delta table that the folder is part of, if there is one. Raise for a table of another format."""
        if folder not in self._tables:
            table_format = format_of(folder)
            if table_format not in (None, DELTA):
                raise DataError(
                    f"{source_name(self._settings, folder)} is an Apache {table_format} table, which Nighttrain cannot "
                    f"read: its folder also holds rows that have been deleted or replaced. {EXPORT_ADVICE}"
                )
            if table_format:
                self._tables[folder] = folder
            else:
                self._tables[folder] = None if folder == folder.parent else self._table_around(folder.parent)
        return self._tables[folder]

    def _require_listed_files(self, paths: Sequence[Path], found: set[Path]) -> None:
        """Raise if a Delta table lists a file under one of the paths, and the file is not there."""
        folders = [path for path in paths if path.is_dir()]
        tables = {*map(self._table_around, folders), *self._tables.values()}
        starts = tuple(f"{folder}/" for folder in folders)
        for table in sorted(filter(None, tables)):
            name = source_name(self._settings, table)
            wanted = (file for file in self._listed_files(table) if str(file).startswith(starts))
            if missing := sorted(file for file in wanted if file not in found and not self._is_future(file)):
                raise DataError(
                    f"{name}: the Delta table lacks {counted(len(missing), 'file')} that its log lists, such as "
                    f"{missing[0].relative_to(table)}. Restore what is missing, or copy the whole table again."
                )


def _key_and_value(folder_name: str) -> tuple[str, str] | None:
    """Return the two sides of a name such as city=New%20York, or None if the name is not of that form."""
    key, equals, value = folder_name.partition("=")
    return (unquote(key).strip(), unquote(value)) if equals and key.strip() else None
