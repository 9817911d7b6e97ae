"""A panel: time series on one grid of steps, from which the windows that a model takes are cut.

The series lie end to end in flat arrays, each from its first row to its last. A panel depends only on the rows, and
not on their order or on the files that they came from.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import DataError
from nighttrain.features.date.timezones import DAY, from_wall_clock, to_wall_clock
from nighttrain.features.schema import Input, Steps, Timeline

NO_ROW = -1
"""This stands in `splits` for a step without a row."""

_MOST_STEPS, _MOST_STEPS_FOR_A_ROW = 20_000_000, 20


@dataclass(frozen=True)
class Panel:
    timeline: Timeline
    timezone: str
    label: str
    names: pa.Table
    """The columns of `timeline.series`, with one row for each series, in alphabetical order."""
    first: np.ndarray
    last: np.ndarray
    """The step of each series' first and last row."""
    values: Mapping[str, np.ndarray]
    """The steps of each column as float32, and then one NaN. A category is its position in `categories`."""
    categories: Mapping[str, pa.Array]
    rows: np.ndarray
    """How many rows fell on each step. The step has their mean."""
    splits: np.ndarray
    newest_time: int
    """The time of the newest row, on the wall clock."""
    _last_known: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, table: pa.Table, splits: np.ndarray, timeline: Timeline, timezone: str, label: str) -> Self:
        """Arrange parsed rows, each of which has a time and a series. `splits` has each row's split."""
        times = to_wall_clock(table[timeline.time].to_numpy(), timezone)
        steps, (series, names) = timeline.frequency.steps(times), _numbered(table.select(timeline.series))
        first, last = np.full(len(names), steps.max()), np.full(len(names), steps.min())
        np.minimum.at(first, series, steps)
        np.maximum.at(last, series, steps)
        labelled = table[label].is_valid().to_numpy()
        if timeline.gaps_are_zero:
            last = np.maximum(last, steps[labelled].max(initial=steps.min()))
        ends = np.cumsum(last - first + 1)
        _check_size(int(ends[-1]), len(table), timeline)
        cells, size = (ends - last - 1)[series] + steps, int(ends[-1]) + 1

        values, categories = {}, {}
        for name in set(table.column_names) - {timeline.time, *timeline.series}:
            if pa.types.is_string(table[name].type):
                categories[name] = table[name].drop_null().unique().sort()
                codes = pc.index_in(table[name], categories[name]).to_numpy().astype(np.float32)
                values[name] = np.full(size, np.nan, np.float32)
                np.fmax.at(values[name], cells, codes)
            else:
                values[name] = _means(cells, table[name].to_numpy().astype(np.float32), size)
        on_step = np.full(size, NO_ROW, np.int8)
        np.maximum.at(on_step, cells, splits.astype(np.int8))
        rows = np.bincount(cells, minlength=size).astype(np.int32)
        panel = cls(timeline, timezone, label, names, first, last, values, categories, rows, on_step, int(times.max()))
        if timeline.gaps_are_zero and labelled.any():
            panel._fill_gaps(steps[labelled], splits[labelled])
        return panel

    def __len__(self) -> int:
        return len(self.first)

    def name_of(self, series: int) -> str:
        return ", ".join(str(column[series]) for column in self.names.columns) or self.label

    def cells(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the positions in the flat arrays. A step outside its series gets -1, where the arrays have NaN."""
        is_inside = (steps >= self.first[series]) & (steps <= self.last[series])
        return np.where(is_inside, self._shifts[series] + steps, -1)

    def places(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the series and the step at each position."""
        series = np.searchsorted(self._shifts + self.first, cells, side="right") - 1
        return series, cells - self._shifts[series]

    def times(self, steps: np.ndarray) -> np.ndarray:
        """Return the times of these steps, on the wall clock."""
        return self.timeline.frequency.times(steps, like=self.newest_time)

    def exists(self, steps: np.ndarray) -> np.ndarray:
        """Mark the steps that really happen. One in the hour that a clock change skips does not."""
        if self.timeline.frequency.length >= DAY:
            return np.ones(steps.shape, bool)
        times = self.times(steps.ravel())
        return (to_wall_clock(from_wall_clock(times, self.timezone), self.timezone) == times).reshape(steps.shape)

    def newest_known(self, column: str, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the position of the column's last value up to each step, or -1 if the series has none by then."""
        if column not in self._last_known:
            positions = np.arange(len(self.rows), dtype=np.int32)
            self._last_known[column] = np.maximum.accumulate(np.where(np.isnan(self.values[column]), -1, positions))
        cells = self.cells(series, np.minimum(steps, self.last[series]))
        found = self._last_known[column][cells]
        return np.where((cells >= 0) & (found >= (self._shifts + self.first)[series]), found, -1)

    def has_history(self, series: np.ndarray, origins: np.ndarray, past: int) -> np.ndarray:
        """Mark the windows that have a value of the label among the `past` steps up to their origin."""
        newest = self.newest_known(self.label, series, origins)
        return (newest >= 0) & (newest - self._shifts[series] > origins - past)

    def column_at(self, name: str, series: np.ndarray, cells: np.ndarray) -> pa.Array:
        """Return one value for each position, with the type that the column has in a table."""
        if name in self.timeline.series:
            return self.names[name].combine_chunks().take(series)
        values = pa.array(self.values[name][cells], from_pandas=True)
        return (
            self.categories[name].take(values.cast(pa.int32())) if name in self.categories else values.cast("float64")
        )

    def windows(self, inputs: Iterable[Input], series: np.ndarray, origins: np.ndarray) -> pa.RecordBatch:
        """Return a row for each forecast, with all that a model with these inputs may know at its origin.

        This is the only place where a model's inputs are read, and only `Steps.future` reads past the origin.
        """
        columns = {}
        for item in inputs:
            if item.steps:
                columns[item.column] = self._runs(item.column, item.steps, series, origins)
            elif item.column == self.timeline.time:
                columns[item.column] = pa.array(from_wall_clock(self.times(origins + 1), self.timezone))
            else:
                columns[item.column] = self.column_at(
                    item.column, series, self.newest_known(item.column, series, origins)
                )
        return pa.record_batch(columns)

    def _runs(self, column: str, steps: Steps, series: np.ndarray, origins: np.ndarray) -> pa.Array:
        offsets = np.arange(1 - steps.past, steps.future + 1)
        values = self.values[column][self.cells(series[:, None], origins[:, None] + offsets)]
        if steps.categories is not None:
            positions = pc.index_in(self.categories[column], pa.array(steps.categories, pa.string()))
            codes = np.append(positions.fill_null(-1).to_numpy() + 1, 0).astype(np.float32)
            values = codes[np.nan_to_num(values, nan=-1).astype(np.int32)]
        return pa.FixedSizeListArray.from_arrays(values.ravel(), len(offsets))

    @cached_property
    def _shifts(self) -> np.ndarray:
        """A step's position is its number plus its series' shift."""
        return np.cumsum(self.last - self.first + 1) - self.last - 1

    def _fill_gaps(self, labelled_steps: np.ndarray, their_splits: np.ndarray) -> None:
        """Give steps without a row a label of zero. Other columns keep their last value, or a gap would show the zero.

        A step on which no series has a row takes the split of the step before it.
        """
        gaps = np.flatnonzero(self.rows[:-1] == 0)
        series, steps = self.places(gaps)
        has_happened = (steps <= labelled_steps.max()) & self.exists(steps)
        gaps, series, steps = gaps[has_happened], series[has_happened], steps[has_happened]
        for name, values in self.values.items():
            values[gaps] = 0 if name == self.label else values[self.newest_known(name, series, steps)]
        self._last_known.clear()
        distinct, rows = np.unique(labelled_steps, return_index=True)
        self.splits[gaps] = their_splits[rows[np.searchsorted(distinct, steps, side="right") - 1]]


def _numbered(names: pa.Table) -> tuple[np.ndarray, pa.Table]:
    """Number the series in the order of their names. Return each row's number, and each series' name."""
    numbers = np.zeros(len(names), np.int64)
    for column in names.columns:
        distinct = column.unique().sort()
        numbers = numbers * len(distinct) + pc.index_in(column, distinct).to_numpy()
        numbers = pc.index_in(numbers, pa.array(numbers).unique().sort()).to_numpy().astype(np.int64)
    rows = np.zeros(numbers.max() + 1, np.int64)
    rows[numbers] = np.arange(len(numbers))
    return numbers, names.take(rows) if names.num_columns else names[:1]


def _means(cells: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    known = ~np.isnan(values)
    counts = np.bincount(cells[known], minlength=size)
    sums = np.bincount(cells[known], values[known], minlength=size)
    return np.where(counts, sums / np.maximum(counts, 1), np.nan).astype(np.float32)


def _check_size(steps: int, rows: int, timeline: Timeline) -> None:
    if steps > max(_MOST_STEPS, _MOST_STEPS_FOR_A_ROW * rows):
        raise DataError(
            f"With one step every {timeline.frequency}, the series span {steps:,} steps, and have only {rows:,} rows. "
            "Look for a time that lies far from the others, set data.window_days, or check forecast.frequency."
        )
