"""Cutting long signals into the pieces that a model takes, each of which gets a prediction of its own."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, SpecError, listing
from nighttrain.features.audio.decoding import UnreadableAudio, decode, encode
from nighttrain.features.schema import Input
from nighttrain.ingest.inference.profiling import profile_source
from nighttrain.ingest.readers import RawBatch, Source, UnreadRow
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.windows.source import END, START, WindowedSource

_LONGEST_CLIP = 2
"""A sound of more than this many times the model's length is a recording to slide over."""
_PIECES_IN_BATCH = 256


def locating_columns(settings: IngestSettings, item: Input | None) -> list[str]:
    """Return the columns of the predictions that say which piece of a signal each is for."""
    windows = settings.data.windows
    if item and item.windowing:
        return [*filter(None, [windows.recording if windows else None]), START, END]
    return [START, END] if item and item.sample_rate else []


def in_pieces(settings: IngestSettings, item: Input | None, source: Source) -> Source:
    if item and item.sample_rate:
        return _SlidingAudio(source, item, item.sample_rate)
    if not (item and item.windowing):
        return source
    windows = settings.data.windows
    if not windows:
        raise SpecError(f"{settings.file.name}: this release takes windows of readings, so it needs data.windows.")
    profile = profile_source(settings, source, None, None)
    needed = [*item.windowing.channels, *filter(None, [windows.time])]
    if absent := [name for name in needed if not profile.evidence(name)]:
        raise DataError(
            f"{source.name}: the model needs {listing(absent)}, which this input does not have. "
            f"The columns are {listing(profile.columns, 30)}."
        )
    return WindowedSource(settings, source, profile, item.windowing, labelled=False)


class _SlidingAudio(Source):
    """A clip stays one row. A long recording becomes pieces that overlap by half, and that cover all of it."""

    def __init__(self, source: Source, item: Input, rate: int) -> None:
        super().__init__(source.path, source.name, source.reading, source.label)
        self._source, self._column, self._rate, self._length = source, item.column, rate, item.shape[0]
        self._origins: list[int] = []

    def place(self, position: int) -> str:
        return self._source.place(self._origins[position - 1])

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        self._origins = []
        for batch in self._source.batches(keep_empty_rows):
            if self._column not in batch.columns:
                self._origins += batch.positions.tolist()
                yield batch  # The predictor says what is missing.
                continue
            unread = {row.position: row for row in batch.unread}
            rows = {position: row for row, position in enumerate(batch.positions.tolist())}
            pieces: list[tuple[int, int, bytes | None, float | None, float | None]] = []
            problems: list[UnreadRow] = []
            for position in sorted({*rows, *unread}):
                if position in unread:
                    self._origins.append(position)
                    problems.append(UnreadRow(len(self._origins), unread[position].reason, unread[position].cells))
                    continue
                for piece in self._pieces(batch.columns[self._column][rows[position]].as_py()):
                    self._origins.append(position)
                    pieces.append((len(self._origins), rows[position], *piece))
                    if len(pieces) == _PIECES_IN_BATCH:
                        yield self._batch(batch, pieces, problems)
                        pieces, problems = [], []
            yield self._batch(batch, pieces, problems)

    def _pieces(self, content: bytes | None) -> Iterator[tuple[bytes | None, float | None, float | None]]:
        """Yield each piece as a file, with its start and its end in seconds."""
        try:
            samples = decode(content or b"", self._rate)
        except UnreadableAudio:
            yield content, None, None  # Parsing gives the reason.
            return
        if len(samples) <= _LONGEST_CLIP * self._length:
            yield content, 0.0, len(samples) / self._rate
            return
        last = len(samples) - self._length
        for start in [*range(0, last, self._length // 2), last]:
            end = start + self._length
            yield encode(samples[start:end], self._rate), start / self._rate, end / self._rate

    def _batch(self, batch: RawBatch, pieces: list[tuple], problems: list[UnreadRow]) -> RawBatch:
        positions, rows, contents, starts, ends = zip(*pieces, strict=True) if pieces else [()] * 5
        others = {name: cells for name, cells in batch.columns.items() if name != self._column}
        columns = {name: cells.take(np.array(rows, int)) for name, cells in others.items()} | {
            self._column: pa.array(contents, pa.large_binary()),
            START: pa.array(starts, pa.float64()),
            END: pa.array(ends, pa.float64()),
        }
        return RawBatch(columns, np.array(positions, int), problems, source_info=batch.source_info)
