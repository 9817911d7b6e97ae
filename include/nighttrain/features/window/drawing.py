"""A small picture of one window's readings."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

_WIDTH, _MARGIN, _LANE = 360, 112, 30
_MOST_CHANNELS = 9


def draw_channels(readings: np.ndarray, names: Sequence[str]) -> Image.Image:
    """Give each channel a lane of its own, with its name and its range."""
    shown = list(zip(names, readings.T, strict=True))[:_MOST_CHANNELS]
    picture = Image.new("RGB", (_WIDTH, _LANE * len(shown)), "white")
    pen = ImageDraw.Draw(picture)
    across = np.linspace(_MARGIN, _WIDTH - 4, len(readings))
    for lane, (name, values) in enumerate(shown):
        top, low, high = lane * _LANE, values.min(), values.max()
        heights = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
        pen.text((4, top + 3), name[:18], "#1c2330")
        pen.text((4, top + 15), f"{low:.3g} to {high:.3g}", "#667085")
        pen.line(np.column_stack([across, top + 3 + (1 - heights) * (_LANE - 6)]).ravel().tolist(), "#2563c9")
    return picture
