"""The seasonal naive forecast, and the scale of its errors, by which MASE divides."""

import numpy as np

from nighttrain.ingest.series.panel import Panel

_SEASONS_SEARCHED = 4


def seasonal_naive(panel: Panel, series: np.ndarray, origins: np.ndarray, ahead: np.ndarray, season: int) -> np.ndarray:
    """Repeat the value at the same point of the last season that has one, or else the newest value."""
    values = panel.values[panel.label]
    forecast = values[panel.newest_known(panel.label, series, origins)]
    for back in range(_SEASONS_SEARCHED, 0, -1):
        earlier = values[panel.cells(series, origins + (ahead - 1) % season + 1 - back * season)]
        forecast = np.where(np.isnan(earlier), forecast, earlier)
    return forecast.astype(np.float64)


def best_season(panel: Panel, until: int) -> int:
    """Return the season, such as the day or the week, whose repetition was the better forecast up to that step."""
    seasons = panel.timeline.frequency.seasons
    if len(seasons) == 1:
        return seasons[0]
    scales = error_scales(panel, until)

    def relative_error(season: int) -> float:
        errors = _mean_changes(panel, season, until) / scales
        return np.nanmean(errors) if np.isfinite(errors).any() else np.inf

    return min(seasons, key=relative_error)


def error_scales(panel: Panel, until: int) -> np.ndarray:
    """Return each series' mean change from one shortest season to the next, up to that step.

    A series that is too short for that, or has never changed, takes the median of the others.
    """
    changes = _mean_changes(panel, panel.timeline.frequency.seasons[0], until)
    if not (changes > 0).any():
        changes = _mean_changes(panel, 1, until)
    return np.where(changes > 0, changes, np.median(changes[changes > 0]) if (changes > 0).any() else 1)


def _mean_changes(panel: Panel, lag: int, until: int) -> np.ndarray:
    values = panel.values[panel.label]
    changes = np.full(len(panel), np.nan)
    starts = panel.cells(np.arange(len(panel)), panel.first)
    lengths = np.minimum(panel.last, until) - panel.first + 1
    for series in np.flatnonzero(lengths > lag):
        own = values[starts[series] : starts[series] + lengths[series]]
        differences = np.abs(own[lag:] - own[:-lag])
        if (known := ~np.isnan(differences)).any():
            changes[series] = differences[known].mean(dtype=np.float64)
    return changes
