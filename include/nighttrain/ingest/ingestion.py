"""Ingesting a window of data. Each step's result for a source is stored, so a night works only on what is new."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from importlib.metadata import version
from typing import TypeVar

from nighttrain.errors import DataError, quote
from nighttrain.features.date import DateType
from nighttrain.features.evidence import Evidence
from nighttrain.features.image import IMAGE
from nighttrain.features.registry import COLUMN_TYPES
from nighttrain.features.schema import Column
from nighttrain.ingest.inference.labels import label_name
from nighttrain.ingest.inference.profiling import DateProfile, DayFilter, SourceProfile, profile, profile_dates
from nighttrain.ingest.inference.schema import Expected, Plan, make_plan
from nighttrain.ingest.inference.spellings import choose_spelling
from nighttrain.ingest.partitions.writer import Partition, PartitionWriter
from nighttrain.ingest.prepare import PreparedSource, raw_columns
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.discovery import FoundSource, locate
from nighttrain.ingest.sources.snapshot import Snapshot, SourceChanged
from nighttrain.ingest.splits import SplitRule
from nighttrain.spec.data import Reading
from nighttrain.spec.dates import Window
from nighttrain.store import Artifact, Document, Draft, Store, build_artifact

D = TypeVar("D", bound=Document)

REVISION = 2
"""Raise it when the same files and settings would give other records or statistics than before."""


@dataclass(frozen=True)
class SelectedSource:
    """A source, with what has been found out about it so far."""

    located: FoundSource
    snapshot: Snapshot
    days: Sequence[date] = ()
    day_filter: DayFilter | None = None
    stray_rows: int = 0
    """Rows without a date, if they are few beside the source's whole past. They do not count against one window."""
    preparation: str = ""
    """A digest of what `data.prepare` does to it."""

    @property
    def digest(self) -> str:
        return self.snapshot.digest


@dataclass(frozen=True)
class Ingestion:
    settings: IngestSettings
    window: Window
    expected: Expected
    store: Store | None
    """Without one, a look at the data leaves nothing behind."""
    used: list[str] = field(default_factory=list)
    """The keys of the artifacts that it has read or written."""

    def plan(self, first: slice = slice(0)) -> tuple[Plan, list[tuple[SelectedSource, SourceProfile]]]:
        """Of several processes, each looks at other sources `first`, and then finds the rest already stored."""
        pieces = [
            SelectedSource(located, Snapshot.of(located.source), [located.day] if located.day else [])
            for located in locate(self.settings, self.window, self.store)
        ]
        empty = [piece for piece in pieces if piece.digest == _NO_BYTES and not piece.located.fixed]
        if any(piece not in empty and not piece.located.fixed for piece in pieces):
            pieces = [piece for piece in pieces if piece not in empty]  # One failed export must not stop later nights.
        if self.settings.data.date_column:
            for piece in [piece for piece in pieces if not piece.located.fixed][first]:
                self._calendar(piece, self.settings.data.date_column)
            pieces = self._within_window(pieces, self.settings.data.date_column)
        for piece in pieces[first]:
            self._survey(piece)
        profiled = [(piece, self._survey(piece)) for piece in pieces]
        raw: list[Column] = []
        if self.settings.data.prepare:
            raw = raw_columns(self.settings, [(piece.located.source, found) for piece, found in profiled])
            profiled = [
                self._prepared(piece, found, raw, profiled) if found.rows else (piece, found)
                for piece, found in profiled
            ]
        filled = [(piece, found) for piece, found in profiled if found.rows]
        if not any(not piece.located.fixed for piece, _ in filled):
            raise DataError(f"{pieces[0].located.source.name}: it has no rows. Expected rows of data below a header.")
        plan = make_plan(self.settings, [(piece.located.source, found) for piece, found in filled], self.expected)
        plan.raw_columns = raw
        empty += [piece for piece, found in profiled if not found.rows]
        plan.warnings += [f"{piece.located.source.name}: it has no rows." for piece in empty]
        return plan, filled

    def partitions(
        self, plan: Plan, pieces: Sequence[tuple[SelectedSource, SourceProfile]], share: slice = slice(None)
    ) -> list[Artifact[Partition]]:
        split = self.settings.data.split
        placed = {piece.located.split for piece, _ in pieces}
        newest = max((day for piece, _ in pieces for day in piece.days), default=None)
        by_time = split.by == "time" and newest is not None and "test" not in placed
        by_hash = SplitRule(
            test=0 if by_time or "test" in placed else split.test,
            validation=0 if "validation" in placed else split.validation,
        )
        partitions = []
        for piece, found in pieces[share]:
            assignment = {"test": SplitRule(1, 0), "validation": SplitRule(0, 1)}.get(
                piece.located.split or "", by_hash
            )
            if newest and by_time and assignment is by_hash:
                first_test_day = newest.toordinal() - split.test_days + 1
                test_days = [day.toordinal() for day in piece.days if day.toordinal() >= first_test_day]
                assignment = replace(by_hash, test_from=min(test_days, default=None))
            writer = PartitionWriter(
                piece.located.source,
                plan.schema,
                plan.parser(found),
                assignment,
                piece.day_filter,
                piece.located.day,
                last_day=max(piece.days, default=None),
            )
            partitions.append(self._partition(piece, found, writer))
        return partitions

    def _within_window(self, pieces: Sequence[SelectedSource], column: str) -> list[SelectedSource]:
        dated = [piece for piece in pieces if not piece.located.fixed]
        calendars = [self._calendar(piece, column) for piece in dated]
        kept: list[SelectedSource] = []
        all_days: list[date] = []
        for piece, calendar in zip(dated, calendars, strict=True):
            others: list[Evidence] = [other.evidence for other in calendars]
            order = choose_spelling(
                column, COLUMN_TYPES[DateType.name], calendar.evidence, [others], self.settings.data
            )
            all_days += calendar.days[order]
            days = [day for day in calendar.days[order] if day in self.window]
            if days or not calendar.days[order]:
                # Clipped to the source's own days, the filter is the same on every night that reads the same rows.
                window = Window(days[0], days[-1]) if days else Window()
                undated = calendar.undated[order]
                past = sum(rows for day, rows in calendar.days[order].items() if day <= self.window.last)
                stray = undated if undated <= self.settings.data.max_skipped * (past + undated) else 0
                kept.append(replace(piece, days=days, day_filter=DayFilter(column, order, window), stray_rows=stray))
        if all_days and not any(piece.days for piece in kept):
            earlier = [day for day in all_days if day <= self.window.last]  # Later days must not affect an error.
            held = f"has days from {min(earlier)} to {max(earlier)}" if earlier else "has no earlier day either"
            raise DataError(
                f"{dated[0].located.source.name} has no rows {self.window}: column {quote(column)} {held}. "
                "Ask for another data date, or widen data.window_days."
            )
        return kept + [piece for piece in pieces if piece.located.fixed]

    def _prepared(
        self,
        piece: SelectedSource,
        found: SourceProfile,
        columns: Sequence[Column],
        run: Sequence[tuple[SelectedSource, SourceProfile]],
    ) -> tuple[SelectedSource, SourceProfile]:
        profiles = [other for _, other in run]
        source = PreparedSource(self.settings, piece.located.source, found, columns, profiles, piece.day_filter)
        piece = replace(piece, located=replace(piece.located, source=source), preparation=source.settings_digest())
        return piece, self._survey(piece)

    def _calendar(self, piece: SelectedSource, column: str) -> DateProfile:
        source = piece.located.source
        return self._stored(
            "calendar", piece, column, DateProfile, lambda: profile_dates(self.settings, source, column)
        )

    def _survey(self, piece: SelectedSource) -> SourceProfile:
        source = piece.located.source
        label = label_name(self.settings, source) if COLUMN_TYPES[self.expected.label_type].has_classes else None
        inputs = piece.day_filter, label
        return self._stored(
            "profile", piece, inputs, SourceProfile, lambda: profile(self.settings, source, piece.day_filter, label)
        )

    def _partition(self, piece: SelectedSource, found: SourceProfile, writer: PartitionWriter) -> Artifact[Partition]:
        parser, images = writer.parser, found.evidence(IMAGE)
        source = piece.located.source
        linked = source.linked_digest() if images and images.images else None
        inputs = [
            self._identity(piece),
            linked,
            parser.refused_classes,
            [
                writer.schema,
                parser.spellings,
                parser.renamed_labels,
                self.settings.data.split.key,
                self.settings.file.name,
            ],
            [writer.assignment, writer.day_filter, writer.day],
        ]

        def write(draft: Draft) -> Partition:
            partition = writer.write(draft.folder, found.rows)
            if linked and source.linked_digest() != linked:
                raise SourceChanged.of(f"An image that {source.name} names")
            return partition.model_copy(update={"linked_digest": linked})

        return self._build("partition", piece, inputs, Partition, write)

    def _stored(self, kind: str, piece: SelectedSource, inputs: object, summary: type[D], make: Callable[[], D]) -> D:
        if self.store is None:
            return make()
        return self._build(kind, piece, [self._identity(piece), inputs], summary, lambda _: make()).summary

    def _build(
        self, kind: str, piece: SelectedSource, inputs: object, summary: type[D], build: Callable[[Draft], D]
    ) -> Artifact[D]:
        def build_from_unchanged(draft: Draft) -> D:
            with piece.snapshot.unchanged():
                return build(draft)

        assert self.store
        artifact = build_artifact(self.store, kind, inputs, summary, build_from_unchanged)
        self.used.append(artifact.key)
        return artifact

    def _identity(self, piece: SelectedSource) -> object:
        reading = self.settings.data.model_dump(
            include={*Reading.model_fields, "label", "drop", "types", "date_column"}
        )
        return [
            REVISION,
            _LIBRARIES,
            piece.located.source.name,
            piece.digest + piece.preparation,
            reading,
            self.settings.timezone,
        ]


_NO_BYTES = hashlib.sha256().hexdigest()
_LIBRARIES = {name: version(name) for name in ("pyarrow", "pillow")}
