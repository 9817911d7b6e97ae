"""Finding where in an image a model looked, by covering one part after another and watching its answer."""

from itertools import product

import numpy as np
from PIL import Image

from nighttrain.evaluation.explanations.changes import outputs_after
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.base import Feed
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.signature import Signature

# Each image is scored once for each position of the cover, so large images get a coarser grid.
_FINE_GRID, _COARSE_GRID = 8, 5
_MOST_PIXELS_FOR_THE_FINE_GRID = 64 * 64
_DARKEST = 0.2
_HIGHLIGHT = (255, 200, 0)


def heat_maps(signature: Signature, feed: Feed, outputs: Outputs, run: Runner) -> np.ndarray | None:
    """Return a grid for each image, with values from 0 to 1 for how far covering each cell moves the answer.

    Return None if the task's answer is not one number that could move.
    """
    task, image = signature.task, signature.image
    answers = task.explained_values(outputs, outputs)
    if image is None or answers is None:
        return None
    pixels, (height, width, _) = feed[image.name], image.shape
    side = min(height, width, _FINE_GRID if height * width <= _MOST_PIXELS_FOR_THE_FINE_GRID else _COARSE_GRID)
    mean_colours = pixels.mean(axis=(1, 2), keepdims=True).round().astype(pixels.dtype)

    def covered(top: int, left: int) -> Feed:
        """Cover two by two cells with the image's mean colour."""
        down = slice(top * height // side, (top + 2) * height // side)
        across = slice(left * width // side, (left + 2) * width // side)
        copy = pixels.copy()
        copy[:, down, across] = mean_colours
        return {image.name: copy}

    corners = list(product(range(side - 1), repeat=2))
    heat, times_covered = np.zeros((len(pixels), side, side)), np.zeros((side, side))
    changes = (covered(*corner) for corner in corners)
    for (top, left), changed in zip(corners, outputs_after(changes, feed, run), strict=True):
        movement = np.abs(answers - task.explained_values(changed, outputs))
        heat[:, top : top + 2, left : left + 2] += np.nan_to_num(movement)[:, None, None]
        times_covered[top : top + 2, left : left + 2] += 1
    heat /= times_covered
    hottest = heat.max(axis=(1, 2), keepdims=True)
    return heat / np.where(hottest > 0, hottest, 1)


def highlighted(image: Image.Image, heat: np.ndarray) -> Image.Image:
    """Darken the image, and tint it yellow where the heat is high. The tint shows even on black pixels."""
    grid = Image.fromarray(heat.astype(np.float32))
    weight = np.asarray(grid.resize(image.size, Image.Resampling.BILINEAR))[..., None]
    grey = np.asarray(image.convert("L"))[..., None]
    lit = (grey + np.array(_HIGHLIGHT)) / 2
    return Image.fromarray((weight * lit + (1 - weight) * _DARKEST * grey).round().astype(np.uint8))
