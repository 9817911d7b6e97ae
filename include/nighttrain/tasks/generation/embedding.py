"""The space in which pictures are compared. Scores of different nights rest on it, so it must never change.

It is not learnt, and needs no download. A picture is scaled to 32 by 32. Its layout is that shrunk to 8 by 8. Its
texture is how strongly each of 32 fixed random filters responds in each ninth of it: blur and noise change that.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from nighttrain.features.noise.normal import fixed_normal

_SIDE, _LAYOUT_SIDE = 32, 8
_FILTERS, _FILTER_SIDE, _STEP, _REGIONS = 32, 4, 2, 3
_TEXTURE_WEIGHT = 4.0  # Gives the two parts about the same spread among real pictures.
_AT_ONCE = 256
_REMEMBERED = 4

_recent: dict[tuple[bytes, tuple[int, ...]], np.ndarray] = {}


def embed(pixels: np.ndarray) -> np.ndarray:
    """Embed uint8 pictures of any size, grey or coloured. One verdict asks for the same ones often, so this caches."""
    key = hashlib.sha256(pixels.tobytes()).digest(), pixels.shape
    values = _recent.pop(key, None)
    if values is None:
        values = np.concatenate([_embed(pixels[at : at + _AT_ONCE]) for at in range(0, len(pixels), _AT_ONCE)])
    _recent[key] = values
    if len(_recent) > _REMEMBERED:
        del _recent[next(iter(_recent))]
    return values


def resized(pixels: np.ndarray, side: int) -> np.ndarray:
    """Resize to a square, with values from 0 to 1 and in the order (pictures, channels, rows, columns)."""
    planes = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    return _resampling(planes.shape[2], side) @ planes @ _resampling(planes.shape[3], side).T


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give the Euclidean distance from each row of the first to each row of the second."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))


def _embed(pixels: np.ndarray) -> np.ndarray:
    planes, count = resized(pixels, _SIDE), len(pixels)
    filters = _filters() if planes.shape[1] == 3 else _filters().sum(axis=0, keepdims=True)
    patches = sliding_window_view(planes, (_FILTER_SIDE,) * 2, axis=(2, 3))[:, :, ::_STEP, ::_STEP]
    responses = np.abs(np.tensordot(patches, filters, axes=([1, 4, 5], [0, 1, 2])))
    within = responses.shape[1] // _REGIONS
    texture = responses.reshape(count, _REGIONS, within, _REGIONS, within, _FILTERS).mean(axis=(2, 4))
    shrink = _resampling(_SIDE, _LAYOUT_SIDE)
    layout = np.broadcast_to(shrink @ planes @ shrink.T, (count, 3, _LAYOUT_SIDE, _LAYOUT_SIDE))
    parts = layout.reshape(count, -1), _TEXTURE_WEIGHT * texture.reshape(count, -1)
    return np.concatenate([part / part.shape[1] ** 0.5 for part in parts], axis=1)


@cache
def _filters() -> np.ndarray:
    """Return fixed random filters, with the shape (channels, rows, columns, filters).

    Each filter has length 1, and gives 0 on a plain colour.
    """
    filters = fixed_normal(np.arange(_FILTERS), 3 * _FILTER_SIDE**2).T.reshape(3, _FILTER_SIDE, _FILTER_SIDE, _FILTERS)
    filters = filters - filters.mean(axis=(1, 2), keepdims=True)
    return filters / np.sqrt(np.square(filters).sum(axis=(0, 1, 2)))


@cache
def _resampling(old: int, new: int) -> np.ndarray:
    """Return Pillow's bilinear filter along one axis, as a matrix."""
    return np.asarray(Image.fromarray(np.eye(old, dtype=np.float32)).resize((old, new), Image.Resampling.BILINEAR))
