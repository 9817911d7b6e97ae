"""What a task can put into the report."""

import base64
import io
from typing import Literal, Self

import numpy as np
from PIL import Image

from nighttrain.store import Record

_POINTS = 200


class Chart(Record):
    title: str
    kind: Literal["lines", "points", "grid"]
    x_label: str
    y_label: str
    series: dict[str, tuple[list[float], list[float]]] = {}
    band: tuple[list[float], list[float]] | None = None
    """The lower and the upper end of an interval around each point of the first series."""
    diagonal: bool = False
    names: list[str] = []
    counts: list[list[int]] = []


class ReportTable(Record):
    title: str
    header: list[str]
    rows: list[list[str | int | float | None]]


class Picture(Record):
    title: str
    png: str
    """The picture as a PNG file, in base64."""

    @classmethod
    def of(cls, title: str, image: Image.Image) -> Self:
        buffer = io.BytesIO()
        image.save(buffer, "PNG")
        return cls(title=title, png=base64.b64encode(buffer.getvalue()).decode())


Detail = Chart | ReportTable | Picture


def thinned_curve(x: np.ndarray, y: np.ndarray) -> tuple[list[float], list[float]]:
    """Keep a few points, spaced evenly along the curve."""
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))])
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _POINTS)).clip(max=len(x) - 1))
    return x[kept].round(4).tolist(), y[kept].round(4).tolist()
