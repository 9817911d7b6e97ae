"""Ingesting a window of data. Each source's results are stored, so a night works only on what is new."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from importlib.metadata import version
from typing import TypeVar

from nighttrain.errors import DataError, quote
from nighttrain.features.date import DateType
from nighttrain.features.evidence import Evidence
from nighttrain.features.registry import COLUMN_TYPES, any_bulky
from nighttrain.features.schema import Column
from nighttrain.features.window import WINDOW
from nighttrain.ingest.inference.features import Expected
from nighttrain.ingest.inference.labels import label_name
from nighttrain.ingest.inference.profiling import (
    DateProfile,
    DateProfiles,
    DayFilter,
    ProfiledSources,
    SourceProfile,
    profile_dates,
    profile_source,
)
from nighttrain.ingest.inference.schema import Plan, make_plan
from nighttrain.ingest.inference.spellings import choose_spelling
from nighttrain.ingest.partitions.shards import shared_shard_bytes
from nighttrain.ingest.partitions.small_files import (
    FilesDiffer,
    MemoryBudget,
    as_one,
    grouped,
    is_small_file,
    is_small_in_window,
)
from nighttrain.ingest.partitions.split_rules import split_rules
from nighttrain.ingest.partitions.writer import Partition, PartitionWriter
from nighttrain.ingest.prepare import PreparedSource, raw_columns
from nighttrain.ingest.series.timeline import Intervals, add_timeline, profile_intervals
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.declared_splits import split_column_warnings, with_declared_splits
from nighttrain.ingest.sources.discovery import FoundSource, find_sources
from nighttrain.ingest.sources.selected import SelectedSource
from nighttrain.ingest.sources.snapshot import Snapshot, SourceChanged
from nighttrain.ingest.windows.planning import ReadingsProfile, choose_windowing, profile_readings
from nighttrain.ingest.windows.source import WindowedSource
from nighttrain.spec.dates import Window
from nighttrain.spec.sections.data import Reading
from nighttrain.store import Artifact, Document, Draft, Store, build_artifact

D = TypeVar("D", bound=Document)

REVISION = 6
"""Raise this number when the same files and settings would give different records or statistics than before."""

_KEYS_THAT_SHAPE_THE_ROWS = (
    "label",
    "label_columns",
    "label_separator",
    "drop",
    "types",
    "date_column",
    "weight",
    "series",
)
_EMPTY_FILE_DIGEST = hashlib.sha256().hexdigest()
_LIBRARY_VERSIONS = {name: version(name) for name in ("pyarrow", "pillow", "soundfile")}


ProfiledSelection = list[tuple[SelectedSource, SourceProfile]]


@dataclass(frozen=True)
class Ingestion:
    settings: IngestSettings
    window: Window
    expected: Expected
    store: Store | None
    """Where the results are cached. A preview has no store, and so leaves nothing behind."""
    used: list[str] = field(default_factory=list)
    """The keys of the artifacts that have been read or written so far."""
    _memory: MemoryBudget = field(default_factory=MemoryBudget, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", self.expected.applied_to(self.settings))

    def plan(self, first: slice = slice(0)) -> tuple[Plan, ProfiledSelection]:
        """Profile the sources and decide the columns. Return the plan, and the sources that have rows.

        Parallel processes each pass a different slice of the sources as `first`. Each profiles its own slice first,
        and then finds the others' profiles in the store.
        """
        settings = replace(self.settings, looks_for_media=self.settings.looks_for_media and not self.expected.is_table)
        found = find_sources(settings, self.window, self.store)
        found, split_warnings = with_declared_splits(settings, found, self.expected.keeps_declared_splits)
        selection, empty = self._select(found)
        if date_column := self.settings.data.date_column:
            selection = self._within_window(selection, date_column, first)
        # The user's function is promised the rows of one file at a time, and a file may be one recording.
        if not (self.settings.data.prepare or self.settings.data.windows):
            selection = grouped(selection, is_small_in_window, self._memory)
        for selected in selection[first]:
            self._profiled_parts(selected)
        profiled = [part for selected in selection for part in self._profiled_parts(selected)]
        raw: list[Column] = []
        if self.settings.data.prepare:
            raw = raw_columns(self.settings, _with_plain_sources(profiled), in_baseline=self.expected.raw_columns)
            profiled = self._apply_prepare(profiled, raw)
        if all(selected.is_test_source for selected, profile in profiled if profile.rows):
            raise DataError(f"{selection[0].source.name}: it has no rows. Expected rows of data below a header.")
        if self.settings.data.windows:
            profiled, window_warnings = self._cut_into_windows(profiled)
            split_warnings += window_warnings
        with_rows = [(selected, profile) for selected, profile in profiled if profile.rows]
        plan = make_plan(self.settings, _with_plain_sources(with_rows), self.expected)
        plan.raw_columns = raw
        if settings.forecast:
            days = sorted({day for selected, _ in with_rows for day in selected.days})
            add_timeline(plan, days, lambda: [self._intervals(plan, *each) for each in with_rows])
        plan.warnings += split_warnings
        if not any(each.split for each in found):
            plan.warnings += split_column_warnings(settings, plan.profiled)
        empty += [selected for selected, profile in profiled if not profile.rows]
        plan.warnings += [f"{selected.source.name}: it has no rows." for selected in empty]
        return plan, with_rows

    def partitions(
        self, plan: Plan, profiled: ProfiledSelection, share: slice = slice(None)
    ) -> list[Artifact[Partition]]:
        """Return the partition of each source in `share`, writing those that are not stored yet."""
        rules = split_rules(self.settings.data.split, plan.schema.timeline, [selected for selected, _ in profiled])
        shard_bytes = shared_shard_bytes(sum(profile.rows for _, profile in profiled))
        has_bulky_rows = any_bulky(plan.schema.columns)
        partitions = []
        for (selected, profile), rule in zip(profiled[share], rules[share], strict=True):
            writer = PartitionWriter(
                selected.source,
                plan.schema,
                plan.parser(profile),
                rule,
                selected.day_filter,
                selected.day,
                last_day=max(selected.days, default=None),
                # A day's own folder does not grow, so it would gain nothing from many small shards.
                shared_shard_bytes=shard_bytes if has_bulky_rows and not selected.day else None,
            )
            partitions.append(self._partition(selected, profile, writer))
        return partitions

    def _select(self, found: Sequence[FoundSource]) -> tuple[list[SelectedSource], list[SelectedSource]]:
        """Return the sources to read, and the empty files that are set aside.

        One failed export must not stop later nights. So empty files are read, and fail, only if there is nothing else.
        """
        selection = [
            SelectedSource(
                source=each.source,
                snapshot=Snapshot.of(each.source),
                day=each.day,
                split=each.split,
                is_test_source=each.is_test_source,
                days=[each.day] if each.day else [],
            )
            for each in found
        ]
        data_sources = _without_test_source(selection)
        empty = [selected for selected in data_sources if selected.digest == _EMPTY_FILE_DIGEST]
        if len(empty) < len(data_sources):
            selection = [each for each in selection if each.is_test_source or each.digest != _EMPTY_FILE_DIGEST]
        return selection, empty

    def _within_window(self, selection: Sequence[SelectedSource], column: str, first: slice) -> list[SelectedSource]:
        """Leave out the sources whose dates all lie outside the window, and give each of the others a day filter."""
        data = self.settings.data
        dated = _without_test_source(selection)
        groups = grouped(dated, is_small_file, self._memory)
        for group in groups[first]:
            self._date_profiles(group, column)
        date_profiles = [dates for group in groups for dates in self._date_profiles(group, column)]
        all_evidence: list[Evidence] = [dates.evidence for dates in date_profiles]
        kept: list[SelectedSource] = []
        all_days: list[date] = []
        for selected, dates in zip(dated, date_profiles, strict=True):
            order = choose_spelling(column, COLUMN_TYPES[DateType.name], dates.evidence, [all_evidence], data)
            rows_by_day, undated = dates.days[order], dates.undated[order]
            all_days += rows_by_day
            days = [day for day in rows_by_day if day in self.window]
            if rows_by_day and not days:
                continue
            # The filter is clipped to the source's own days, so it is the same on every night that reads the same rows.
            day_filter = DayFilter(column, order, Window(days[0], days[-1]) if days else Window())
            rows_so_far = sum(rows for day, rows in rows_by_day.items() if day <= self.window.last)
            excused = undated if undated <= data.max_skipped * (rows_so_far + undated) else 0
            rows = undated + sum(rows_by_day[day] for day in days)
            kept.append(
                replace(selected, days=days, day_filter=day_filter, excused_undated_rows=excused, rows_in_window=rows)
            )
        if all_days and not any(selected.days for selected in kept):
            earlier = [day for day in all_days if day <= self.window.last]  # Later days must not affect an error.
            available = f"has days from {min(earlier)} to {max(earlier)}" if earlier else "has no earlier day either"
            raise DataError(
                f"{dated[0].source.name} has no rows {self.window}: column {quote(column)} {available}. "
                "Ask for another data date, or widen data.window_days."
            )
        return kept + [selected for selected in selection if selected.is_test_source]

    def _apply_prepare(self, profiled: ProfiledSelection, columns: Sequence[Column]) -> ProfiledSelection:
        """Replace each source that has rows by the output of `data.prepare`, and profile that."""
        all_profiles = [profile for _, profile in profiled]
        result = []
        for selected, profile in profiled:
            if not profile.rows:
                result.append((selected, profile))
                continue
            source = PreparedSource(self.settings, selected.source, profile, columns, all_profiles, selected.day_filter)
            prepared = replace(selected, source=source, wrapper_digest=source.settings_digest())
            result.append((prepared, self._profile(prepared)))
        return result

    def _cut_into_windows(self, profiled: ProfiledSelection) -> tuple[ProfiledSelection, list[str]]:
        """Replace each source that has rows by its windows, and profile those. Also return warnings."""
        settings, with_rows = self.settings, [(selected, profile) for selected, profile in profiled if profile.rows]

        def measured(selected: SelectedSource, profile: SourceProfile) -> ReadingsProfile:
            compute = partial(profile_readings, settings, selected.source, profile, selected.day_filter)
            inputs = [settings.data.windows, settings.data.split.key, settings.data.id, selected.day_filter]
            return self._cached("survey", selected, inputs, ReadingsProfile, compute)

        before = next((column.windowing for column in self.expected.inputs if column.windowing), None)
        windowing, warnings = choose_windowing(
            settings, _with_plain_sources(with_rows), before, lambda: [measured(*each) for each in with_rows]
        )
        averages_labels = COLUMN_TYPES[self.expected.label_type].is_numeric
        result = [(selected, profile) for selected, profile in profiled if not profile.rows]
        has_windows, why_none = False, f"{settings.data.source} has no readings."
        for selected, profile in with_rows:
            source = WindowedSource(
                settings, selected.source, profile, windowing, selected.day_filter, averages_labels=averages_labels
            )
            windowed = replace(
                selected, source=source, wrapper_digest=selected.wrapper_digest + source.settings_digest()
            )
            found = self._profile(windowed)
            if found.columns[WINDOW].present:
                has_windows |= not selected.is_test_source
            else:
                why_none = f"{source.name}: {found.notes[-1]}"
            if found.rows:  # They may all be skipped windows.
                result.append((windowed, found))
            else:
                warnings.append(why_none)
        if not has_windows:
            raise DataError(why_none)
        return result, warnings

    def _intervals(self, plan: Plan, selected: SelectedSource, profile: SourceProfile) -> Intervals:
        compute = partial(profile_intervals, plan.parser(profile), selected.source, selected.day_filter)
        return self._cached("survey", selected, ["intervals", selected.day_filter], Intervals, compute)

    def _date_profiles(self, selected: SelectedSource, column: str) -> list[DateProfile]:
        """Return a profile for each of the source's files. Those of a group are stored together."""

        def compute() -> DateProfiles:
            files = selected.members or [selected]
            return DateProfiles(files=[profile_dates(self.settings, file.source, column) for file in files])

        # Stores know this kind of artifact by the name "calendar".
        return self._cached("calendar", selected, column, DateProfiles, compute).files

    def _profiled_parts(self, selected: SelectedSource) -> ProfiledSelection:
        """Profile a source. A group of files that are not alike is halved until they are, or until each is alone."""
        with suppress(FilesDiffer):
            profile = self._profile(selected)
            if not (selected.members and any(column.may_mix_spellings for column in profile.columns.values())):
                return [(selected, profile)]
        half = len(selected.members) // 2
        halves = as_one(selected.members[:half], self._memory), as_one(selected.members[half:], self._memory)
        return [part for each in halves for part in self._profiled_parts(each)]

    def _profile(self, selected: SelectedSource) -> SourceProfile:
        has_classes = COLUMN_TYPES[self.expected.label_type].has_classes
        label = label_name(self.settings, selected.source) if has_classes else None
        compute = partial(profile_source, self.settings, selected.source, selected.day_filter, label)
        return self._cached("survey", selected, (selected.day_filter, label), SourceProfile, compute)

    def _partition(
        self, selected: SelectedSource, profile: SourceProfile, writer: PartitionWriter
    ) -> Artifact[Partition]:
        source, parser = selected.source, writer.parser
        linked_digest = source.linked_digest() if any_bulky(writer.schema.features) else None
        inputs = [
            self._source_inputs(selected),
            linked_digest,
            parser.refused_classes,
            [
                writer.schema,
                parser.spellings,
                parser.renamed_labels,
                parser.key or self.settings.data.split.key,
                self.settings.file.name,
            ],
            [writer.split_rule, writer.day_filter, writer.day, writer.shared_shard_bytes],
        ]

        def write(draft: Draft) -> Partition:
            assert self.store
            partition = writer.write(self.store, draft, profile.rows)
            if linked_digest and source.linked_digest() != linked_digest:
                raise SourceChanged.of(f"A file that {source.name} names")
            return partition.model_copy(update={"linked_digest": linked_digest})

        return self._build("partition", selected, inputs, Partition, write)

    def _cached(
        self, kind: str, selected: SelectedSource, inputs: object, summary: type[D], compute: Callable[[], D]
    ) -> D:
        """Return a document about a source from the store, or compute it and store it."""
        if self.store is None:
            return compute()
        all_inputs = [self._source_inputs(selected), inputs]
        return self._build(kind, selected, all_inputs, summary, lambda _: compute()).summary

    def _build(
        self, kind: str, selected: SelectedSource, inputs: object, summary: type[D], build: Callable[[Draft], D]
    ) -> Artifact[D]:
        """Reuse or build an artifact. Nothing is stored if the source changes while it is being read."""

        def build_from_unchanged(draft: Draft) -> D:
            with selected.snapshot.unchanged():
                return build(draft)

        assert self.store
        artifact = build_artifact(self.store, kind, inputs, summary, build_from_unchanged)
        self.used.append(artifact.key)
        return artifact

    def _source_inputs(self, selected: SelectedSource) -> object:
        """Return the fingerprint inputs that all artifacts of one source share."""
        reading = self.settings.data.model_dump(include={*Reading.model_fields, *_KEYS_THAT_SHAPE_THE_ROWS})
        return [
            REVISION,
            _LIBRARY_VERSIONS,
            selected.source.name,
            selected.digest + selected.wrapper_digest,
            [reading, self.settings.data.unread_columns],
            self.settings.timezone,
        ]


def _without_test_source(selection: Sequence[SelectedSource]) -> list[SelectedSource]:
    return [selected for selected in selection if not selected.is_test_source]


def _with_plain_sources(profiled: ProfiledSelection) -> ProfiledSources:
    return [(selected.source, profile) for selected, profile in profiled]
