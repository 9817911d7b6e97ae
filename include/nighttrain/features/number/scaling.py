"""Fitting the centre, the scale and the quantile bins of one number."""

import numpy as np

from nighttrain.features.encoder import LARGEST_SCORE, Scaling

_MOST_BINS_IN_ALL = 1024
_BINS_ON_SMALL_DATA = 8
_MOST_VALUES_OF_A_CODE = 32


def default_bins(rows: int, numbers: int, resists_overfitting: bool) -> int:
    """The number of quantile bins for each number. On small data, they would make a plain network overfit."""
    bins = min(max(32, rows // 400), rows // 200, 64) if rows >= 1000 else 0
    if resists_overfitting:
        bins = max(bins, _BINS_ON_SMALL_DATA)
    return min(bins, _MOST_BINS_IN_ALL // max(numbers, 1))


def fit_scaling(name: str, values: np.ndarray, bins: int) -> Scaling:
    finite = np.isfinite(values)
    known = values[finite].astype(np.float64) if finite.any() else np.zeros(1)
    low, centre, high = np.quantile(known, [0.05, 0.5, 0.95])
    scale = min(known.std(), (high - low) or np.inf) or 1
    scores = (known - centre) / scale
    edges = _quantile_edges(scores, bins)
    sample = scores[:: 1 + len(scores) // 10_000, None]
    ramps = ((sample - edges[:-1]) / np.diff(edges)).clip(0, 1)
    return Scaling(
        input=name,
        centre=centre,
        scale=max(scale, 1e-30),
        edges=tuple(edges.tolist()),
        means=tuple(ramps.mean(axis=0).tolist()),
        flagged=len(known) < len(values),
        lowest=max(scores.min(), -LARGEST_SCORE),
        highest=min(scores.max(), LARGEST_SCORE),
    )


def _quantile_edges(scores: np.ndarray, bins: int) -> np.ndarray:
    distinct, counts = np.unique(scores, return_counts=True)
    if counts.max() > len(scores) / 2:  # One value, often 0, would otherwise take most of the quantiles.
        counts[counts.argmax()] = max(1, (len(scores) - counts.max()) // max(bins, 1))
    edges = np.quantile(distinct, np.linspace(0, 1, bins + 1), weights=counts, method="inverted_cdf")
    # A number with few values is often a code, such as the hour of the day, so each value gets an edge.
    if bins >= _BINS_ON_SMALL_DATA and len(distinct) <= min(_MOST_VALUES_OF_A_CODE, len(scores) / 20):
        edges = distinct
    edges = np.unique(edges.clip(-LARGEST_SCORE, LARGEST_SCORE).astype(np.float32))
    edges = edges[np.diff(edges, prepend=-np.inf) > 1e-6]
    # A single ramp would say no more than the z-score does.
    return edges if len(edges) > 2 else edges[:0]
