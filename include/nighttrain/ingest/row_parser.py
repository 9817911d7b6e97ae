"""Turning a batch of cells into typed rows, with a reason for each row that cannot be used."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import SpecError, quote
from nighttrain.features.base import ParsedColumn
from nighttrain.features.cells import cell_at
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column, fold
from nighttrain.ingest.inference.profiling import categories_in
from nighttrain.ingest.readers import RawBatch, Source
from nighttrain.ingest.settings import IngestSettings


@dataclass(frozen=True)
class ParsedRows:
    rows: pa.RecordBatch
    """The parsed values. Each column has the Arrow type of its feature type."""
    extras: dict[str, pa.Array]
    """Extra columns that the feature types computed while parsing."""
    keys: pa.Array | None
    problems: dict[int, str]
    """A message for each row that cannot be used, by row index. It starts with the row's place in the file."""
    refused: frozenset[int]
    """The unusable rows whose class is left out on purpose. They do not count against data.max_skipped."""

    @property
    def usable(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.rows)), list(self.problems))

    def skips(self, source: Source, batch: RawBatch) -> list[tuple[int, str]]:
        """List the position and the message of each row that could not be read or cannot be used, in order."""
        unread = [(row.position, f"{source.place(row.position)}: {row.reason}") for row in batch.unread]
        unusable = [(int(batch.positions[row]), message) for row, message in self.problems.items()]
        return sorted(unread + unusable)


@dataclass(frozen=True)
class RowParser:
    settings: IngestSettings
    columns: Sequence[Column]
    spellings: Mapping[str, str]
    label: str | None = None
    renamed_labels: Mapping[str, str] = field(default_factory=dict)
    key: str | None = None
    refused_classes: Mapping[str, str] = field(default_factory=dict)
    """The labels that get no class, each with the reason."""

    def parse(self, source: Source, batch: RawBatch) -> ParsedRows:
        parsed = {column.name: self._parse_column(column, batch.column(column.name)) for column in self.columns}
        refused = dict(self._refused_rows(parsed))
        # A row is reported for its first problem. Each reason continues the sentence that the row's place begins.
        reasons = dict(refused)
        for column in self.columns:
            if column.lenient:
                continue
            for row, reason in self._bad_cells(source, column, batch.column(column.name), parsed[column.name]):
                reasons.setdefault(row, reason)
        for row, reason in self._negative_weights(parsed):
            reasons.setdefault(row, reason)
        for result in parsed.values():
            for row, problem in result.problems.items():
                reasons.setdefault(row, f": {problem}")
        return ParsedRows(
            rows=pa.record_batch({name: result.values for name, result in parsed.items()}),
            extras={name: extra for result in parsed.values() for name, extra in result.extras.items()},
            keys=self._split_keys(batch),
            problems={row: source.place(batch.positions[row]) + reason for row, reason in reasons.items()},
            refused=frozenset(refused),
        )

    def _parse_column(self, column: Column, cells: pa.Array) -> ParsedColumn:
        kind = type_of(column)
        options = self.settings.parse_options(column.name, self.spellings.get(column.name, ""))
        if pa.types.is_large_binary(cells.type) != kind.is_bulky:
            # The cells hold files where plain values are expected, or the other way round. None of them is readable.
            nulls = pa.nulls(len(cells), pa.large_binary() if kind.is_bulky else pa.string())
            unreadable = cells.is_valid().to_numpy(zero_copy_only=False)
            return replace(kind.parse(column, nulls, options), unreadable=unreadable)
        parsed = kind.parse(column, cells, options)
        if column.name == self.label and (self.renamed_labels or self.refused_classes):
            return replace(parsed, values=kind.relabel(parsed.values, self.renamed_labels, self.refused_classes))
        return parsed

    def _refused_rows(self, parsed: Mapping[str, ParsedColumn]) -> Iterator[tuple[int, str]]:
        if self.label and self.refused_classes:
            labels = parsed[self.label].values
            rows = pc.indices_nonzero(pc.is_in(labels, pa.array(list(self.refused_classes))))
            for row, name in zip(rows.to_pylist(), labels.take(rows).to_pylist(), strict=True):
                yield row, f": the label {quote(name)} {self.refused_classes[name]}."

    def _negative_weights(self, parsed: Mapping[str, ParsedColumn]) -> Iterator[tuple[int, str]]:
        for name in filter(self._is_weight, parsed):
            weights = parsed[name].values
            for row in pc.indices_nonzero(pc.less(weights, 0)).to_pylist():
                yield row, f", column {quote(name)}: expected a weight of 0 or more, got {weights[row].as_py():g}."

    def _is_weight(self, name: str) -> bool:
        return self.label is not None and fold(name) == fold(self.settings.data.weight or "")

    def _bad_cells(
        self, source: Source, column: Column, cells: pa.Array, parsed: ParsedColumn
    ) -> Iterator[tuple[int, str]]:
        """Yield the row and the reason for each cell that is unreadable, or is missing from a required column."""
        unreadable = np.zeros(len(cells), bool) if parsed.unreadable is None else parsed.unreadable
        is_bad = parsed.values.is_null().to_numpy(zero_copy_only=False) if self._is_required(column) else unreadable
        for row in np.flatnonzero(is_bad).tolist():
            cell = cell_at(cells, row)
            yield (
                row,
                self._unreadable_message(column, cell)
                if unreadable[row]
                else self._missing_message(source, column, cell),
            )

    def _is_required(self, column: Column) -> bool:
        data = self.settings.data
        needs_a_place = self.label is not None or self.settings.forecast is not None
        gives_a_place = needs_a_place and fold(column.name) in map(fold, (data.date_column or "", *data.series))
        return column.name == self.label or gives_a_place or self._is_weight(column.name) or type_of(column).is_bulky

    def _unreadable_message(self, column: Column, cell: object) -> str:
        kind = type_of(column)
        advice = kind.parsing_advice(self.settings.file.name)
        if column.name == self.label:
            advice += " If the labels are classes, set task: classification."
        return f", column {quote(column.name)}: expected {kind.description}, got {quote(str(cell).strip())}. {advice}"

    def _missing_message(self, source: Source, column: Column, cell: object) -> str:
        if source.label_column and column.name == self.label:
            return (
                ": it has no class. A file belongs in a folder named for its class, an IDX file beside its labels. "
                "If only train/ has classes, make that folder data.source."
            )
        if column.name == self.label and type_of(column).is_categorical and isinstance(cell, str) and cell.strip():
            return (
                f", column {quote(column.name)}: expected the label, got {quote(cell.strip())}, which means missing. "
                "If it is a class, give the column the type category in data.types."
            )
        what = "the label" if column.name == self.label else type_of(column).description
        return f", column {quote(column.name)}: expected {what}, and it is missing."

    def _split_keys(self, batch: RawBatch) -> pa.Array | None:
        if self.key:
            return categories_in(self.settings, batch, self.key)
        pattern = self.settings.data.split.key
        if pattern and batch.file_names is not None:
            return _keys_from_names(pattern, batch.file_names)
        return None


def _keys_from_names(pattern: str, file_names: Sequence[str]) -> pa.Array:
    """Return each file's split key, which is what the pattern's first group (or else all of it) matches in its name."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise SpecError(
            f"data.split.key: for image or audio files, expected a regular expression, got {quote(pattern)} ({error})."
        ) from None
    group = min(compiled.groups, 1)
    return pa.array([match[group] if match else None for match in map(compiled.search, file_names)], pa.string())
