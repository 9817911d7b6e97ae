"""A source's rows of sensor readings, parsed and put in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import quote
from nighttrain.features.cells import as_text, cell_at
from nighttrain.features.inference import likely_type
from nighttrain.features.number import NumberType
from nighttrain.features.number.parsing import parse_numbers
from nighttrain.features.schema import Column
from nighttrain.ingest.inference.column_types import choose_spellings
from nighttrain.ingest.inference.profiling import DayFilter, SourceProfile, batches_in_window, categories_in
from nighttrain.ingest.readers import RawBatch, Source
from nighttrain.ingest.readers.base import SourceInfo
from nighttrain.ingest.row_parser import RowParser
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.windows.stretches import in_time_order, spread_out

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Readings:
    positions: np.ndarray
    recordings: np.ndarray
    """A number for each reading. It changes with the recording, and with anything else that no window may span."""
    times: np.ndarray
    numbers: np.ndarray
    """They have the shape (readings, columns), with NaN for a missing value."""
    cells: dict[str, pa.Array]
    """The other columns that were asked for, as the reader gave them."""
    problems: list[tuple[int, str]]
    """The position and the message of each row that could not be used."""
    info: SourceInfo

    @classmethod
    def of(
        cls,
        settings: IngestSettings,
        source: Source,
        profile: SourceProfile,
        days: DayFilter | None,
        numeric: Sequence[str],
        dividing: Sequence[str],
        others: Sequence[str] = (),
    ) -> Self:
        """Read the whole source. `dividing` names the columns of which a window must have only one value."""
        assert settings.data.windows
        time = settings.data.windows.time
        has_timestamps = bool(time) and not _holds_numbers(profile, time or "")
        columns = [Column(name=name, type=NumberType.name) for name in numeric]
        clock = [Column(name=time, type=NumberType.name)] if time else []
        spellings = choose_spellings(settings.data, [*columns, *clock[has_timestamps:]], profile, [profile])
        parser = RowParser(settings, columns, spellings)

        parts, problems, info = [], [], SourceInfo()
        for batch in batches_in_window(settings, source, days):
            parsed, info = parser.parse(source, batch), batch.source_info
            times = _times(settings, batch, has_timestamps, spellings.get(time or "", "."))
            for row in pc.indices_nonzero(times.is_null()).to_pylist():
                place, cell = source.place(batch.positions[row]), cell_at(batch.column(time or ""), row)
                parsed.problems.setdefault(
                    row, f"{place}, column {quote(time)}: expected a time, got {quote(cell or '')}."
                )
            problems += parsed.skips(source, batch)
            keys = [categories_in(settings, batch, name).fill_null("") for name in dividing]
            keys += [pa.array(days.days(settings, batch.column(days.column))).cast(pa.string())] if days else []
            part = {
                "position": batch.positions,
                "recording": pc.binary_join_element_wise(pa.repeat("", len(batch)), *keys, "\0"),
                "time": times,
                **{f"number {name}": parsed.rows[name].cast(pa.float64(), safe=False) for name in numeric},
                **{f"cell {name}": batch.column(name) for name in others},
            }
            parts.append(pa.table(part).filter(~np.isin(np.arange(len(batch)), list(parsed.problems))))
        rows = _joined(parts)

        recordings = rows["recording"].dictionary_encode().indices.to_numpy()
        times = _as_floats(rows["time"], 1e-6 if has_timestamps else 1) if time else _counted_within(recordings)
        order = in_time_order(recordings, times)
        numbers = np.array([rows[f"number {name}"].to_numpy(zero_copy_only=False)[order] for name in numeric]).T
        return cls(
            positions=rows["position"].to_numpy()[order],
            recordings=recordings[order],
            times=times[order],
            numbers=np.where(np.abs(numbers) <= _LARGEST_FLOAT32, numbers, np.nan).reshape(len(order), len(numeric)),
            cells={name: rows[f"cell {name}"].take(order) for name in others},
            problems=problems,
            info=info,
        )

    def by_recording(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices and the times of each recording's readings."""
        for rows in np.split(np.arange(len(self.times)), 1 + np.flatnonzero(np.diff(self.recordings))):
            if len(rows):
                yield rows, spread_out(self.times[rows])


def _holds_numbers(profile: SourceProfile, name: str) -> bool:
    """Epoch times count as numbers, even where the column's name makes them dates."""
    evidence = profile.evidence(name)
    return evidence is None or likely_type(evidence) is None or evidence.share(NumberType.spellings) > 0.5


def _times(settings: IngestSettings, batch: RawBatch, has_timestamps: bool, decimal_mark: str) -> pa.Array:
    """Timestamps become microseconds. The type for dates would drop their fractions of a second."""
    assert settings.data.windows
    if not settings.data.windows.time:
        return pa.array(batch.positions)
    cells = batch.column(settings.data.windows.time)
    if not has_timestamps:
        return parse_numbers(cells, decimal_mark, settings.data.missing)[0]

    import pandas as pd

    pattern = settings.data.date_format or "ISO8601"
    moments = pd.to_datetime(as_text(cells).to_pandas(), format=pattern, utc=True, errors="coerce")
    return pa.array(moments.dt.as_unit("us")).cast(pa.int64())


def _as_floats(times: pa.Array, unit: float) -> np.ndarray:
    """Count from the earliest time. A float could not hold all digits of nanoseconds since 1970."""
    values = times.to_numpy()
    return (values - (values.min() if len(values) else 0)) * float(unit)


def _counted_within(recordings: np.ndarray) -> np.ndarray:
    order = np.argsort(recordings, kind="stable")
    return np.argsort(order).astype(np.float64)


def _joined(parts: Sequence[pa.Table]) -> dict[str, pa.Array]:
    """Join the batches. A column may have come as whole numbers in one, and as floats or text in another."""
    joined = {}
    for name in parts[0].column_names:
        chunks = [part[name].combine_chunks() for part in parts]
        if len({chunk.type for chunk in chunks}) > 1:
            chunks = [chunk.cast(pa.float64(), safe=False) if name == "time" else as_text(chunk) for chunk in chunks]
        joined[name] = pa.concat_arrays(chunks)
    return joined
