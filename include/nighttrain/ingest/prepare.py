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
from nighttrain.ingest.inference.column_types import choose_spellings, refine_column
from nighttrain.ingest.inference.profiling import DayFilter, SourceProfile, batches_in_window
from nighttrain.ingest.readers import Source, UnreadRow
from nighttrain.ingest.readers.base import RawBatch, Remark, SourceInfo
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
        raw, unread, info = self._read_frame(keep_empty_rows)
        prepared = self._call_function(raw)
        changed = [name for name in prepared.columns if not (name in raw and _same(raw[name], prepared[name]))]
        info = replace(info, derived_columns=tuple(str(name).strip() for name in changed), point_is_doubtful=False)
        left_out = (raw.index.difference(prepared.index) - _INDEX_FROM).tolist()
        positions = prepared.index.to_numpy(np.int64) - _INDEX_FROM
        batches = batches_of_table(as_table(prepared, self), positions)
        if keep_empty_rows:
            # Everything goes into one batch, so that the rows without a prediction stay in order among the others.
            unread += [UnreadRow(position, _LEFT_OUT) for position in left_out]
            yield replace(_joined(list(batches)), unread=unread, source_info=info)
            return
        remarks = [Remark("rows that data.prepare left out", f"{self.place(at)}: {_LEFT_OUT}") for at in left_out]
        yield replace(next(batches), unread=unread, remarks=remarks, source_info=info)
        for batch in batches:
            yield replace(batch, source_info=info)

    def _call_function(self, raw: "pd.DataFrame") -> "pd.DataFrame":
        """Return what the user's function makes of the frame, in the order of the source."""
        import pandas as pd

        with user_code.running_user_code(self._settings.file, self._named):
            prepared = user_code.load(self._named["data.prepare"])(raw.copy())
        if not isinstance(prepared, pd.DataFrame):
            raise SpecError(f"data.prepare must return a pandas DataFrame, and returned {type(prepared).__name__}.")
        traceable = prepared.index.is_unique and prepared.index.isin(raw.index).all()
        if not traceable and len(prepared):
            raise DataError(
                f"{self.name}: data.prepare has replaced the frame's index, so its rows cannot be matched with those "
                "given, here or in predict. Keep the index: use map or join in place of merge, and no reset_index."
            )
        return prepared.sort_index()

    def _read_frame(self, keep_empty_rows: bool) -> tuple["pd.DataFrame", list[UnreadRow], SourceInfo]:
        """Return the readable rows, indexed by their positions, with the other rows and what the reader found out."""
        source, parts, positions, unread = self._source, [], [], []
        for batch in batches_in_window(self._settings, source, self._days, keep_empty_rows):
            parsed = self._parser.parse(source, batch)
            parts.append(parsed.rows.filter(parsed.usable))
            positions.append(batch.positions[parsed.usable])
            unread += [
                UnreadRow(at, why.removeprefix(source.place(at)).lstrip(",: "))
                for at, why in parsed.skips(source, batch)
            ]
        frame = as_frame(pa.concat_batches(parts), self._parser.columns, self._settings.timezone)
        return frame.set_axis(np.concatenate(positions) + _INDEX_FROM), unread, batch.source_info


def _same(raw: "pd.Series", made: "pd.Series") -> bool:
    before = raw.loc[made.index].astype(object)
    return bool(((before == made.astype(object)).fillna(False) | (before.isna() & made.isna())).all())


def _joined(batches: Sequence[RawBatch]) -> RawBatch:
    columns = {name: pa.concat_arrays([batch.columns[name] for batch in batches]) for name in batches[0].columns}
    return RawBatch(columns, np.concatenate([batch.positions for batch in batches]))
