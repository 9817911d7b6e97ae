"""A forecaster over several nights."""

import numpy as np
import pandas as pd
import pytest

import nighttrain
from tests.project import Project, text
from tests.series import daily_files, sales, sales_spec, up_to

pytestmark = pytest.mark.xdist_group("forecast-nights")

ROWS = sales(170, "2024-03-21")
SCORE = {"source": "offers.csv", "output": "forecasts/{date}.csv"}


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("nights"))
    project.write("days/earlier.csv", ROWS[ROWS["day"] <= "2024-02-20"])
    for name, rows in daily_files(ROWS[ROWS["day"] > "2024-02-20"]).items():
        project.write(name, rows)
    project.write("offers.csv", ROWS[["shop", "day", "offer"]])
    project.write_spec(**sales_spec({"source": "days/*.csv"}, score=SCORE, evaluate={"slices": ["shop", "step"]}))
    assert project.run("--date", "2024-03-01")["outcome"] == "pushed"
    return project


@pytest.fixture
def project(first_night, tmp_path):
    return first_night.copy_to(tmp_path / "copy")


def test_score_forecasts_from_the_data_date_and_monitor_sets_that_against_what_happened(project):
    forecasts = pd.DataFrame(project.predictions("forecasts/2024-03-01.csv"))

    result = project.run("--date", "2024-03-04")

    assert sorted(set(forecasts["day"])) == [f"2024-03-0{day}" for day in range(2, 9)]
    model = nighttrain.Pipeline(project.spec_path, store=project.location).release(1)
    origins, so_far = pd.date_range(end="2024-03-01", periods=7), ROWS[ROWS["day"] <= "2024-03-04"]
    earlier = pd.concat(model.predict(up_to(so_far, f"{day:%F}")) for day in origins)
    first_day = earlier.merge(ROWS[ROWS["day"] == "2024-03-02"])
    error = np.abs(first_day["prediction"] - first_day["sold"]).mean()
    live = {day["date"]: day for day in result["live"]["days"]}
    assert list(live) == ["2024-03-02", "2024-03-03", "2024-03-04"]
    assert live["2024-03-02"]["metrics"]["mae"] == pytest.approx(error, rel=1e-3)
    assert (result["baseline"]["version"], result["contract"], result["live"]["dropped"]) == (1, 1, False)


def test_a_badly_trained_model_is_rejected_and_the_release_still_forecasts_from_the_newest_day(project):
    result = project.run("--date", "2024-03-04", "--set", "train.learning_rate=0.000001")

    forecasts = project.predictions("forecasts/2024-03-04.csv")
    assert result["outcome"] == "rejected"
    assert (forecasts[0]["day"], forecasts[0]["release"]) == ("2024-03-05", "1")


def test_the_monitor_notices_when_sales_no_longer_follow_the_forecasts(project):
    for name, rows in daily_files(ROWS[ROWS["day"] > "2024-03-01"]).items():
        project.write(name, rows.assign(sold=rows["sold"] * 4))

    result = project.run("--date", "2024-03-04", "--until", "validate")

    assert result["live"]["dropped"]


def test_a_longer_horizon_begins_a_new_contract(project):
    result = project.run("--date", "2024-03-02", "--set", "forecast.horizon=10", "--force")

    assert (result["outcome"], result["contract"]) == ("pushed", 2)
    assert "it forecasts 7 steps, and the horizon is now 10" in text(result)


@pytest.mark.slow
def test_a_dropped_column_stays_an_input_and_a_new_series_needs_no_new_contract(project):
    for name, rows in daily_files(ROWS[ROWS["day"] > "2024-02-20"]).items():
        project.write(name, pd.concat([rows, rows[:1].assign(shop="south")]))

    result = project.run(
        "--date", "2024-03-02", "--set", "data.drop=[visitors, floor]", "--set", "evaluate.tolerance=1"
    )

    assert (result["outcome"], result["contract"]) == ("pushed", 1)
    assert "south" in {row["shop"] for row in project.predictions("forecasts/2024-03-02.csv")}


@pytest.mark.slow
def test_backtest_scores_each_releases_forecast_on_the_days_that_followed(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    said = project("backtest", "--from", "2024-03-01", "--to", "2024-03-08", "--every", "7", "--json")

    assert said.status == 0, said.err
    assert [night["rows"] for night in said.json["nights"]] == [21, 21]
    assert said.json["means"]["retrained"] < 1


@pytest.mark.slow
def test_tuning_a_warm_start_and_experiments_work(project):
    tuned = project.run("--date", "2024-03-02", "--set", "train.tune={trials: 2, dropout: {min: 0, max: 0.3}}")
    warm = project.run("--date", "2024-03-03", "--set", "train.warm_start=true")
    tried = project("try", "--name", "small", "--date", "2024-03-03", "--set", "model.hidden=[16]")
    compared = project("compare", "small", "1")

    assert {tuned["outcome"], warm["outcome"]} <= {"pushed", "rejected"}
    assert "from scratch" not in text(warm)
    assert (tried.status, compared.status) == (0, 0), tried.err + compared.err
    assert "mase" in compared.out
