"""How time series are read: their frequency, and the fate of gaps, repeats, clock changes and odd series."""

import numpy as np
import pandas as pd
import pytest
import yaml

from nighttrain.ingest.series.stored import panel_of
from nighttrain.validation.series import other_frequency
from tests.project import command, customers, text
from tests.series import daily_files, sales, sales_spec, write_sales

UNTIL_VALIDATE = ("--date", "2024-03-01", "--until", "validate")


def one_series(project, times, **sections):
    project.write("data.csv", pd.DataFrame({"day": times, "sold": np.arange(len(times)) % 7 + 1}))
    project.write_spec(**sales_spec({"series": []}, {"known": [], "horizon": 3}, **sections))


@pytest.mark.parametrize(
    ("frequency", "name", "seasons"),
    [
        ("15min", "15 minutes", (96, 672)),
        ("h", "hour", (24, 168)),
        ("D", "day", (7,)),
        ("B", "day", (7,)),
        ("W-MON", "week", (52,)),
        ("MS", "month", (12,)),
        ("ME", "month", (12,)),
        ("QS", "quarter", (4,)),
    ],
)
def test_the_frequency_and_its_seasons_are_inferred(project, frequency, name, seasons):
    one_series(project, pd.date_range(end="2024-03-01", periods=800 if "min" in frequency else 200, freq=frequency))

    found = project.ingest().summary.columns.timeline.frequency

    assert (str(found), found.seasons) == (name, seasons)


def test_a_gap_is_missing_unless_the_spec_says_that_it_is_zero(project):
    rows = sales()
    write_sales(project, rows[(rows["shop"] != "east") | (rows["day"] != "2024-01-10")])
    warned = project.run(*UNTIL_VALIDATE)
    project.write_spec(**sales_spec(forecast={"gaps": "zero"}))

    panel = panel_of(project.ingest(), "UTC")

    assert '1 step of 450 has no value, such as "east" at 2024-01-10' in text(warned)
    assert panel.values["sold"][panel.cells(0, np.datetime64("2024-01-10").astype(int))] == 0


def test_a_few_repeated_times_are_averaged_and_many_stop_the_run(project):
    rows = sales()
    write_sales(project, pd.concat([rows, rows[:1].assign(sold=rows["sold"][0] + 10)]))
    few, panel = project.run(*UNTIL_VALIDATE), panel_of(project.ingest(), "UTC")
    project.write_spec(**sales_spec({"series": []}))

    many = project.run(*UNTIL_VALIDATE, status=3)

    assert "Each takes the mean of its rows" in text(few)
    assert panel.values["sold"][0] == rows["sold"][0] + 5
    assert "Name all the columns that tell the series apart in data.series" in text(many)


def test_a_day_has_24_steps_even_when_the_clock_changes(project):
    times = pd.date_range("2023-03-01", "2023-11-10", freq="h", tz="UTC")
    one_series(project, times, timezone="Europe/Berlin")

    panel = panel_of(project.ingest(), "Europe/Berlin")

    steps = panel.places(np.flatnonzero(panel.rows[:-1] != 1))[1]
    assert panel.times(steps).astype("datetime64[s]").astype(str).tolist() == [
        "2023-03-26T02:00:00",
        "2023-10-29T02:00:00",
    ]


def test_the_hour_that_a_clock_change_skips_is_not_reported_as_a_gap(project):
    times = pd.date_range("2023-03-01", "2023-04-10 21:00", freq="h", tz="UTC")
    one_series(project, times.drop(pd.Timestamp("2023-03-10 11:00", tz="UTC")), timezone="Europe/Berlin")

    warnings = text(project.run("--date", "2023-04-10", "--until", "validate"))

    assert '1 step of 983 has no value, such as "sold" at 2023-03-10T12:00:00' in warnings


def test_the_hour_that_a_clock_change_skips_does_not_become_a_zero(project):
    one_series(project, pd.date_range("2023-03-01", "2023-04-10 21:00", freq="h", tz="UTC"))
    forecast = {"known": [], "horizon": 3, "gaps": "zero"}
    project.write_spec(**sales_spec({"series": []}, forecast, timezone="Europe/Berlin"))

    values = panel_of(project.ingest(), "Europe/Berlin").values["sold"][:-1]

    assert (np.isnan(values).sum(), (values == 0).sum()) == (1, 0)


@pytest.mark.parametrize(("days", "found"), [(range(0, 140, 7), "week"), ([0, 3, 6, 9, 10, 15, 19, 22, 99], "None")])
def test_rows_of_another_frequency_are_told_from_sparse_sales_when_gaps_are_zero(project, days, found):
    one_series(project, pd.Timestamp("2023-10-01") + pd.to_timedelta(list(days), "D"))
    forecast = {"known": [], "horizon": 3, "gaps": "zero", "frequency": "day"}
    project.write_spec(**sales_spec({"series": []}, forecast))

    assert str(other_frequency(panel_of(project.ingest(), "UTC"))) == found


def test_new_and_ended_series_are_named(project):
    rows = sales()
    new, ended = rows[-3:].assign(shop="south"), rows[:30].assign(shop="closed")
    write_sales(project, pd.concat([rows, new, ended]))

    warnings = text(project.run(*UNTIL_VALIDATE))

    assert '("closed") has no value in the last 7 steps' in warnings
    assert '("south") has less than two seasons of history' in warnings


def test_monthly_data_is_not_late_in_the_middle_of_a_month(project):
    one_series(project, pd.date_range(end="2024-02-01", periods=60, freq="MS"), validate={"on_late": "stop"})

    on_time = project.run("--date", "2024-03-01", "--until", "validate")
    late = project.run("--date", "2024-05-01", "--until", "validate", status=3)

    assert (on_time["warnings"], late["outcome"]) == ([], "stopped")


def test_a_new_day_reuses_the_partitions_of_the_days_before(project):
    for name, rows in daily_files(sales(40)).items():
        project.write(name, rows)
    project.write_spec(**sales_spec({"source": "days/{date}.csv"}))
    before = project.ingest("2024-02-28").summary.made_from

    after = project.ingest("2024-02-29").summary.made_from

    assert sum("partition" in key for key in set(after) - set(before)) == 2  # The other has left the test days.


@pytest.mark.parametrize(
    ("data", "forecast", "advice"),
    [
        ({"date_column": None}, {}, "Name that column as date_column"),
        ({"split": {"by": "hash"}}, {}, "always tested on the newest days"),
        ({}, {"known": ["sold"]}, '"sold" is already in data.label'),
        ({}, {"known": ["ofer"]}, '"offer"'),
        ({"series": "shops"}, {}, '"shop"'),
        ({}, {"frequency": "often"}, "expected a time such as"),
        ({}, {"horizon": 400}, "forecast.horizon"),
    ],
)
def test_a_spec_that_cannot_work_says_what_to_do(project, data, forecast, advice):
    write_sales(project, data=data, forecast=forecast)

    said = project("run", *UNTIL_VALIDATE)

    assert said.status in (2, 3)
    assert advice in said.err + said.out


def test_init_proposes_a_forecast_for_series_and_not_for_a_table_with_dates(project):
    def proposed(name, rows, label):
        path = project.folder / f"{name}.yaml"
        assert command("init", project.write(f"{name}.csv", rows), "--label", label, "--output", path).status == 0
        assert command("check", path, "--store", project.location).status == 0
        return yaml.safe_load(path.read_text())

    series = proposed("sales", sales(), "sold")
    table = proposed("table", customers(450).assign(day=sales()["day"]), "spend")

    assert (series["task"], series["data"]["series"], series["forecast"]) == ("forecasting", ["shop"], {"horizon": 14})
    assert table["task"] == "regression"
