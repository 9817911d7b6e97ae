"""`data.prepare`: a source whose rows have been through the user's function, as one pandas frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nighttrain import user_code
from nighttrain.errors import DataError, SpecError
from nighttrain.features.evidence import pooled
from nighttrain.features.inference import TYPE_OF_AN_EMPTY_COLUMN, likely_type
from nighttrain.features.schema import Column, by_folded, fold
from nighttrain.ingest.inference.column_types import refine_column, choose_spellings
from nighttrain.ingest.inference.profiling import DayFilter, SourceProfile, batches_in_window
from nighttrain.ingest.readers import Source, UnreadRow
from nighttrain.ingest.readers.base import RawBatch, Remark
from nighttrain.ingest.readers.tables.frames import as_frame, as_table, batches_of_table
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.settings import IngestSettings
from nighttrain.store import fingerprint

if TYPE_CHECKING:
    import pandas as pd

_LEFT_OUT = "data.prepare left it out."
_INDEX_FROM = 10**12  # Far from any label that renumbering gives, so that renumbering always shows.


def raw_columns(
    settings: IngestSettings, profiled: Sequence[tuple[Source, SourceProfile]], known: Sequence[Column] = ()
) -> list[Column]:
    """The columns as the function gets them. They have one type in all sources, and keep the `known` ones'."""
    known_types = {fold(column.name): column.type for column in known}
    columns = []
    for key, name in by_folded(name for _, found in profiled for name in found.columns).items():
        likely = likely_type(pooled(found.evidence(name) for _, found in profiled)) or TYPE_OF_AN_EMPTY_COLUMN
        if likely.is_bulky:
            raise SpecError(f"{settings.file.name}: data.prepare is for tables, and the data has images. Remove it.")
        type_name = settings.declared_type(name) or known_types.get(key) or likely.name
        columns.append(refine_column(settings.data, Column(name=name, type=type_name), profiled))
    return columns


class PreparedSource(Source):
    """The function sees no row outside the window. By the frame's index, each row keeps its place."""

    def __init__(
        self,
        settings: IngestSettings,
        source: Source,
        found: SourceProfile,
        columns: Sequence[Column],
        run: Sequence[SourceProfile],
        days: DayFilter | None = None,
    ) -> None:
        super().__init__(source.path, source.name, source.reading, source.label)
        own = [column for column in columns if source.sparse or found.evidence(column.name)]
        self._parser = RowParser(settings, own, choose_spellings(settings.data, own, found, run))
        self._settings, self._source, self._days, self.unit = settings, source, days, source.unit
        self._named = {"data.prepare": settings.data.prepare or ""}

    def settings_digest(self) -> str:
        return fingerprint(
            user_code.code_digest(self._settings.file, self._named), self._parser.columns, self._parser.spellings
        )

    def place(self, position: int) -> str:
        return self._source.place(position)

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        import pandas as pd

        raw, unread = self._raw()
        self.notes, self.ends_with_line_end = self._source.notes, self._source.ends_with_line_end
        with user_code.running_user_code(self._settings.file, self._named):
            made = user_code.load(self._named["data.prepare"])(raw.copy())
        if not isinstance(made, pd.DataFrame):
            raise SpecError(f"data.prepare must return a pandas DataFrame, and returned {type(made).__name__}.")
        traceable = made.index.is_unique and made.index.isin(raw.index).all()
        if not traceable and len(made):
            raise DataError(
                f"{self.name}: data.prepare has replaced the frame's index, so its rows cannot be matched with those "
                "given, here or in predict. Keep the index: use map or join in place of merge, and no reset_index."
            )
        made, gone = made.sort_index(), (raw.index.difference(made.index) - _INDEX_FROM).tolist()
        self.derived = [
            str(name).strip() for name in made.columns if not (name in raw and _same(raw[name], made[name]))
        ]
        remarks = [Remark("rows that data.prepare left out", f"{self.place(at)}: {_LEFT_OUT}") for at in gone]
        unread += [UnreadRow(position, _LEFT_OUT) for position in gone] if self.keeps_empty_rows else []
        positions = made.index.to_numpy(np.int64) - _INDEX_FROM
        table = as_table(made, self)
        if self.keeps_empty_rows:  # One batch, so that the rows without an answer stand among the others.
            yield replace(_joined(list(batches_of_table(table, positions))), unread=unread)
            return
        for number, batch in enumerate(batches_of_table(table, positions)):
            yield batch if number else replace(batch, unread=unread, remarks=remarks)

    def _raw(self) -> tuple["pd.DataFrame", list[UnreadRow]]:
        """The rows that can be read, indexed by their positions; and the others."""
        source, parts, positions, unread = self._source, [], [], []
        source.keeps_empty_rows = self.keeps_empty_rows
        for batch in batches_in_window(self._settings, source, self._days):
            parsed = self._parser.parse(source, batch)
            parts.append(parsed.rows.filter(parsed.usable))
            positions.append(batch.positions[parsed.usable])
            unread += [
                UnreadRow(at, why.removeprefix(source.place(at)).lstrip(",: ")) for at, why in parsed.skips(source, batch)
            ]
        frame = as_frame(pa.concat_batches(parts), self._parser.columns, self._settings.timezone)
        return frame.set_axis(np.concatenate(positions) + _INDEX_FROM), unread


def _same(raw: "pd.Series", made: "pd.Series") -> bool:
    before = raw.loc[made.index].astype(object)
    return bool(((before == made.astype(object)).fillna(False) | (before.isna() & made.isna())).all())


def _joined(batches: Sequence[RawBatch]) -> RawBatch:
    columns = {name: pa.concat_arrays([batch.columns[name] for batch in batches]) for name in batches[0].columns}
    return RawBatch(columns, np.concatenate([batch.positions for batch in batches]))
