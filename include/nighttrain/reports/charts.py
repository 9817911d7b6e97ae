"""Charts as SVG pictures. A page shows them with <img>, where no text in them can act as markup."""

import base64
import logging
import math
from collections.abc import Callable, Container, Mapping, Sequence
from datetime import date
from functools import wraps
from typing import Any, ParamSpec

import pygal
from pygal.style import Style

from nighttrain.reports.axes import Axis, day_axis, number_axis
from nighttrain.tasks.base.details import Chart

log = logging.getLogger(__name__)

P = ParamSpec("P")

COLOURS = ("#2563eb", "#d97706", "#059669", "#dc2626", "#7c3aed")
_GREY = "#9ca3af"


def _none_on_error(draw: Callable[P, str]) -> Callable[P, str | None]:
    """Make a drawing function return None on any error, because a broken chart must not fail a run."""

    @wraps(draw)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> str | None:
        try:
            return draw(*args, **kwargs)
        except Exception as error:
            log.warning("A chart could not be drawn: %s: %s", type(error).__name__, error)
            return None

    return guarded


@_none_on_error
def picture(chart: Chart) -> str:
    """Draw the chart, and return it as a data URI. Points that are not finite are left out."""
    series = {
        name: [(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(x) and math.isfinite(y)]
        for name, (xs, ys) in chart.series.items()
    }
    xs = [x for points in series.values() for x, _ in points]
    ys = [y for points in series.values() for _, y in points]
    if chart.diagonal:
        xs = ys = xs + ys
    x_axis, y_axis = number_axis(xs), number_axis(ys)
    options = _options((*COLOURS[: len(series)], _GREY), chart.x_label, chart.y_label)
    plot = _plot(x_axis, y_axis, options | {"show_legend": len(series) > 1})
    lines = chart.kind != "points"
    for name, points in series.items():
        positions = [(x_axis.position(x), y_axis.position(y)) for x, y in points]
        plot.add(_printable(name), positions, stroke=lines, show_dots=not lines or len(points) < 15, dots_size=2)
    if chart.diagonal:
        plot.add(None, [(0, 0), (1, 1)], show_dots=False, stroke_style={"dasharray": "4"})
    return _as_uri(plot)


@_none_on_error
def over_days(
    metric: str, series: Mapping[str, Sequence[tuple[date, float]]], colours: Sequence[str], lines: bool
) -> str:
    """Draw a metric by day, and return the chart as a data URI. Values that are not finite are left out."""
    finite = {name: [(day, y) for day, y in points if math.isfinite(y)] for name, points in series.items()}
    x_axis = day_axis([day for points in finite.values() for day, _ in points])
    y_axis = number_axis([y for points in finite.values() for _, y in points])
    plot = _plot(x_axis, y_axis, _options(colours, "", metric) | {"width": 760, "x_label_rotation": 30})
    for name, points in finite.items():
        positions = [(x_axis.position(day.toordinal()), y_axis.position(y)) for day, y in sorted(points)]
        plot.add(_printable(name), positions, stroke=lines, dots_size=2 if lines else 4)
    return _as_uri(plot)


@_none_on_error
def live_score(
    metric: str,
    intervals: Sequence[tuple[date, float, float]],
    dropped: Container[date],
    lines: Mapping[str, Sequence[tuple[date, float]]],
    marks: Mapping[str, Sequence[date]],
) -> str:
    """Draw each day's value and margin, with dashed `lines` to compare with, and `marks` along the bottom."""
    days = [day for day, _, _ in intervals]
    ends = [value + side * margin for _, value, margin in intervals for side in (-1, 1)]
    x_axis, y_axis = day_axis(days), number_axis([*ends, *(y for points in lines.values() for _, y in points)])

    def at(day: date, value: float) -> tuple[float, float]:
        return x_axis.position(day.toordinal()), y_axis.position(value)

    bars = [point for day, y, margin in intervals for point in (at(day, y - margin), at(day, y + margin), (None, None))]
    series: list[tuple[str, str, list, dict[str, Any]]] = [
        ("95% interval", "#93c5fd", bars, {"show_dots": False, "allow_interruptions": True}),
        ("live", COLOURS[0], [at(day, value) for day, value, _ in intervals], {"dots_size": 3}),
    ]
    for (name, points), colour in zip(lines.items(), (_GREY, COLOURS[4]), strict=False):
        dashed = {"dots_size": 1.5, "stroke_style": {"dasharray": "5"}}
        series.append((name, colour, [at(*point) for point in sorted(points)], dashed))
    low = [at(day, value) for day, value, _ in intervals if day in dropped]
    series.append(("dropped", COLOURS[3], low, {"stroke": False, "dots_size": 5}))
    for row, ((name, marked), colour) in enumerate(zip(marks.items(), (COLOURS[2], COLOURS[1]), strict=True)):
        dots = [(x_axis.position(day.toordinal()), row / 25) for day in marked if days and days[0] <= day <= days[-1]]
        series.append((name, colour, dots, {"stroke": False, "dots_size": 3.5}))

    series = [each for each in series if each[2]]
    options = _options([colour for _, colour, _, _ in series], "", metric)
    plot = _plot(x_axis, y_axis, options | {"width": 760, "x_label_rotation": 30, "legend_at_bottom_columns": 4})
    for name, _, positions, style in series:
        plot.add(name, positions, **style)
    return _as_uri(plot)


def _plot(x_axis: Axis, y_axis: Axis, options: dict[str, Any]) -> Any:
    return pygal.XY(xrange=(0, 1), range=(0, 1), x_labels=x_axis.labels(), y_labels=y_axis.labels(), **options)


def _printable(text: str) -> str:
    """Remove the characters that SVG does not allow."""
    return "".join(filter(str.isprintable, text))


def _options(colours: Sequence[str], x_label: str, y_label: str) -> dict[str, Any]:
    style = Style(
        colors=tuple(colours),
        background="white",
        plot_background="white",
        font_family="system-ui, sans-serif",
        label_font_size=12,
        major_label_font_size=12,
        title_font_size=13,
        legend_font_size=13,
        stroke_width=2,
        guide_stroke_color="#e5e7eb",
        major_guide_stroke_color="#d1d5db",
    )
    sizes = {"width": 420, "height": 330, "margin": 12, "truncate_legend": -1, "truncate_label": -1}
    titles = {"x_title": _printable(x_label), "y_title": _printable(y_label)}
    return {"style": style, "js": [], "legend_at_bottom": True, **titles, **sizes}


def _as_uri(plot: Any) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plot.render()).decode()
