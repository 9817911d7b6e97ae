"""Profiling a source, to learn which columns it has in the window and what their cells are like."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa

from nighttrain import progress
from nighttrain.errors import DataError, listing, quote, suggestion
from nighttrain.features.category import CategoryType
from nighttrain.features.cells import count_values
from nighttrain.features.date import DateType
from nighttrain.features.date.parsing import parse_dates
from nighttrain.features.date.timezones import day_ordinals
from nighttrain.features.evidence import DATE_ORDERS, Evidence
from nighttrain.features.inference import examine
from nighttrain.features.labels import LabelsType
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column, by_folded, fold
from nighttrain.ingest import limits
from nighttrain.ingest.inference.label_sets import with_label_sets
from nighttrain.ingest.prefetch import prefetched
from nighttrain.ingest.readers import Source, UnreadRow
from nighttrain.ingest.readers.base import RawBatch, SourceInfo
from nighttrain.ingest.readers.nesting import Nesting
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.dates import Window
from nighttrain.store import Document, Record


@dataclass(frozen=True)
class DayFilter:
    """A filter that drops the rows dated outside the window, before anything else looks at them."""

    column: str
    order: str
    window: Window

    def days(self, settings: IngestSettings, cells: pa.Array) -> np.ndarray:
        seconds, _ = parse_dates(cells, self.order, settings.timezone, settings.data.missing, settings.data.date_format)
        return day_ordinals(seconds, settings.timezone)

    def apply(self, settings: IngestSettings, batch: RawBatch) -> RawBatch:
        """Return the rows in the window. Rows without a readable date stay, so that they are counted as skipped."""

        def keep(cells: pa.Array) -> np.ndarray:
            days = self.days(settings, cells)
            return (days == 0) | ((days >= self.window.first.toordinal()) & (days <= self.window.last.toordinal()))

        unread = batch.unread
        if unread:
            dates = pa.array([self._date_cell(row) for row in unread], pa.string())
            unread = [row for row, kept in zip(unread, keep(dates), strict=True) if kept]
        return batch.where(keep(batch.column(self.column)), unread)

    def _date_cell(self, row: UnreadRow) -> str | None:
        cells = {fold(name): cell for name, cell in row.cells.items()}
        return cells.get(fold(self.column))


class DateProfile(Record):
    """A profile of a source's date column.

    For each possible order of day and month, it counts the rows of each day and the rows without a readable date.
    """

    evidence: Evidence
    days: dict[str, dict[date, int]]
    undated: dict[str, int]


class DateProfiles(Document):
    files: list[DateProfile]


class SourceProfile(Document):
    columns: dict[str, Evidence]
    """The evidence for each column, under the name that the source uses for it."""
    labels: dict[str, int]
    rows: int
    notes: list[str]
    point_is_doubtful: bool
    derived: list[str] = []
    ends_with_line_end: bool | None = None
    nesting: Nesting = Nesting()
    has_label_sets: bool = False
    settled: dict[str, str]
    """The spellings that are already decided. The date column's is decided from the whole file, not the window."""

    def evidence(self, name: str) -> Evidence | None:
        return self._by_folded_name.get(fold(name))

    def may_lack(self, source: Source, name: str) -> bool:
        """Return whether a column may be absent only because no row has a value for it."""
        return source.sparse or self.nesting.may_lack(name)

    @cached_property
    def _by_folded_name(self) -> dict[str, Evidence]:
        return {fold(name): evidence for name, evidence in self.columns.items()}


ProfiledSources = Sequence[tuple[Source, SourceProfile]]


def categories_in(settings: IngestSettings, batch: RawBatch, name: str) -> pa.Array:
    """Parse a column of any type as categories. Split keys are read this way."""
    column = Column(name=name, type=CategoryType.name)
    return type_of(column).parse(column, batch.column(name), settings.parse_options(name)).values


def batches_in_window(
    settings: IngestSettings, source: Source, days: DayFilter | None, keep_empty_rows: bool = False
) -> Iterator[RawBatch]:
    for batch in source.batches(keep_empty_rows):
        yield with_label_sets(settings, source, days.apply(settings, batch) if days else batch)


def profile_dates(settings: IngestSettings, source: Source, column: str) -> DateProfile:
    evidence, rows = Evidence(), 0
    names: dict[str, str] = {}
    days: dict[str, Counter[int]] = {order: Counter() for order in DATE_ORDERS}
    for batch in source.batches():
        names |= by_folded(batch.columns)
        cells = batch.column(column)
        evidence.add(examine(column, cells, _places(source, batch), settings.data, DateType.name))
        for order in DATE_ORDERS:
            ordinals = DayFilter(column, order, Window()).days(settings, cells)
            days[order].update(count_values(pa.array(ordinals)))
        rows += len(batch)
        progress.report(f"Reading the dates of {source.name}", rows)
    if rows and fold(column) not in names:
        raise no_such_column("data.date_column", column, source, list(names.values()), batch.source_info.notes)
    dated = {
        order: {date.fromordinal(day): days[order][day] for day in sorted(days[order]) if day} for order in DATE_ORDERS
    }
    return DateProfile(evidence=evidence, days=dated, undated={order: days[order][0] for order in DATE_ORDERS})


def profile_source(
    settings: IngestSettings, source: Source, days: DayFilter | None, count_labels: str | None
) -> SourceProfile:
    columns: dict[str, Evidence] = {}
    names: dict[str, str] = {}
    labels: Counter[str] = Counter()
    rows, info = 0, SourceInfo()
    for batch in prefetched(batches_in_window(settings, source, days)):
        info = batch.source_info
        for name, cells in batch.columns.items():
            first_name = names.setdefault(fold(name), name)  # Later batches may write the name in another case.
            evidence = columns.setdefault(first_name, Evidence())
            evidence.add(examine(name, cells, _places(source, batch), settings.data, settings.declared_type(name)))
            if fold(name) in info.text_columns and name not in info.derived_columns:
                evidence.declared_text = evidence.present
        if count_labels and len(labels) <= limits.CLASSES:
            labels.update(count_values(_classes(settings, source, batch, count_labels)))
        rows += len(batch) + len(batch.unread)
        progress.report(f"Counting the rows of {source.name}", rows)
    return SourceProfile(
        columns=columns,
        labels=labels,
        rows=rows,
        notes=list(info.notes),
        derived=list(info.derived_columns),
        ends_with_line_end=info.ends_with_line_end,
        point_is_doubtful=info.point_is_doubtful,
        nesting=info.nesting,
        has_label_sets=info.has_label_sets,
        settled={fold(days.column): days.order} if days else {},
    )


def no_such_column(key: str, name: str, source: Source, columns: list[str], notes: Sequence[str]) -> DataError:
    """Return the error for a spec key that names an absent column. The reader's `notes` may tell the cause."""
    causes = "".join(f" {note[0].upper()}{note[1:]}" for note in notes)
    separator_hint = " If its cells are separated in an unusual way, set data.separator." if len(columns) == 1 else ""
    return DataError(
        f"{source.name}: {key} names {quote(name)}, and there is no such column.{suggestion(name, columns)} "
        f"The columns are {listing(columns, 30)}.{causes}{separator_hint}"
    )


def _classes(settings: IngestSettings, source: Source, batch: RawBatch, label: str) -> pa.Array:
    column = Column(name=label, type=LabelsType.name if batch.source_info.has_label_sets else source.label_type)
    kind = type_of(column)
    return kind.class_names(kind.parse(column, batch.column(label), settings.parse_options(label)).values)


def _places(source: Source, batch: RawBatch) -> Callable[[int], str]:
    return lambda row: source.place(batch.positions[row])
