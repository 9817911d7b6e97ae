import base64
import math
from datetime import date
from xml.etree import ElementTree

import pygal
from hypothesis import example, given
from hypothesis import strategies as st

from nighttrain.reports import charts
from nighttrain.tasks.base.details import Chart

SVG = "{http://www.w3.org/2000/svg}"


@st.composite
def nearly_equal(draw):
    value = draw(st.floats(allow_nan=False))
    return [value + steps * math.ulp(value) for steps in draw(st.lists(st.integers(-3, 3), max_size=6))]


VALUES = st.lists(st.floats(), max_size=6) | nearly_equal()


def drawing(picture):
    return ElementTree.fromstring(base64.b64decode(picture.partition(",")[2]))


def dots(picture):
    circles = [circle for circle in drawing(picture).iter(f"{SVG}circle") if "dot" in circle.get("class")]
    return [(float(circle.get("cx")), float(circle.get("cy"))) for circle in circles]


@given(VALUES, VALUES, st.sampled_from(["lines", "points"]), st.booleans(), st.text(max_size=8))
@example([1e308, -1e308], [5e-324, 0.0], "points", True, "\0")
def test_a_chart_draws_every_finite_point_whatever_the_values(xs, ys, kind, diagonal, name):
    count = min(len(xs), len(ys))
    series = {name: (xs[:count], ys[:count])}
    picture = charts.picture(Chart(title="", kind=kind, x_label=name, y_label=name, series=series, diagonal=diagonal))
    finite = [(x, y) for x, y in zip(xs, ys, strict=False) if math.isfinite(x) and math.isfinite(y)]
    assert len(dots(picture)) == len(finite)
    assert all(0 <= x <= 420 and 0 <= y <= 330 for x, y in dots(picture))


@given(VALUES, st.lists(st.dates(), min_size=6, max_size=6), st.booleans())
@example([0.9999999999999999, 1.0000000000000002], [date(2024, 3, 1), date(2024, 3, 2)], False)
def test_the_history_draws_every_finite_score_whatever_the_values(values, days, lines):
    picture = charts.over_days("auc", {"pushed": list(zip(days, values, strict=False))}, charts.COLOURS, lines)
    assert len(dots(picture)) == sum(map(math.isfinite, values))
    assert all(0 <= x <= 760 and 0 <= y <= 330 for x, y in dots(picture))


def test_the_axes_are_labelled_with_days_and_round_numbers():
    points = [(date(2024, 3, 1), 0.91), (date(2024, 3, 3), 0.934)]
    picture = charts.over_days("auc", {"pushed": points}, charts.COLOURS, lines=True)
    assert {"0.91", "0.935", "2024-03-01", "2024-03-03"} < {text.text for text in drawing(picture).iter(f"{SVG}text")}
    (first_x, first_y), (last_x, last_y) = dots(picture)
    assert (first_x < last_x, first_y > last_y) == (True, True)


def test_a_fault_in_drawing_does_not_cost_the_run(released, monkeypatch):
    def fail(*arguments, **options):
        raise ZeroDivisionError

    monkeypatch.setattr(pygal.XY, "render", fail)
    result = released.run("--date", "2024-03-01")
    assert result["outcome"] == "unchanged"
    for page in (f"runs/{result['run_id']}/report.html", "history.html"):
        assert b"This chart could not be drawn." in released.store.read(page)
