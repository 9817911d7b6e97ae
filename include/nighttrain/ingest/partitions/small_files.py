"""Reading many small files as one source, so that the cost of ingest follows the rows and not the files.

A group ends after a file whose name has a certain hash. So a new file changes only the group that it falls into, and
the groups depend on nothing but the files of the run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.errors import counted, quote
from nighttrain.features.hashing import hash_bytes
from nighttrain.ingest.readers.base import BATCH_ROWS, RawBatch, Source, SourceInfo
from nighttrain.ingest.sources.selected import SelectedSource
from nighttrain.ingest.sources.snapshot import Snapshot
from nighttrain.spec.dates import Window
from nighttrain.store import fingerprint

_SMALL_BYTES = 32_000
_SMALL_ROWS = 500
_USUAL_FILES_IN_GROUP = 128
_FEWEST_OF_A_DAY = 4
# Undated files are checked for drift partition by partition, so they stay apart unless there are many.
_FEWEST_UNDATED = 100
_POSITIONS_IN_FILE = 10**9


class FilesDiffer(Exception):
    """The files of a group are not alike, so reading them together could hide or misread the odd one."""


@dataclass
class MemoryBudget:
    """The bytes that a run's groups may still keep in memory. Opening the files is most of what they cost."""

    bytes_left: int = 200_000_000


class FileGroup(Source):
    """Several tables of one form. A position holds both the number of a file and the position in that file."""

    def __init__(self, members: Sequence[Source], budget: MemoryBudget) -> None:
        first = members[0]
        name = f"{first.name} and {counted(len(members) - 1, 'more file')}"
        super().__init__(first.path, name, first.reading, first.label)
        self._members = members
        self._budget = budget
        self._kept: dict[bool, list[RawBatch]] = {}
        self.sparse = all(member.sparse for member in members)
        self.may_lack_columns = all(member.may_lack_columns for member in members)

    def files(self) -> Sequence[Path]:
        return [path for member in self._members for path in member.files()]

    def digest(self) -> str:
        return fingerprint([(member.name, member.digest()) for member in self._members])

    def place(self, position: int) -> str:
        number, position_in_file = divmod(position, _POSITIONS_IN_FILE)
        return self._members[number].place(position_in_file)

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        """Yield the rows. They are kept for the second reading, if the budget allows."""
        if keep_empty_rows in self._kept:
            yield from self._kept.pop(keep_empty_rows)
            return
        batches, size = [], 0
        for batch in self._read_members(keep_empty_rows):
            size += sum(cells.nbytes for cells in batch.columns.values())
            if size <= self._budget.bytes_left:
                batches.append(batch)
            yield batch
        if size <= self._budget.bytes_left:
            self._budget.bytes_left -= size
            self._kept[keep_empty_rows] = batches

    def _read_members(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        pending: list[RawBatch] = []
        rows = 0
        columns: set[str] | None = None
        infos: list[SourceInfo] = []
        empty: list[str] = []
        for number, member in enumerate(self._members):
            has_rows = False
            for batch in member.batches(keep_empty_rows):
                if not (len(batch) or batch.unread):
                    continue
                has_rows = True
                columns = columns or set(batch.columns)
                if (set(batch.columns) != columns and not self.sparse) or _has_images(batch):
                    raise FilesDiffer
                if pending and (rows >= BATCH_ROWS or _types(batch) != _types(pending[0])):
                    yield _joined(pending)
                    pending, rows = [], 0
                pending.append(_moved(batch, number * _POSITIONS_IN_FILE))
                rows += len(batch)
            if not has_rows:
                empty.append(member.name)
                continue
            infos.append(batch.source_info)
            if infos[-1] != infos[0]:
                raise FilesDiffer
        if not pending:
            yield batch
            return
        notes = (f"there are no rows in {len(empty):,} of them, such as {quote(empty[0], 200)}.",) if empty else ()
        yield replace(_joined(pending), source_info=replace(infos[0], notes=infos[0].notes + notes))


def is_small_file(selected: SelectedSource) -> bool:
    return selected.snapshot.size <= _SMALL_BYTES


def is_small_in_window(selected: SelectedSource) -> bool:
    """Where the rows have dates, they are counted, because a file's size also depends on rows after the data date."""
    return selected.rows_in_window <= _SMALL_ROWS if selected.day_filter else is_small_file(selected)


def grouped(
    selection: Sequence[SelectedSource], is_small: Callable[[SelectedSource], bool], budget: MemoryBudget
) -> list[SelectedSource]:
    """Return the sources in the same order, with neighbouring small tables in groups where there are many of them."""

    def kind(selected: SelectedSource) -> tuple[object, ...] | None:
        """Return what the members of a group must share, or None for a source that stays alone."""
        if selected.source.label_column or not is_small(selected):
            return None
        return selected.day, selected.split, selected.is_test_source, selected.day_filter and selected.day_filter.order

    by_kind = defaultdict(list)
    for selected in selection:
        by_kind[kind(selected)].append(selected)
    numerous = {key for key, files in by_kind.items() if key and _are_many(files)}
    result: list[SelectedSource] = []
    for key, neighbours in groupby(selection, kind):
        alike = list(neighbours)
        result += [as_one(group, budget) for group in _cut_by_name(alike)] if key in numerous else alike
    return result


def as_one(members: Sequence[SelectedSource], budget: MemoryBudget) -> SelectedSource:
    """Return one source that has the rows of all these."""
    first = members[0]
    if len(members) == 1:
        return first
    group = FileGroup([member.source for member in members], budget)
    stamps = [stamp for member in members for stamp in member.snapshot.stamps]
    digest = fingerprint([(member.source.name, member.digest) for member in members])
    days = sorted({day for member in members for day in member.days})
    day_filter = first.day_filter
    if day_filter and days:
        day_filter = replace(day_filter, window=Window(days[0], days[-1]))
    return replace(
        first,
        source=group,
        snapshot=Snapshot(group, stamps, digest),
        days=days,
        day_filter=day_filter,
        excused_undated_rows=sum(member.excused_undated_rows for member in members),
        members=members,
    )


def _are_many(files: Sequence[SelectedSource]) -> bool:
    last_days = {max(file.days) for file in files if file.days}
    return len(files) >= (_FEWEST_OF_A_DAY * len(last_days) or _FEWEST_UNDATED)


def _cut_by_name(files: Iterable[SelectedSource]) -> Iterator[list[SelectedSource]]:
    group: list[SelectedSource] = []
    for selected in files:
        group.append(selected)
        if hash_bytes(selected.source.name.encode()) % _USUAL_FILES_IN_GROUP == 0:
            yield group
            group = []
    if group:
        yield group


def _types(batch: RawBatch) -> dict[str, pa.DataType]:
    return {name: cells.type for name, cells in batch.columns.items()}


def _has_images(batch: RawBatch) -> bool:
    return any(pa.types.is_large_binary(cells.type) for cells in batch.columns.values())


def _moved(batch: RawBatch, offset: int) -> RawBatch:
    unread = [replace(row, position=row.position + offset) for row in batch.unread]
    return replace(batch, positions=batch.positions.astype(np.int64) + offset, unread=unread)


def _joined(batches: Sequence[RawBatch]) -> RawBatch:
    return replace(
        batches[-1],
        columns={name: pa.concat_arrays([batch.columns[name] for batch in batches]) for name in batches[0].columns},
        positions=np.concatenate([batch.positions for batch in batches]),
        unread=[row for batch in batches for row in batch.unread],
        remarks=[remark for batch in batches for remark in batch.remarks],
    )
