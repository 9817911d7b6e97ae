"""The single steps on which forecasts are scored."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nighttrain.features.date.timezones import DAY, EPOCH_ORDINAL
from nighttrain.ingest.series.panel import Panel
from nighttrain.tasks.forecasting.naive import best_season, error_scales, seasonal_naive
from nighttrain.tasks.forecasting.scoring import TRUTH

_MOST_POINTS = 300_000
_FEWEST_ORIGINS = 3
_SHORTEST_BLOCK, _FEWEST_BLOCKS = 7, 3


@dataclass(frozen=True)
class Points:
    forecasts: tuple[np.ndarray, np.ndarray]
    """The series and the origin of each forecast."""
    forecast: np.ndarray
    ahead: np.ndarray
    """For each point, the number of its forecast and its step in that, counted from 1."""

    def __len__(self) -> int:
        return len(self.ahead)

    @property
    def series(self) -> np.ndarray:
        return self.forecasts[0][self.forecast]

    @property
    def origins(self) -> np.ndarray:
        return self.forecasts[1][self.forecast]

    @property
    def targets(self) -> np.ndarray:
        return self.origins + self.ahead


def rolling_origins(panel: Panel, first: int, last: int, origins: range) -> Points:
    """Return the steps from `first` to `last` that have a value, as forecast from these origins.

    Where that would be too many, the origins are thinned evenly. A series counts from the origin after its first value.
    """
    ahead, series = (
        np.arange(1, panel.timeline.horizon + 1),
        np.flatnonzero((panel.last >= first) & (panel.first < last)),
    )
    steps_in_range = max(1, min(len(ahead), last - first + 1))
    count = min(len(origins), max(_FEWEST_ORIGINS, _MOST_POINTS // (max(1, len(series)) * steps_in_range)))
    chosen = np.linspace(origins.start, origins.stop - 1, count).round().astype(np.int64)
    of_series, of_origin = np.repeat(series, len(chosen)), np.tile(chosen, len(series))
    targets = of_origin[:, None] + ahead
    has_value = ~np.isnan(panel.values[panel.label][panel.cells(of_series[:, None], targets)])
    has_begun = panel.newest_known(panel.label, of_series, of_origin) >= 0
    is_scored = has_value & (targets >= first) & (targets <= last) & has_begun[:, None]
    used = is_scored.any(axis=1)
    forecast, step = np.nonzero(is_scored[used])
    return Points((of_series[used], of_origin[used]), forecast, step + 1)


def days_of(panel: Panel, steps: np.ndarray) -> np.ndarray:
    """Return the ordinal of each step's day."""
    return panel.times(steps) // DAY + EPOCH_ORDINAL


def truth_of(panel: Panel, points: Points) -> pa.Array:
    """Return the fields of `TRUTH`. The season and the scales come from the steps before the first that is scored."""
    series, until = points.series, int(points.targets.min()) - 1 if len(points) else 0
    actual = panel.values[panel.label][panel.cells(series, points.targets)]
    naive = seasonal_naive(panel, series, points.origins, points.ahead, best_season(panel, until))
    return pa.StructArray.from_arrays([actual, naive, error_scales(panel, until)[series], points.ahead], TRUTH.names)


def groups_of(points: Points, horizon: int) -> np.ndarray:
    """Group the points by series, and by blocks of time.

    Errors are alike within a series, across the series at one time, and over the steps of one forecast. So a block is
    at least a horizon long, as far as that leaves a few blocks.
    """
    elapsed = points.targets - points.targets.min(initial=np.iinfo(np.int64).max)
    span = int(elapsed.max(initial=0)) + 1
    blocks = max(_FEWEST_BLOCKS, span // max(horizon, _SHORTEST_BLOCK))
    return np.column_stack([points.series, elapsed * blocks // span])
