import math
from datetime import date, timedelta
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nighttrain.evaluation.comparison import Comparison
from nighttrain.evaluation.verdict import Check, Verdict
from nighttrain.reports import charts
from nighttrain.reports.axes import Axis
from nighttrain.reports.charts import Mark, Point, Series
from nighttrain.reports.lead import deciding_check
from nighttrain.tasks.base.details import Chart

MARCH = date(2024, 3, 1)


@st.composite
def nearly_equal(draw):
    value = draw(st.floats(allow_nan=False))
    return [value + steps * math.ulp(value) for steps in draw(st.lists(st.integers(-3, 3), max_size=6))]


VALUES = st.lists(st.floats(), max_size=6) | nearly_equal()


def found(picture, path):
    assert "could not be drawn" not in picture
    return ElementTree.fromstring(picture.replace("\0", "")).findall(f".//{path}")


def percent(element, attribute):
    return float(element.get(attribute).removesuffix("%"))


def dots(picture):
    return [(percent(circle, "cx"), percent(circle, "cy")) for circle in found(picture, "circle")]


def texts(picture, path="text"):
    return [element.text for element in found(picture, path)]


def by_day(days, values, **options):
    points = [Point.on(day, value, "pushed") for day, value in zip(days, values, strict=False)]
    return charts.over_days("The score", "auc", [Series("pushed", points, "green")], **options)


def check(kind="baseline", status="passed", gain=0.01, least_gain=-0.02):
    comparison = Comparison(metric="auc", against="the baseline", rows=100, gain=gain, standard_error=0.01)
    return Check(kind=kind, status=status, sentence="", comparison=comparison, least_gain=least_gain)


@given(VALUES, VALUES, st.sampled_from(["lines", "points"]), st.booleans(), st.text("<>&\"'a/", max_size=8))
@example([1e308, -1e308], [5e-324, 0.0], "points", True, "\0")
def test_a_chart_draws_every_finite_point_whatever_the_values(xs, ys, kind, diagonal, name):
    count = min(len(xs), len(ys))
    series = {name: (xs[:count], ys[:count])}
    picture = charts.picture(Chart(title=name, kind=kind, x_label=name, y_label=name, series=series, diagonal=diagonal))
    finite = [(x, y) for x, y in zip(xs, ys, strict=False) if math.isfinite(x) and math.isfinite(y)]
    assert len(dots(picture)) == len(finite)
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in dots(picture))


@given(VALUES, st.lists(st.dates(), min_size=6, max_size=6))
@example([0.9999999999999999, 1.0000000000000002], [MARCH, MARCH + timedelta(1)])
def test_the_history_and_the_trend_draw_every_finite_score_whatever_the_values(values, days):
    scores = dict(zip(days, values, strict=False))
    for picture in (by_day(scores, scores.values()), charts.trend("auc", scores)):
        assert len(dots(picture)) == sum(map(math.isfinite, scores.values()))
        assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in dots(picture))


def test_a_chart_by_day_has_round_ticks_its_limit_its_marks_and_each_value_on_hover():
    last = MARCH + timedelta(2)
    marks = [Mark(last, "rollback", "Withdrawn by <ann>"), Mark(MARCH - timedelta(9), "release", "Before the chart")]
    picture = by_day([MARCH, last], [0.91, 0.934], marks=marks, limits={"at least 0.9": 0.9})
    assert {"0.90", "0.94", "Mar 1", "Mar 3", "at least 0.9"} < set(texts(picture))
    assert texts(picture, "title") == ["Withdrawn by <ann>", "2024-03-01, pushed: 0.9100", "2024-03-03, pushed: 0.9340"]
    (first_x, first_y), (last_x, last_y) = dots(picture)
    assert first_x < last_x == percent(found(picture, "line[@class='rollback']")[0], "x1")
    assert last_y < first_y < percent(found(picture, "g[@class='limit']/line")[0], "y1")


@pytest.mark.parametrize(
    ("epochs", "labels"), [(1, "1"), (3, "1 2 3"), (8, "1 3 5 7"), (30, "1 5 10 15 20 25 30"), (99, "1 20 40 60 80")]
)
def test_epochs_are_whole_numbers(epochs, labels):
    series = {"training": (list(range(1, epochs + 1)), [0.5] * epochs)}
    picture = charts.picture(Chart(title="Loss", kind="lines", x_label="epoch", y_label="loss", series=series))
    assert texts(picture, "text[@y='100%']") == labels.split()


@pytest.mark.parametrize(("gain", "fails"), [(0.3, False), (-0.019, False), (-0.021, True)])
def test_a_gain_lies_in_the_red_part_only_if_it_is_below_its_limit(gain, fails):
    picture = charts.gain(check(gain=gain))
    ((dot, _),), interval = dots(picture), found(picture, "line[@class='interval']")[0]
    red_part = percent(found(picture, "g[@class='limit']/rect")[0], "width")
    assert (red_part > 5, dot < red_part) == (True, fails)
    assert 0 < percent(interval, "x1") < dot < percent(interval, "x2") < 100


def test_a_verdict_that_was_stored_without_its_limit_is_drawn_without_it():
    picture = charts.gain(check(least_gain=None))
    assert (len(dots(picture)), "limit" in picture) == (1, False)


def test_the_check_that_is_drawn_is_the_worst_that_failed_or_else_that_against_the_baseline():
    def decider(*checks):
        return deciding_check(
            Verdict(metric="auc", checks=checks, metrics={}, baseline_metrics={}, beats_anchor=False, notes=[])
        )

    baseline, worst = check(), check("slice", "failed", gain=-0.3)
    assert decider(check("trivial"), check("slice", gain=-0.01), baseline) == baseline
    assert decider(baseline, check("slice", "failed", gain=-0.1), worst) == worst
    assert decider(Check(kind="limit", status="failed", sentence=""), check(gain=None)) is None


def test_a_fault_in_drawing_does_not_cost_the_run(released, monkeypatch):
    def fail(*arguments, **options):
        raise ZeroDivisionError

    monkeypatch.setattr(Axis, "percent", fail)
    result = released.run("--date", "2024-03-01")
    assert result["outcome"] == "unchanged"
    for page in (f"runs/{result['run_id']}/report.html", "history.html"):
        assert b"This chart could not be drawn." in released.store.read(page)
