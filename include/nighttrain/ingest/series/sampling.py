"""Drawing windows at random, to train on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nighttrain.ingest.series.panel import Panel


@dataclass(frozen=True)
class WindowSampler:
    """Its windows have at least one step of one split in their horizon, and some history."""

    panel: Panel
    split: int
    past: int

    def __len__(self) -> int:
        return len(self._targets)

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a series and an origin for each window."""
        series, steps = self.panel.places(self._targets[random.integers(len(self), size=count)])
        origins = steps - random.integers(1, self.panel.timeline.horizon + 1, count)
        return series, np.where(self.panel.has_history(series, origins, self.past), origins, steps - 1)

    def actual(self, series: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return the label over each window's horizon. It is NaN where it is missing or in another split."""
        panel = self.panel
        cells = panel.cells(series[:, None], origins[:, None] + np.arange(1, panel.timeline.horizon + 1))
        return np.where(panel.splits[cells] == self.split, panel.values[panel.label][cells], np.nan)

    @cached_property
    def _targets(self) -> np.ndarray:
        panel = self.panel
        cells = np.flatnonzero((panel.splits == self.split) & ~np.isnan(panel.values[panel.label]))
        series, steps = panel.places(cells)
        return cells[panel.has_history(series, steps - 1, self.past)].astype(np.int32)
