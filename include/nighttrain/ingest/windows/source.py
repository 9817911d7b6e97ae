"""The source whose rows are the windows of another source's readings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, counted, listing, quote
from nighttrain.features.cells import as_text
from nighttrain.features.schema import Windowing, by_folded
from nighttrain.features.window import WINDOW, as_cells
from nighttrain.ingest.inference.profiling import DayFilter, SourceProfile, categories_in
from nighttrain.ingest.readers import RawBatch, Source, UnreadRow
from nighttrain.ingest.readers.base import BATCH_BYTES, Remark
from nighttrain.ingest.settings import IngestSettings
from nighttrain.ingest.windows.planning import dividing_columns, people_in
from nighttrain.ingest.windows.readings import Readings
from nighttrain.ingest.windows.stretches import GAP, Resampled, resampled, stretches, usual_interval
from nighttrain.store import fingerprint

START, END = "start", "end"
"""These columns have the time of each window's first and last reading, or their positions if there are no times."""

_BLOCK = " block"
_WINDOWS_IN_A_BLOCK = 10
"""Without a column of recordings, a file is divided among the splits in blocks of this many windows' length."""
_ALWAYS_TOLERATED_ROWS = 3
_HIGHEST_RATE_RATIO = 50
"""Readings that are this many times closer than the windows' interval probably have their times in another unit."""


@dataclass
class _Cut:
    """The windows of a source, and what there is to say about its readings."""

    parts: list[tuple[Resampled, np.ndarray]] = field(default_factory=list)
    """Each stretch, whose `rows` point into all the readings, with the starts of its windows."""
    remarks: list[Remark] = field(default_factory=list)
    lost: list[tuple[int, str]] = field(default_factory=list)
    """The first position and the reason of each window that a fault in the readings has cost."""


class WindowedSource(Source):
    """A window's label is that of most of its readings, or their mean for a regression.

    Its other cells are those of its first reading. Without `labelled`, as for predictions, every reading is used.
    """

    unit = "window"

    def __init__(
        self,
        settings: IngestSettings,
        source: Source,
        profile: SourceProfile,
        windowing: Windowing,
        days: DayFilter | None = None,
        labelled: bool = True,
        averages_labels: bool = False,
    ) -> None:
        super().__init__(source.path, source.name, source.reading, source.label)
        data = settings.data
        assert data.windows
        self._settings, self._source, self._profile, self._days = settings, source, profile, days
        self._windows, self._windowing = data.windows, windowing
        self._label = data.label if labelled else None
        self._averages_labels = labelled and averages_labels
        self._in_blocks = labelled and not (data.windows.recording or data.split.key)
        self._first_positions: list[int] = []
        self.windowing = windowing
        self.default_key = _BLOCK if self._in_blocks else data.windows.recording
        self.kept_apart = [*filter(None, [data.windows.recording]), *people_in(settings, profile)]
        self._dividing = dividing_columns(settings, profile)
        roles = filter(
            None, [data.id, data.weight, data.date_column, *data.drop, *data.types, *settings.sliced_columns]
        )
        self._copied = list(by_folded([*self._dividing, *(name for name in roles if profile.evidence(name))]).values())
        self.own_columns = [_BLOCK, START, END, *self._copied]

    def settings_digest(self) -> str:
        return fingerprint(
            self._windows, self._windowing, self._copied, self._averages_labels, self._settings.data.max_skipped
        )

    def place(self, position: int) -> str:
        return f"the window from {self._source.place(self._first_positions[position - 1])}"

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        label, time = self._label, self._windows.time
        numeric = [*self._windowing.channels, *([label] if label and self._averages_labels else [])]
        others = list(dict.fromkeys([*self._copied, *filter(None, [label, time])]))
        readings = Readings.of(self._settings, self._source, self._profile, self._days, numeric, self._dividing, others)
        self._check_share(readings)
        labels = self._labels(readings)
        cut = self._cut(readings, labels)
        self._first_positions = [int(p) for part, starts in cut.parts for p in readings.positions[part.rows[starts]]]
        unread = [UnreadRow(len(self._first_positions) + n, reason) for n, (_, reason) in enumerate(cut.lost, 1)]
        self._first_positions += [int(position) for position, _ in cut.lost]

        wanted = f"{self._windowing.length:,} {'labelled ' if self._label else ''}readings"
        why_no_windows = cut.lost[0][1] if cut.lost else f"it has no {wanted} in a row without a gap."
        notes = () if cut.parts else (why_no_windows,)
        info = replace(readings.info, notes=(*readings.info.notes, *notes))
        size = max(1, BATCH_BYTES // 8 // self._windowing.length // len(self._windowing.channels))
        windows = [(part, start) for part, starts in cut.parts for start in starts.tolist()]
        for first in range(0, max(len(windows), 1), size):
            chosen = windows[first : first + size]
            columns = self._columns(readings, labels, chosen)
            positions = np.arange(first + 1, first + len(chosen) + 1)
            is_last = first + size >= len(windows)
            remarks = () if first else cut.remarks
            yield RawBatch(columns, positions, unread if is_last else (), remarks=remarks, source_info=info)

    def _labels(self, readings: Readings) -> np.ndarray:
        """Return a number for each reading's label, which is NaN where it has none."""
        if not self._label:
            return np.zeros(len(readings.times))
        if self._averages_labels:
            return readings.numbers[:, -1]
        batch = RawBatch({self._label: readings.cells[self._label]}, readings.positions)
        indices = categories_in(self._settings, batch, self._label).dictionary_encode().indices
        return indices.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _cut(self, readings: Readings, labels: np.ndarray) -> _Cut:
        cut = _Cut(remarks=[Remark("readings that could not be used", message) for _, message in readings.problems])
        interval, channels = self._windowing.interval or 1, len(self._windowing.channels)
        length = self._windowing.length
        for rows, times in readings.by_recording():
            is_counted, was_even = np.zeros(len(rows), bool), True
            for stretch in stretches(times, interval):
                part = resampled(times[stretch], readings.numbers[rows[stretch], :channels], interval)
                part = replace(part, rows=part.rows + rows[stretch.start])
                lacks_a_channel, lacks_a_label = np.isnan(part.values).any(axis=1), np.isnan(labels[part.rows])
                starts = self._starts(lacks_a_channel | lacks_a_label)
                lost = self._starts(~lacks_a_channel | lacks_a_label)
                for start in (*starts, *lost):
                    is_counted[part.rows[start] - rows[0] : part.rows[start + length - 1] - rows[0] + 1] = True
                cut.lost += [(readings.positions[part.rows[at]], self._missing(part.values[at])) for at in lost]
                if len(starts):
                    cut.parts.append((part, starts))
                    was_even &= part.was_even
            if not is_counted.any() and (reason := self._wrong_unit(times)):
                cut.lost += [(readings.positions[rows[at]], reason) for at in self._starts(np.isnan(labels[rows]))]
                is_counted[:] = len(rows) >= length
            cut.remarks += self._remarks(readings.positions[rows], times, is_counted, was_even)
        return cut

    def _missing(self, reading: np.ndarray) -> str:
        channels = compress(self._windowing.channels, np.isnan(reading))
        return f"expected readings of {listing(channels)}, and they are missing."

    def _wrong_unit(self, times: np.ndarray) -> str | None:
        wanted, own = self._windowing.interval, usual_interval(times)
        if not (wanted and own) or wanted / _HIGHEST_RATE_RATIO < own < wanted * GAP:
            return None
        return (
            f"in {quote(self._windows.time)}, the readings are {own:.3g} apart, and the windows need {wanted:g}. "
            "If the unit has changed, correct the data or set data.windows.interval."
        )

    def _starts(self, is_unusable: np.ndarray) -> np.ndarray:
        """Return where the windows of one stretch start. None holds an unusable reading, or spans two blocks."""
        length = self._windowing.length
        step = self._windows.step or length // 2
        runs = [np.arange(first, last - length + 1, step) for first, last in _runs_of(~is_unusable)]
        starts = np.concatenate([np.empty(0, int), *runs])
        block = _WINDOWS_IN_A_BLOCK * length
        return starts[starts % block + length <= block] if self._in_blocks else starts

    def _remarks(self, positions: np.ndarray, times: np.ndarray, used: np.ndarray, was_even: bool) -> Iterator[Remark]:
        """Tell of one recording's readings that were resampled, and of those that are in no window."""
        if not was_even:
            own, wanted = usual_interval(times), self._windowing.interval
            spacing = f"its readings are {own:.3g} apart on average, and were resampled to {wanted:g}" if wanted else ""
            message = f"{self._source.place(positions[0])}: {spacing or 'its missing values were interpolated'}."
            yield Remark("recordings with uneven, missing or differently spaced readings", message)
        for first, last in _runs_of(~used):
            yield Remark(
                "runs of readings that are in no window",
                f"{self._source.place(positions[first])}: {counted(last - first, 'reading')} from here on do not fill "
                "a window before an end or a gap, or have no label.",
                is_routine=last - first < self._windowing.length and bool(used.any()),
            )

    def _columns(
        self, readings: Readings, labels: np.ndarray, windows: list[tuple[Resampled, int]]
    ) -> dict[str, pa.Array]:
        length, time = self._windowing.length, self._windows.time
        rows = np.array([part.rows[start : start + length] for part, start in windows], int).reshape(-1, length)
        values = np.array([part.values[start : start + length] for part, start in windows])
        columns = {name: readings.cells[name].take(rows[:, 0]) for name in self._copied}
        times = as_text(readings.cells[time]) if time else pa.array(readings.positions).cast(pa.string())
        columns |= {WINDOW: as_cells(values), START: times.take(rows[:, 0]), END: times.take(rows[:, -1])}
        if self._in_blocks:
            block = _WINDOWS_IN_A_BLOCK * length
            firsts = [readings.positions[part.rows[start // block * block]] for part, start in windows]
            columns[_BLOCK] = pa.array([f"{self.name} {first}" for first in firsts], pa.string())
        if self._label and self._averages_labels:
            columns[self._label] = pa.array(labels[rows].mean(axis=1))
        elif self._label:
            typical = [each[np.argmax(labels[each] == np.bincount(labels[each].astype(int)).argmax())] for each in rows]
            columns[self._label] = readings.cells[self._label].take(np.array(typical, int))
        return columns

    def _check_share(self, readings: Readings) -> None:
        allowed, bad = self._settings.data.max_skipped, len(readings.problems)
        total = bad + len(readings.times)
        if self._label and bad > max(_ALWAYS_TOLERATED_ROWS, allowed * total):
            raise DataError(
                f"{bad:,} of the {counted(total, 'reading')} of {self.name} cannot be used, and data.max_skipped "
                f"allows {allowed:.0%}. The first:\n{readings.problems[0][1]}"
            )


def _runs_of(mask: np.ndarray) -> list[list[int]]:
    """Return where each run of true values starts and ends."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
