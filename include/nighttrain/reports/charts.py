"""Charts as inline SVG, which the macros of `templates/drawings.html` write and the page's style sheet colours.

Positions are percentages, so a chart fills any width while its text keeps its size. A browser shows each point's
`<title>` on hover, which needs no script.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import wraps
from typing import Literal, ParamSpec

from markupsafe import Markup

from nighttrain.evaluation.sentences import number
from nighttrain.evaluation.verdict import Check
from nighttrain.reports.axes import day_axis, epoch_axis, number_axis
from nighttrain.reports.rendering import call_macro
from nighttrain.tasks.base.details import Chart

log = logging.getLogger(__name__)

P = ParamSpec("P")

_COLOURS = ("blue", "amber", "green", "violet", "red", "grey")
_NOT_DRAWN = Markup('<p class="quiet">This chart could not be drawn.</p>')


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    hover: str
    margin: float = 0
    """This is half the height of the point's interval."""

    @classmethod
    def on(cls, day: date, y: float, what: str, margin: float = 0) -> "Point":
        interval = f" \N{PLUS-MINUS SIGN} {_shown(margin, 2)}" if margin else ""
        return cls(day.toordinal(), y, f"{day}, {what}: {_shown(y)}{interval}", margin)

    @property
    def ends(self) -> tuple[float, float]:
        return self.y - self.margin, self.y + self.margin


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    colour: str
    style: Literal["line", "dashed", "dots", "rings", "cloud", "band"] = "line"

    @property
    def drawn(self) -> list[Point]:
        """Return the points that are finite."""
        return [point for point in self.points if all(map(math.isfinite, (point.x, *point.ends)))]


@dataclass(frozen=True)
class Mark:
    """Something that happened on a day."""

    day: date
    kind: Literal["release", "rollback"]
    hover: str


def _note_on_error(draw: Callable[P, Markup]) -> Callable[P, Markup]:
    """Make a drawing function return a note on any error, because a broken chart must not fail a run."""

    @wraps(draw)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Markup:
        try:
            return draw(*args, **kwargs)
        except Exception as error:
            log.warning("A chart could not be drawn: %s: %s", type(error).__name__, error)
            return _NOT_DRAWN

    return guarded


@_note_on_error
def picture(chart: Chart) -> Markup:
    """Draw a chart of a run's report."""
    by_epoch = chart.x_label == "epoch"
    series = []
    for index, (name, (xs, ys)) in enumerate(chart.series.items()):
        points = [
            Point(x, y, f"{name}: {chart.x_label} {int(x) if by_epoch else _shown(x)}, {chart.y_label} {_shown(y)}")
            for x, y in zip(xs, ys, strict=True)
        ]
        style: Literal["cloud", "line"] = "cloud" if chart.kind == "points" else "line"
        series.append(Series(name, points, _COLOURS[index % len(_COLOURS)], style))
    if chart.band:
        ends = zip(series[0].points, *chart.band, strict=True)
        points = [Point(point.x, (low + high) / 2, "", (high - low) / 2) for point, low, high in ends]
        series.append(Series("interval", points, series[0].colour, "band"))
    xs = [point.x for each in series for point in each.drawn]
    ys = [end for each in series for point in each.drawn for end in point.ends]
    if chart.diagonal:
        xs = ys = xs + ys
    x_axis = epoch_axis(int(max(xs, default=1))) if by_epoch else number_axis(xs)
    series.reverse()  # The first series matters most, so it is drawn last, on top of the others.
    return _draw("plot", chart.title, series, x_axis, number_axis(ys), chart.x_label, chart.y_label, chart.diagonal)


@_note_on_error
def over_days(
    title: str,
    metric: str,
    series: Sequence[Series],
    marks: Sequence[Mark] = (),
    limits: Mapping[str, float] | None = None,
) -> Markup:
    """Draw a metric by day. `limits` are horizontal lines, by their labels."""
    points = [point for each in series for point in each.drawn]
    days = sorted(date.fromordinal(int(point.x)) for point in points)
    limits = {label: value for label, value in (limits or {}).items() if math.isfinite(value)}
    y_axis = number_axis([*(end for point in points for end in point.ends), *limits.values()])
    marks = [mark for mark in marks if days and days[0] <= mark.day <= days[-1]]
    span = " to ".join(dict.fromkeys(map(str, days[:1] + days[-1:])))
    return _draw("plot", title, series, day_axis(days), y_axis, span, metric, False, marks, limits)


@_note_on_error
def trend(metric: str, days: Mapping[date, float]) -> Markup:
    """Draw a small line without axes."""
    series = Series(metric, [Point.on(day, value, metric) for day, value in days.items()], "blue")
    return _draw("trend", series, day_axis(days), number_axis([point.y for point in series.drawn]))


@_note_on_error
def gain(check: Check, shared_span: tuple[float, float] | None = None) -> Markup:
    """Draw a check's gain, its 95% interval and its limit. With a span that other checks share, it is drawn small."""
    low, high = shared_span or span_of([check])
    room = (high - low) / 10  # The failing side of the limit must show, however good the gain is.
    return _draw("gain", check, number_axis([low - room, high + room / 10]), shared_span is not None)


def span_of(checks: Sequence[Check]) -> tuple[float, float]:
    """Return the range that holds zero, and each check's interval and limit."""
    values = [0.0]
    for check in checks:
        if (compared := check.comparison) and compared.gain is not None:
            values += [compared.gain - compared.margin, compared.gain + compared.margin, check.least_gain or 0]
    return min(values), max(values)


def _draw(macro: str, *arguments: object) -> Markup:
    return call_macro("drawings.html", macro, *arguments)


def _shown(value: float, digits: int = 4) -> str:
    return number(value, digits) if 1e-9 < abs(value) < 1e12 else f"{value:.{digits}g}"
