"""Writing one source's rows as records, with their statistics and the list of the rows that were skipped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import IO

import numpy as np
import pyarrow as pa

from nighttrain import progress
from nighttrain.errors import quote
from nighttrain.features.cells import cell_at, count_values
from nighttrain.features.hashing import hash_text
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Schema
from nighttrain.features.statistics import Statistics, merge, summarise
from nighttrain.ingest.inference.profiling import DayFilter, batches_in_window
from nighttrain.ingest.partitions.shards import IDENTITIES, ShardRows, ShardWriter
from nighttrain.ingest.prefetch import prefetched
from nighttrain.ingest.readers import Source
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch
from nighttrain.ingest.records.encode import encode_examples
from nighttrain.ingest.records.framing import contents
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.splits import IDENTITY, SPLITS, TRAIN, SplitRule, hash_rows, keyed_ids
from nighttrain.store import Document, Draft, Record, Store

SKIPPED = "skipped.txt"
RECENT_DAYS = 29
_DAILY_CATEGORIES = 1000

# These internal columns are carried with the rows. They cannot clash, as a user's column never starts with a space.
_ID, _KEY, _DAY = " id", " key", " day"


class Skipped(Record):
    count: int = 0
    first: list[str] = []

    def plus(self, messages: list[str]) -> "Skipped":
        return Skipped(count=self.count + len(messages), first=[*self.first, *messages[:3]][:3])


class Partition(Document):
    rows: dict[str, int]
    skipped: Skipped
    skipped_on_last_day: Skipped
    """The rows that were skipped on the source's last day, not counting the refused ones."""
    refused: int = 0
    """The number of skipped rows whose class is left out on purpose."""
    remarks: dict[str, Skipped] = {}
    """The reader's remarks, such as those on single boxes, by kind."""
    parts_left_out: Skipped = Skipped()
    unkeyed: int
    """The number of rows in which `data.split.key` found nothing."""
    linked_digest: str | None = None
    """A digest of the image files that the rows name, if they name any."""
    classes: dict[str, int]
    train: Statistics
    recent: dict[date, Statistics]
    """The statistics of each of the last days."""
    older: Statistics
    """The statistics of all other rows."""


@dataclass(frozen=True)
class PartitionWriter:
    source: Source
    schema: Schema
    parser: RowParser
    split_rule: SplitRule
    day_filter: DayFilter | None
    day: date | None
    """The day of all rows, where the path gives it."""
    last_day: date | None
    shared_shard_bytes: int | None = None
    """The usual size of a shard, if shards are to be shared with other versions of this source."""

    def write(self, store: Store, draft: Draft, expected_rows: int) -> Partition:
        totals = _Totals()
        shards = ShardWriter(store, draft, self.shared_shard_bytes)
        with (draft.folder / SKIPPED).open("w", encoding="utf-8") as skipped:
            batches = batches_in_window(self.parser.settings, self.source, self.day_filter)
            usable = (self._usable_rows(batch, totals, skipped) for batch in batches)
            for rows in prefetched(_rebatch(usable, self._bulky_columns)):
                self._write_shards(rows, shards, totals)
                done = totals.rows.total() + totals.skipped.count
                progress.report(f"Writing {self.source.name}", done, expected_rows)
        shards.finish()
        return Partition(
            rows={split: totals.rows[split] for split in SPLITS},
            skipped=totals.skipped,
            skipped_on_last_day=totals.skipped_on_last_day,
            refused=totals.refused,
            remarks=totals.remarks,
            parts_left_out=totals.parts_left_out,
            unkeyed=totals.unkeyed,
            classes=totals.classes,
            train=merge(totals.train),
            recent={
                date.fromordinal(day): merge(parts, _DAILY_CATEGORIES) for day, parts in sorted(totals.recent.items())
            },
            older=merge(totals.older, _DAILY_CATEGORIES),
        )

    @property
    def _bulky_columns(self) -> list[str]:
        return [column.name for column in self.schema.columns if type_of(column).is_bulky]

    def _usable_rows(self, batch: RawBatch, totals: "_Totals", skipped: IO[str]) -> pa.RecordBatch:
        """Parse a batch, record the rows that are skipped, and return the others with their id, split key and day."""
        parsed = self.parser.parse(self.source, batch)
        columns = dict(zip(parsed.rows.schema.names, parsed.rows.columns, strict=True))
        columns |= parsed.extras
        days = np.full(len(batch), self.day.toordinal() if self.day else 0)
        if self.day_filter:
            dates = batch.column(self.day_filter.column)
            days = self.day_filter.days(self.parser.settings, dates)
            for row in np.flatnonzero(days == 0).tolist():
                place = f"{self.source.place(batch.positions[row])}, column {quote(self.day_filter.column)}"
                parsed.problems.setdefault(row, f"{place}: expected a date, got {quote(cell_at(dates, row) or '')}.")

        ids = keys = hash_rows(parsed.rows, self.schema.features)
        if self.schema.hashed:
            keys = hash_rows(
                parsed.rows, [column for column in self.schema.columns if column.name in self.schema.hashed]
            )
        if parsed.keys is not None:
            keys = np.where(parsed.keys.is_valid().to_numpy(zero_copy_only=False), hash_text(parsed.keys), keys)
            totals.unkeyed += parsed.keys.null_count
            ids = keyed_ids(ids, keys)

        messages = [message for _, message in parsed.skips(self.source, batch)]
        skipped.writelines(f"{message}\n" for message in messages)
        totals.skipped = totals.skipped.plus(messages)
        for remark in batch.remarks:
            skipped.write(f"{remark.message}\n")
            if remark.is_routine:
                continue
            totals.remarks[remark.kind] = totals.remarks.get(remark.kind, Skipped()).plus([remark.message])
            totals.parts_left_out = totals.parts_left_out.plus([remark.message] if remark.left_out else [])
        if self.last_day:
            last_day = self.last_day.toordinal()
            dated_last = [message for row, message in sorted(parsed.problems.items()) if days[row] == last_day]
            on_last_day = messages if self.day else dated_last
            on_purpose = {parsed.problems[row] for row in parsed.refused}
            unintended = [message for message in on_last_day if message not in on_purpose]
            totals.skipped_on_last_day = totals.skipped_on_last_day.plus(unintended)
        totals.refused += len(parsed.refused)
        rows = pa.record_batch(columns | {_ID: ids, _KEY: keys, _DAY: days})
        return rows.filter(parsed.usable) if parsed.problems else rows

    def _write_shards(self, rows: pa.RecordBatch, shards: ShardWriter, totals: "_Totals") -> None:
        """Write the rows to the shards of their splits, and add their statistics to the totals."""
        days = rows[_DAY].to_numpy()
        splits = self.split_rule.apply(rows[_KEY].to_numpy(), days)
        identities = np.rec.fromarrays([rows[_ID].to_numpy(), rows[_KEY].to_numpy(), days], IDENTITY)
        records = encode_examples(rows, self.schema.columns)
        side_files: dict[str, np.ndarray] = {IDENTITIES: identities}
        for column in self.schema.features:
            side_files |= type_of(column).side_files(rows)
        for index, split in enumerate(SPLITS):
            chosen = splits == index
            if chosen.any():
                shards.add(split, ShardRows(records, side_files).where(chosen))
                totals.rows[split] += int(chosen.sum())

        label = self.schema.label
        if self.schema.labelled and type_of(label).has_classes:
            totals.classes.update(count_values(type_of(label).class_names(rows[label.name])))
        measured = rows.drop_columns(self._bulky_columns)

        def statistics(chosen: np.ndarray, **options: int) -> Statistics:
            part = measured if chosen.all() else measured.filter(chosen)
            measurements: dict[str, pa.Array] = {}
            for column in self.schema.columns:
                measurements |= type_of(column).measurements(column, part)
            return summarise(len(part), measurements, **options)

        totals.train.append(statistics(splits == TRAIN))
        recent = days > (self.last_day.toordinal() - RECENT_DAYS if self.last_day else 0)
        totals.older.append(statistics(~recent, top=_DAILY_CATEGORIES))
        for day in np.unique(days[recent]).tolist():
            totals.recent[day].append(statistics(days == day, top=_DAILY_CATEGORIES))


class _Totals:
    def __init__(self) -> None:
        self.rows: Counter[str] = Counter()
        self.classes: Counter[str] = Counter()
        self.skipped = Skipped()
        self.skipped_on_last_day = Skipped()
        self.parts_left_out = Skipped()
        self.remarks: dict[str, Skipped] = {}
        self.unkeyed = 0
        self.refused = 0
        self.train: list[Statistics] = []
        self.older: list[Statistics] = []
        self.recent: dict[int, list[Statistics]] = defaultdict(list)


def _rebatch(batches: Iterable[pa.RecordBatch], bulky: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Yield the same rows in batches of one shard each.

    The boundaries depend only on these rows, and not on the file's format or on rows outside the window.
    """
    pending: pa.RecordBatch | None = None
    for batch in batches:
        pending = batch if pending is None or not len(pending) else pa.concat_batches([pending, batch])
        while size := _full_shard_size(pending, bulky):
            yield pending[:size]
            pending = pending[size:]
    if pending is not None and len(pending):
        yield pending


def _full_shard_size(rows: pa.RecordBatch, bulky: Sequence[str]) -> int:
    """Return the number of rows that fill the next shard, or 0 if there are not enough rows yet."""
    size = min(BATCH_ROWS, max(1, 4_000_000 // rows.num_columns))
    for name in bulky if len(rows) else ():
        _, offsets = contents(rows[name])
        size = min(size, int(np.searchsorted(offsets, BATCH_BYTES)))
    return size if size <= len(rows) else 0
