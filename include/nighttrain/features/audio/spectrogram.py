"""The filters that turn samples into a mel spectrogram, and a picture of one."""

import numpy as np
from PIL import Image, ImageOps

BANDS = 40
RANGE_DB = 45
"""All that is quieter than a clip's loudest moment by more than this counts as silence."""

_FRAME_SECONDS, _HOP_SECONDS = 0.032, 0.01
_LOWEST_HERTZ = 60
_PICTURE_SIZE = (320, 120)


def hop(rate: int) -> int:
    return round(_HOP_SECONDS * rate)


def fourier_basis(rate: int) -> np.ndarray:
    """Return windowed cosines and then sines, as (samples, 2 * frequencies). A full-scale tone gives about 1."""
    size = round(_FRAME_SECONDS * rate)
    angles = 2 * np.pi * np.outer(np.arange(size), _frequencies(rate) / rate)
    window = np.hanning(size + 1)[:-1, None]
    return np.concatenate([np.cos(angles), np.sin(angles)], axis=1) * window * 2 / window.sum()


def mel_filters(rate: int) -> np.ndarray:
    """Return each band's weights for the magnitudes that `fourier_basis` gives, as (2 * frequencies, bands).

    The sum of the cosine's and the sine's absolute values stands in for the magnitude. Unlike their squares, it stays
    within the range of 16-bit integers.
    """
    frequencies = _frequencies(rate)
    edges = np.geomspace(700 + _LOWEST_HERTZ, 700 + 0.95 * rate / 2, BANDS + 2) - 700
    widths = np.maximum((edges[2:] - edges[:-2]) / 2, 1 / _FRAME_SECONDS)
    triangles = np.maximum(0, 1 - np.abs(frequencies[:, None] - edges[1:-1]) / widths)
    return np.tile(triangles / np.sqrt(triangles.sum(axis=0)) / 4, (2, 1))


def picture(samples: np.ndarray, rate: int) -> Image.Image:
    """Draw what the model hears: time runs to the right, pitch upwards, and loud parts are bright."""
    basis = fourier_basis(rate)
    frames = np.lib.stride_tricks.sliding_window_view(samples, len(basis))[:: hop(rate)]
    decibels = 20 * np.log10(np.abs(frames @ basis) @ mel_filters(rate) + 1e-6)
    levels = (1 + (decibels - max(decibels.max(), -70)) / RANGE_DB).clip(0, 1)
    grey = Image.fromarray((255 * levels.T[::-1]).astype(np.uint8)).resize(_PICTURE_SIZE, Image.Resampling.BILINEAR)
    return ImageOps.colorize(grey, black="#10102c", mid="#b5367a", white="#fcf4a3")


def _frequencies(rate: int) -> np.ndarray:
    """The two lowest are left out, so that a constant offset of the samples has no effect."""
    size = round(_FRAME_SECONDS * rate)
    return np.arange(2, size // 2) * rate / size
