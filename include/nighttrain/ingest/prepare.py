"""Passing a source's rows through the user's `data.prepare` function, as one pandas frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nighttrain import user_code
from nighttrain.errors import DataError, SpecError, StageError, quote
from nighttrain.features.evidence import pooled
from nighttrain.features.inference import TYPE_OF_AN_EMPTY_COLUMN, likely_type
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column, by_folded, fold
from nighttrain.ingest.inference.column_types import choose_spellings, is_mostly, refine_column
from nighttrain.ingest.inference.profiling import DayFilter, SourceProfile, batches_in_window
from nighttrain.ingest.readers import Source, UnreadRow
from nighttrain.ingest.readers.base import RawBatch, Remark, SourceInfo
from nighttrain.ingest.readers.nesting import combined
from nighttrain.ingest.readers.tables.frames import as_frame, as_table, batches_of_table
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.settings import IngestSettings
from nighttrain.store import fingerprint

if TYPE_CHECKING:
    import pandas as pd

_LEFT_OUT_REASON = "data.prepare left it out."
# The frame's index starts far from zero, so that a function that resets the index is always noticed.
_INDEX_OFFSET = 10**12


def raw_columns(
    settings: IngestSettings,
    profiled: Sequence[tuple[Source, SourceProfile]],
    known: Sequence[Column] = (),
    in_baseline: Sequence[Column] = (),
) -> list[Column]:
    """Return the columns of the frame that the user's function receives.

    A column has the same type in all sources. A column that is in `known` keeps the type that it has there.
    One that is `in_baseline` stays a number or a date as long as its cells can be read as that.
    """
    known_types = {fold(column.name): column.type for column in known}
    columns = []
    for column in in_baseline:
        if is_mostly(pooled(profile.evidence(column.name) for _, profile in profiled), type_of(column)):
            known_types[fold(column.name)] = column.type
    for key, name in by_folded(name for _, profile in profiled for name in profile.columns).items():
        likely = likely_type(pooled(profile.evidence(name) for _, profile in profiled)) or TYPE_OF_AN_EMPTY_COLUMN
        if likely.is_bulky:
            raise SpecError(
                f"{settings.file.name}: data.prepare is for tables, and the data has {likely.name} files. Remove it."
            )
        type_name = settings.declared_type(name) or known_types.get(key) or likely.name
        columns.append(refine_column(settings.data, Column(name=name, type=type_name), profiled))
    return columns


class PreparedSource(Source):
    """A source whose rows are the output of `data.prepare`.

    The function sees no row outside the window. The frame's index ties each row to its position in the file.
    """

    is_prepared = True

    def __init__(
        self,
        settings: IngestSettings,
        source: Source,
        profile: SourceProfile,
        columns: Sequence[Column],
        all_profiles: Sequence[SourceProfile],
        days: DayFilter | None = None,
    ) -> None:
        super().__init__(source.path, source.name, source.reading, source.label)
        present = [
            column for column in columns if profile.may_lack(source, column.name) or profile.evidence(column.name)
        ]
        self._parser = RowParser(settings, present, choose_spellings(settings.data, present, profile, all_profiles))
        self._settings = settings
        self._source = source
        self._days = days
        self.unit = source.unit
        self.may_lack_columns = source.may_lack_columns
        self._functions = {"data.prepare": settings.data.prepare or ""}

    def settings_digest(self) -> str:
        return fingerprint(
            user_code.code_digest(self._settings.file, self._functions), self._parser.columns, self._parser.spellings
        )

    def place(self, position: int) -> str:
        return self._source.place(position)

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        raw, unread, info = self._read_frame(keep_empty_rows)
        prepared = self._call_function(raw)
        changed = [name for name in prepared.columns if name not in raw or not _is_unchanged(raw[name], prepared[name])]
        info = replace(info, derived_columns=tuple(str(name).strip() for name in changed), point_is_doubtful=False)
        left_out = (raw.index.difference(prepared.index) - _INDEX_OFFSET).tolist()
        positions = prepared.index.to_numpy(np.int64) - _INDEX_OFFSET
        batches = list(batches_of_table(self, as_table(prepared, self), positions))
        info = replace(info, nesting=combined([info.nesting, batches[-1].source_info.nesting]))
        if keep_empty_rows:
            # Everything goes into one batch, so that the rows without a prediction stay in order among the others.
            unread += [UnreadRow(position, _LEFT_OUT_REASON) for position in left_out]
            yield replace(_concatenate(batches), unread=unread, source_info=info)
            return
        remarks = [
            Remark("rows that data.prepare left out", f"{self.place(position)}: {_LEFT_OUT_REASON}")
            for position in left_out
        ]
        yield replace(batches[0], unread=unread, remarks=remarks, source_info=info)
        for batch in batches[1:]:
            yield replace(batch, source_info=info)

    def _call_function(self, raw: "pd.DataFrame") -> "pd.DataFrame":
        """Return the result of the user's function, with its rows in the order of the source."""
        import pandas as pd

        try:
            with user_code.running_user_code(self._settings.file, self._functions):
                prepared = user_code.load(self._functions["data.prepare"])(raw.copy())
        except StageError as error:
            label = self._settings.data.label
            if label and label not in raw and label in str(error):
                raise StageError(
                    f"{error}\n{self.name} has no column {quote(label)}. data.prepare also gets the rows to predict "
                    "for, which have no label, so it must check that this column is there."
                ) from None
            raise
        if not isinstance(prepared, pd.DataFrame):
            raise SpecError(f"data.prepare must return a pandas DataFrame, but it returned {type(prepared).__name__}.")
        traceable = prepared.index.is_unique and prepared.index.isin(raw.index).all()
        if not traceable and len(prepared):
            raise DataError(
                f"{self.name}: data.prepare has replaced the frame's index, so the rows that it returned cannot be "
                "matched with the rows that it was given. Keep the index: use map or join in place of merge, and do "
                "not call reset_index."
            )
        return prepared.sort_index()

    def _read_frame(self, keep_empty_rows: bool) -> tuple["pd.DataFrame", list[UnreadRow], SourceInfo]:
        """Return the readable rows indexed by position, the unreadable rows, and the reader's notes on the source."""
        source = self._source
        parts, positions, unread = [], [], []
        for batch in batches_in_window(self._settings, source, self._days, keep_empty_rows):
            parsed = self._parser.parse(source, batch)
            parts.append(parsed.rows.filter(parsed.usable))
            positions.append(batch.positions[parsed.usable])
            unread += [
                UnreadRow(position, message.removeprefix(source.place(position)).lstrip(",: "))
                for position, message in parsed.skips(source, batch)
            ]
        frame = as_frame(pa.concat_batches(parts), self._parser.columns, self._settings.timezone)
        return frame.set_axis(np.concatenate(positions) + _INDEX_OFFSET), unread, batch.source_info


def _is_unchanged(raw: "pd.Series", prepared: "pd.Series") -> bool:
    before = raw.loc[prepared.index].astype(object)
    equal = (before == prepared.astype(object)).fillna(False)
    both_missing = before.isna() & prepared.isna()
    return bool((equal | both_missing).all())


def _concatenate(batches: Sequence[RawBatch]) -> RawBatch:
    columns = {name: pa.concat_arrays([batch.columns[name] for batch in batches]) for name in batches[0].columns}
    return RawBatch(columns, np.concatenate([batch.positions for batch in batches]))
