"""The data as a run would read it, for a person to look at."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa

from nighttrain.cloud import DEFAULT_ACCESS, Access
from nighttrain.errors import DataError
from nighttrain.features.evidence import pooled
from nighttrain.features.inference import TYPE_OF_AN_EMPTY_COLUMN, likely_type
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column, by_folded, fold
from nighttrain.ingest.inference.column_types import (
    category_warnings,
    choose_spellings,
    refine_column,
    subtotal_warnings,
    value_warnings,
)
from nighttrain.ingest.inference.nested_columns import nesting_warnings
from nighttrain.ingest.inference.profiling import DayFilter, SourceProfile, batches_in_window, profile_source
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.readers import Source
from nighttrain.ingest.readers.base import RawBatch
from nighttrain.ingest.readers.nesting import combined
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.sources.annotated import with_boxes_in
from nighttrain.ingest.sources.discovery import sources_in
from nighttrain.ingest.sources.files import glob_paths
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.stages.ingest import expectations

log = logging.getLogger(__name__)

Readable = tuple[Source, RowParser, DayFilter | None]

_SKIPS_SHOWN = 5


@dataclass
class Preview:
    columns: Sequence[Column]
    rows: list[dict[str, Any]] = field(default_factory=list)
    row_count: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class ScannedFiles:
    """Data files that have been scanned without a spec, with the columns that were inferred from them."""

    settings: IngestSettings
    profiled: Sequence[tuple[Source, SourceProfile]]
    columns: Sequence[Column]

    def readables(self) -> Iterator[Readable]:
        profiles = [found for _, found in self.profiled]
        for source, found in self.profiled:
            spellings = choose_spellings(self.settings.data, self.columns, found, profiles)
            yield source, RowParser(self.settings, self.columns, spellings), None


def scan_files(path: Path, label: str | None = None) -> ScannedFiles:
    spec = Spec.model_validate({"name": "preview", "task": "classification", "data": {"source": "-", "label": label}})
    spec._file = Path("the spec").absolute()
    # The key=value folders in the path itself are no columns, just as they would not be in a spec with that source.
    data = spec.data.model_copy(update={"source": str(path.absolute())})
    settings = replace(IngestSettings.of(spec, DEFAULT_ACCESS), data=data)
    paths = glob_paths(path.absolute())
    annotated = None if label else with_boxes_in(settings, paths)
    sources = [source for source, _ in annotated or sources_in(settings, paths)]
    if not sources:
        raise DataError(f"There is nothing to read at {path}. Give a table, or a folder of tables or of class folders.")
    profiled = [(source, profile_source(settings, source, None, None)) for source in sources]
    nesting = combined(found.nesting for _, found in profiled)
    columns: list[Column] = []
    warnings: list[str] = []
    for name in by_folded(name for _, found in profiled for name in found.columns).values():
        evidence = pooled([found.evidence(name) for _, found in profiled])
        if fold(name) in nesting.parents - nesting.records and not evidence.present:
            continue
        if name == sources[0].label_column:
            kind = sources[0].label_type
        else:
            kind = (likely_type(evidence) or TYPE_OF_AN_EMPTY_COLUMN).name
        columns.append(refine_column(settings.data, Column(name=name, type=kind), profiled))
        warnings += category_warnings(name, evidence) + value_warnings(columns[-1], evidence)
    warnings += nesting_warnings(nesting, [fold(column.name) for column in columns])
    warnings += subtotal_warnings(evidence for _, found in profiled for evidence in found.columns.values())
    for warning in warnings:
        log.warning("%s", warning)
    if not columns:
        for row in next(sources[0].batches()).unread[:1]:
            raise DataError(f"{sources[0].place(row.position)}: {row.reason} No other row can be read either.")
        raise DataError(f"{sources[0].name}: it has no rows. Expected rows of data.")
    return ScannedFiles(settings, profiled, columns)


def preview_file(path: Path, rows: int) -> Preview:
    scanned = scan_files(path)
    return _preview(scanned.columns, scanned.readables(), rows, scanned.settings.timezone)


def preview_spec(spec: Spec, day: date, rows: int, access: Access) -> Preview:
    settings = IngestSettings.of(spec, access)
    plan, profiled = Ingestion(settings, window(spec, day), expectations(spec, None), None).plan()
    for warning in plan.warnings:
        log.warning("%s", warning)
    order = list(by_folded(name for _, profile in profiled for name in profile.columns))
    columns = sorted(plan.schema.columns, key=lambda column: order.index(fold(column.name)))
    readables = ((selected.source, plan.parser(profile), selected.day_filter) for selected, profile in profiled)
    return _preview(columns, readables, rows, spec.timezone)


def usable_rows(readable: Readable) -> Iterator[tuple[pa.RecordBatch, list[str], RawBatch]]:
    """Yield each batch's usable rows, the reasons why the others were skipped, and the batch as it was read."""
    source, parser, day_filter = readable
    for batch in batches_in_window(parser.settings, source, day_filter):
        parsed = parser.parse(source, batch)
        yield parsed.rows.filter(parsed.usable), [message for _, message in parsed.skips(source, batch)], batch


def _preview(columns: Sequence[Column], readables: Iterable[Readable], max_rows: int, timezone: str) -> Preview:
    preview, remarks = Preview(columns), defaultdict(list)
    for readable in readables:
        for rows, skips, batch in usable_rows(readable):
            for message in skips[: max(0, _SKIPS_SHOWN - preview.skipped)]:
                log.warning("Skipped %s", message)
            for remark in (remark for remark in batch.remarks if not remark.is_routine):
                remarks[remark.kind].append(remark.message)
            for row in rows[: max_rows - len(preview.rows)].to_pylist():
                preview.rows.append({column.name: _shown(row[column.name], column, timezone) for column in columns})
            preview.row_count += len(rows)
            preview.skipped += len(skips)
        for note in batch.source_info.notes:
            log.warning("%s: %s", readable[0].name, note)
    for kind, messages in remarks.items():
        log.warning("%s%s: %s. %s", kind[0].upper(), kind[1:], f"{len(messages):,}", messages[0])
    return preview


def _shown(value: Any, column: Column, timezone: str) -> Any:
    return None if value is None else type_of(column).to_json(value, timezone)
