"""How far generated pictures are from real ones, and the two ways of coming close without being of use.

Each test row is a real picture, and the generator is asked for one of the same class. The truth is an array with the
fields `class` and `pixels`.
"""

import math
from collections.abc import Iterator

import numpy as np

from nighttrain.tasks.base.metric import Metric, unweighted
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.generation.embedding import distances, embed, resized

PICTURE = "picture"

_BLOCK = 500
_COPY_SIDE, _COPIES_SOUGHT = 16, 1000
_COPY_WITHIN = 0.25
"""Of the usual distance from a new real picture to the nearest training picture."""


def as_truth(classes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    truth = np.empty(len(pixels), [("class", np.int32), ("pixels", np.uint8, pixels.shape[1:])])
    truth["class"], truth["pixels"] = classes, pixels
    return truth


def row_distances(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    """Return a value for each row, whose mean is the unbiased squared MMD within classes.

    A row that is alone in its class gets NaN.

    The kernel is minus the Euclidean distance, which makes it the energy distance: there is no bandwidth to choose.
    """
    real, made = embed(truth["pixels"]), embed(outputs[PICTURE])
    values = np.full(len(truth), np.nan)
    for rows in _blocks(truth["class"]):
        across = distances(real[rows], made[rows])
        pairs = across + across.T - distances(real[rows], real[rows]) - distances(made[rows], made[rows])
        values[rows] = (pairs.sum(axis=1) - pairs.diagonal()) / (len(rows) - 1)
    return values


def variety(truth: np.ndarray, outputs: Outputs) -> float:
    """Return the typical distance between nearest generated images of a class, divided by that of real ones."""

    def usual_gap(pixels: np.ndarray) -> float:
        points = embed(pixels)
        gaps = [np.partition(distances(points[rows], points[rows]), 1)[:, 1] for rows in _blocks(truth["class"])]
        return float(np.median(np.concatenate(gaps))) if gaps else 0

    among_real = usual_gap(truth["pixels"])
    return usual_gap(outputs[PICTURE]) / among_real if among_real > 1e-6 else np.nan


def copied_shares(truth: np.ndarray, outputs: Outputs, training: np.ndarray) -> tuple[float, float]:
    """Return the shares of the generated and of the real test images that nearly duplicate a training image."""

    def points(pixels: np.ndarray) -> np.ndarray:
        parts = [resized(part, _COPY_SIDE) for part in np.array_split(pixels, math.ceil(len(pixels) / 1000))]
        return np.concatenate(parts).reshape(len(pixels), -1)

    known, some = points(training), slice(None, None, math.ceil(len(truth) / _COPIES_SOUGHT))
    made, real = (distances(points(pixels[some]), known).min(axis=1) for pixels in (outputs[PICTURE], truth["pixels"]))
    near = _COPY_WITHIN * np.median(real)
    return float((made < near).mean()), float((real < near).mean())


def _blocks(classes: np.ndarray) -> Iterator[np.ndarray]:
    """Group rows by class, in blocks small enough to compare all pairs. The classes with one row form one group."""
    indices, counts = np.unique(classes, return_counts=True)
    for group in (*indices[counts > 1], indices[counts == 1]):
        rows = np.flatnonzero(np.isin(classes, group))
        count = math.ceil(len(rows) / _BLOCK)
        yield from (rows[first::count] for first in range(count) if len(rows) > 1)


def _kernel_distance(truth: np.ndarray, outputs: Outputs) -> float:
    values = row_distances(truth, outputs)
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def _influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    """Return each row's influence on the distance.

    A row is one half of each of its pairs, so it moves the mean twice as far as its own value suggests.
    """
    values = row_distances(truth, outputs)
    influence = np.zeros(len(values))
    for rows in _blocks(truth["class"]):
        influence[rows] = 2 * (values[rows] - values[rows].mean()) + values[rows].mean() - np.nanmean(values)
    return influence / np.isfinite(values).mean()


KERNEL_DISTANCE = Metric(unweighted(_kernel_distance), unweighted(_influence), "error")
