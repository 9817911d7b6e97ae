"""Fitting the centre, the scale and the quantile bins of one number."""

import numpy as np

from nighttrain.features.encoder import Scaling

_MOST_BINS_IN_ALL = 1024


def default_bins(rows: int, numbers: int) -> int:
    """The number of quantile bins for each number. Small data gets none, since they would only overfit."""
    if rows < 1000:
        return 0
    return min(max(32, rows // 400), rows // 200, 64, _MOST_BINS_IN_ALL // max(numbers, 1))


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
    )


def _quantile_edges(scores: np.ndarray, bins: int) -> np.ndarray:
    distinct, counts = np.unique(scores, return_counts=True)
    if counts.max() > len(scores) / 2:  # One value, often 0, would otherwise take most of the quantiles.
        counts[counts.argmax()] = max(1, (len(scores) - counts.max()) // max(bins, 1))
    edges = np.quantile(distinct, np.linspace(0, 1, bins + 1), weights=counts, method="inverted_cdf")
    edges = np.unique(edges.clip(-1e6, 1e6).astype(np.float32))
    edges = edges[np.diff(edges, prepend=-np.inf) > 1e-6]
    # A single ramp would say no more than the z-score does.
    return edges if len(edges) > 2 else edges[:0]
