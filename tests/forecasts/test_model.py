"""A trained forecaster: what it ships, and what its forecasts may depend on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nighttrain
from nighttrain.ingest.series.panel import Panel
from nighttrain.ingest.series.stored import stored_rows
from nighttrain.releases.scoring import release_runner
from tests.project import Project, summary_of, text
from tests.series import SHOPS, WEEK, daily_files, sales, sales_spec, up_to, write_sales

pytestmark = pytest.mark.xdist_group("forecaster")

DATE = ("--date", "2024-03-01")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sales"))
    export = {"quantization": ["float32", "float16", "int8"], "platforms": ["android", "web"]}
    write_sales(project, export=export, evaluate={"slices": ["shop", "step"]})
    return project, project.run(*DATE)


@pytest.fixture(scope="module")
def model(released):
    return nighttrain.Pipeline(released[0].spec_path, store=released[0].location).release()


def test_the_shipped_file_beats_seasonal_naive_and_its_intervals_hold(released):
    _, result = released

    assert result["outcome"] == "pushed"
    assert result["metrics"]["tflite"]["mase"] < 0.8 * result["metrics"]["baseline"]["mase"]
    assert 0.7 < result["metrics"]["tflite"]["coverage"] < 0.95
    assert "repeats the last season" in text(result)
    assert not summary_of(result, "export")["flex_ops"]
    assert [variant["problems"] for variant in summary_of(result, "export")["variants"]] == [[]] * 3


def test_the_report_draws_series_and_the_error_by_step(released):
    report = Path(released[1]["report"]).read_text()

    assert all(title in report for title in ("Error by step", "Coverage by step", "Large: north, mase"))


def test_predict_writes_a_row_for_each_series_and_step(released, tmp_path):
    project = released[0].copy_to(tmp_path / "copy")
    project.write("history.csv", up_to(sales(), "2024-02-20"))

    rows = pd.DataFrame(project.predict("history.csv"))

    assert list(rows.columns) == ["shop", "day", "prediction", "p10", "p90", "error"]
    assert list(rows["shop"]) == [shop for shop in SHOPS for _ in range(7)]
    assert list(rows["day"][:7]) == [f"2024-02-{day}" for day in range(21, 28)]
    assert (np.diff(rows[["p10", "prediction", "p90"]].astype(float), axis=1) >= 0).all()


def test_a_known_column_moves_the_forecast_of_its_own_step(model):
    history = up_to(sales(), "2024-02-20").reset_index(drop=True)
    history.loc[history["day"] > "2024-02-20", "offer"] = "none"
    with_offer = history.assign(offer=history["offer"].mask(history["day"] == "2024-02-23", "half price"))

    ratios = (model.predict(with_offer)["prediction"] / model.predict(history)["prediction"]).to_numpy().reshape(3, 7)

    assert (ratios[:, 2] > 1.15).all()
    np.testing.assert_allclose(np.delete(ratios, 2, axis=1), 1, atol=0.1)


def test_a_new_series_is_forecast_at_its_own_size_and_never_below_zero(model):
    days = pd.date_range(end="2024-03-10", periods=35)
    known = np.where(days <= "2024-03-03", 1.0, np.nan)
    sizes = {"huge": 5000 * WEEK[days.day_of_week], "closed": np.zeros(35), "rare": np.arange(35) % 9 == 0}
    rows = [pd.DataFrame({"shop": shop, "day": days, "sold": sold * known}) for shop, sold in sizes.items()]

    forecasts = model.predict(pd.concat(rows).assign(offer="none", visitors=np.nan, floor=np.nan)).set_index("shop")

    np.testing.assert_allclose(forecasts.loc["huge", "prediction"], 5000 * WEEK, rtol=0.5)
    assert forecasts["p10"].min() == 0


def sold_since(day, factor, until="2024-12-31"):
    rows = sales()
    return rows.assign(sold=rows["sold"].mask(rows["day"].between(day, until), rows["sold"] * factor).round())


@pytest.mark.parametrize(("factor", "since"), [(3, "2024-02-07"), (10, "2024-02-07"), (0.3, "2024-01-31")])
def test_the_forecast_follows_a_new_rise_within_two_weeks_and_a_fall_within_three(model, factor, since):
    usual = model.predict(up_to(sales(), "2024-02-20"))["prediction"].sum()

    after_the_shift = model.predict(up_to(sold_since(since, factor), "2024-02-20"))["prediction"].sum()

    assert after_the_shift - usual == pytest.approx((factor - 1) * usual, rel=0.25)


@pytest.mark.parametrize(("first", "last"), [("2024-02-15", "2024-02-15"), ("2024-02-18", "2024-02-20")])
def test_the_forecast_does_not_follow_a_spike_of_a_few_days(model, first, last):
    usual = model.predict(up_to(sales(), "2024-02-20"))["prediction"].sum()

    after_a_spike = model.predict(up_to(sold_since(first, 5, until=last), "2024-02-20"))

    assert after_a_spike["prediction"].sum() == pytest.approx(usual, rel=0.25)


def test_a_history_of_another_frequency_is_named(model, caplog):
    history = up_to(sales(), "2024-02-20")
    is_tuesday_or_coming = (pd.to_datetime(history["day"]).dt.day_of_week == 1) | history["sold"].isna()

    model.predict(history.drop(index=history.index[3]))
    assert "was trained on" not in caplog.text
    model.predict(history[is_tuesday_or_coming])

    assert "mostly has one value every week, and the model was trained on one every day" in caplog.text


def test_a_history_without_the_coming_known_values_is_refused(model):
    with pytest.raises(nighttrain.DataError, match='needs the coming values of "offer"'):
        model.predict(sales())


@pytest.fixture(scope="module")
def at_origins(released):
    """Forecasts as the gate makes them: cut from rows that go on after the origin."""
    project, _ = released
    signature, run = project.history.current.manifest.model.signature, release_runner(project.history.current, "tflite")
    table, splits = stored_rows(project.ingest())

    def forecast(rows, origin):
        panel = Panel.of(pa.Table.from_pandas(rows), splits, signature.task.timeline, "UTC", "sold")
        series = np.arange(len(panel))
        return run(signature.feed(panel.windows(signature.inputs, series, np.full(len(panel), origin // 86_400))))

    return table.to_pandas().astype({"shop": object, "offer": object}), forecast


@settings(max_examples=25)
@given(st.integers(1, 140), st.sampled_from(["sold", "visitors", "floor"]), st.floats(-1e9, 1e9) | st.just(np.nan))
def test_no_value_after_an_origin_changes_a_forecast_made_at_it(at_origins, days_back, column, value):
    rows, forecast = at_origins
    origin = rows["day"].max() - days_back * 86_400
    changed = rows.assign(**{column: rows[column].mask(rows["day"] > origin, value)})
    changed.loc[rows["day"] > origin + 7 * 86_400, "offer"] = "never seen"

    np.testing.assert_equal(forecast(changed, origin), forecast(rows, origin))


def test_the_value_at_the_origin_does_change_it(at_origins):
    rows, forecast = at_origins
    origin = rows["day"].max() - 10 * 86_400
    changed = rows.assign(sold=rows["sold"].mask(rows["day"] == origin, 999))

    assert (forecast(changed, origin)["prediction"] != forecast(rows, origin)["prediction"]).any(axis=1).all()


@pytest.mark.slow
def test_one_file_and_daily_files_give_the_same_model(released, model, project):
    for name, rows in daily_files(sales().sample(frac=1, random_state=0)).items():
        project.write(name, rows)
    project.write_spec(**sales_spec({"source": "days/{date}.csv"}))
    history = up_to(sales(), "2024-02-20")

    result = project.run(*DATE)

    theirs = nighttrain.Pipeline(project.spec_path, store=project.location).release()
    assert result["rows"] == released[1]["rows"]
    pd.testing.assert_frame_equal(
        *(each.predict(history, runtime="savedmodel") for each in (theirs, model)), check_exact=True
    )
