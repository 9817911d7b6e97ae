"""The arithmetic of windows: ordering the readings, finding unbroken stretches of them, and resampling those."""

from dataclasses import dataclass

import numpy as np

GAP = 3.5
"""More than this many intervals without a reading are a gap, which no window crosses."""

_SHARE_OUT_OF_ORDER = 0.02
_TOLERANCE = 0.05
"""Readings that are all within this share of an interval of their places are taken as they are."""


@dataclass(frozen=True)
class Resampled:
    times: np.ndarray
    values: np.ndarray
    """They have the shape (readings, channels), and are NaN inside a channel's own gap."""
    rows: np.ndarray
    """The index of the nearest original reading."""
    was_even: bool


def in_time_order(recordings: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the order that puts each recording's readings together.

    They are sorted by time only if many are out of order. Where time goes back only now and then, a clock was reset,
    and sorting would interleave two different stretches.
    """
    order = np.argsort(recordings, kind="stable")
    steps = np.diff(times[order])[np.diff(recordings[order]) == 0]
    is_shuffled = len(steps) and np.mean(steps < 0) > _SHARE_OUT_OF_ORDER
    return np.lexsort([times, recordings]) if is_shuffled else order


def spread_out(times: np.ndarray) -> np.ndarray:
    """Spread readings that share a time evenly until the clock's next tick, as when it only counts whole seconds."""
    starts = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
    ticks = np.diff(times[starts])
    if len(starts) == len(times) or not (ticks > 0).any():
        return times
    usual = np.median(ticks[ticks > 0])
    room = np.append(np.where(ticks > 0, np.minimum(ticks, usual), usual), usual)
    counts = np.diff(starts, append=len(times))
    return times + (np.arange(len(times)) - np.repeat(starts, counts)) * np.repeat(room / counts, counts)


def usual_interval(times: np.ndarray) -> float | None:
    """Return the mean time between readings, without the gaps. The median would be off where times are rounded."""
    steps = np.diff(times)
    steps = steps[steps > 0]
    return float(steps[steps <= GAP * np.quantile(steps, 0.75, method="lower")].mean()) if len(steps) else None


def stretches(times: np.ndarray, interval: float) -> list[slice]:
    """Divide one recording's readings at each gap, and wherever time goes back."""
    steps = np.diff(times)
    edges = [0, *(1 + np.flatnonzero((steps <= 0) | (steps > GAP * interval))).tolist(), len(times)]
    return list(map(slice, edges[:-1], edges[1:]))


def resampled(times: np.ndarray, values: np.ndarray, interval: float) -> Resampled:
    """Give a stretch one reading for each interval. Missing values are NaN, and are interpolated like any others."""
    elapsed = (times - times[0]) / interval
    if np.abs(elapsed - np.arange(len(times))).max() <= _TOLERANCE and not np.isnan(values).any():
        return Resampled(times, values, np.arange(len(times)), was_even=True)
    grid = np.arange(int(elapsed[-1] + _TOLERANCE) + 1)
    channels = [_channel_at(grid, elapsed[~np.isnan(each)], each[~np.isnan(each)]) for each in values.T]
    nearest = np.rint(np.interp(grid, elapsed, np.arange(len(times)))).astype(int)
    return Resampled(times[0] + interval * grid, np.column_stack(channels), nearest, was_even=False)


def _moving_average(values: np.ndarray, width: int) -> np.ndarray:
    """Average around each value. An even width reaches half of a value further on each side, so nothing is shifted."""
    sums = np.append(0, np.pad(values, width // 2, "edge").cumsum(dtype=np.float64))
    means = (sums[width:] - sums[:-width]) / width
    return means if width % 2 else (means[:-1] + means[1:]) / 2


def _channel_at(grid: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The grid and the times are counted in intervals."""
    own_interval = usual_interval(times)
    if own_interval is None:
        return np.full(len(grid), np.nan)
    width = round(min(1 / own_interval, len(values)))
    if width > 1:  # Without averaging, fast movements would alias as slow ones.
        values = _moving_average(values, width)
    # A slow sensor, such as one for the pulse, has a value in only some rows. Its own interval says what a gap is.
    longest = GAP * max(1, own_interval)
    bounds = np.concatenate([[times[0] - longest], times, [times[-1] + longest]])
    after = np.searchsorted(bounds, grid).clip(1, len(bounds) - 1)
    is_near = np.minimum(grid - bounds[after - 1], bounds[after] - grid) <= _TOLERANCE
    is_bridged = (bounds[after] - bounds[after - 1] <= longest * (1 + 1e-9)) | is_near
    return np.where(is_bridged & (grid > bounds[0]) & (grid < bounds[-1]), np.interp(grid, times, values), np.nan)
