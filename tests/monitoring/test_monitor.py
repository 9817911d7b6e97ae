"""The live score, over real nights."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nighttrain.monitoring.days import live_scores, read_scores
from nighttrain.spec import load_spec
from nighttrain.stages.registry import stages_of
from tests.monitoring.conftest import DAILY, NEVER, drifted
from tests.project import customers, public_data, text


def monitored(project, day, *arguments):
    return project.run("--date", day, "--until", "monitor", *arguments)


def test_each_new_day_is_scored_as_predict_would_score_it_overall_and_by_slice(daily):
    live = monitored(daily, "2024-03-05")["live"]
    assert (live["version"], live["dropped"]) == (1, False)
    assert [(day["date"], day["rows"]) for day in live["days"]] == [("2024-03-04", 500), ("2024-03-05", 500)]
    rows = pd.read_csv(daily.folder / "days/2024-03-05.csv")
    is_right = rows.left == [row["prediction"] for row in daily.predict("days/2024-03-05.csv", "--runtime", "tflite")]
    assert live["days"][1]["metrics"]["accuracy"] == pytest.approx(is_right.mean())
    by_slice = sorted(each["accuracy"] for each in live["days"][1]["slices"].values())
    assert by_slice == pytest.approx(sorted(is_right.groupby(rows.plan).mean()))


def test_a_day_is_scored_once_and_again_when_its_labels_are_corrected(daily):
    rows = customers(500, 5)
    daily.write("days/2024-03-05.csv", rows.assign(left="yes"))
    assert monitored(daily, "2024-03-05")["live"]["dropped"]
    assert monitored(daily, "2024-03-05")["stages"]["monitor"]["cached"]
    daily.write("days/2024-03-05.csv", rows)
    assert not monitored(daily, "2024-03-05")["live"]["dropped"]


def test_no_day_is_monitored_before_its_labels_are_known_and_a_backfill_sees_no_later_drop(daily):
    daily.write("days/2024-03-05.csv", drifted(5))
    assert monitored(daily, "2024-03-05")["live"]["dropped"]
    for result in (monitored(daily, "2024-03-04"), monitored(daily, "2024-03-06", "--set", "data.label_delay_days=2")):
        assert ([day["date"] for day in result["live"]["days"]], result["live"]["dropped"]) == (["2024-03-04"], False)


def test_a_drop_is_seen_on_a_night_that_drift_stops_and_can_stop_the_run_itself(daily):
    daily.write("days/2024-03-05.csv", drifted(5))
    result = daily.run("--date", "2024-03-05", "--set", "validate.on_drift=stop", status=3)
    assert (result["outcome"], result["live"]["dropped"]) == ("stopped", True)
    assert "The live score has dropped. Release 1 scored accuracy" in text(result, "warnings")
    assert "The worst slice is plan" in text(result, "warnings")
    stop = ("--date", "2024-03-05", "--set", "monitor.on_drop=stop", "--until", "validate")
    assert "monitor.on_drop is stop" in text(daily.run(*stop, status=3), "reasons")
    assert daily.run(*stop, "--force")["outcome"] == "partial"


def test_the_history_shows_what_retraining_has_gained_over_the_first_release(daily):
    assert daily.run("--date", "2024-03-04")["outcome"] == "pushed"
    live = monitored(daily, "2024-03-05")["live"]
    assert (live["version"], [day["date"] for day in live["days"]]) == (2, ["2024-03-05"])
    rows = pd.read_csv(daily.folder / "days/2024-03-05.csv")
    first = daily.predict("days/2024-03-05.csv", "--runtime", "tflite", "--version", "1")
    kept = np.mean(rows.left == [row["prediction"] for row in first])
    page = Path(daily.store.uri("history.html")).read_text()
    assert f"release 1 would have scored {kept:.4f}" in page
    assert "The live score by day" in page

    daily("rollback")
    assert [day["date"] for day in monitored(daily, "2024-03-05")["live"]["days"]] == ["2024-03-04", "2024-03-05"]
    assert [score.version for score in live_scores(read_scores(daily.store))] == [1, 2]


def test_undated_data_is_told_why_it_is_not_monitored(released):
    assert "not monitored: the data has no dates" in Path(released.store.uri("history.html")).read_text()
    said = released("run", "--set", "monitor.on_drop=stop")
    assert (said.status, "name a data.date_column" in said.err) == (2, True)


def test_a_rejection_says_what_stays_how_it_does_and_what_to_try(daily):
    reasons = text(daily.run("--date", "2024-03-05", *NEVER, "--set", "train.epochs=1"), "reasons")
    assert "Release 1 stays current. Release 1 scored accuracy" in reasons
    assert "on the 500 rows of 2024-03-05" in reasons
    assert "than the baseline (release 1)" in reasons
    assert "The likeliest next step: raise train.epochs" in reasons


def test_a_step_that_was_named_monitor_before_there_was_such_a_stage_still_runs_as_a_step(daily):
    daily.write(
        "own.py", "import nighttrain\n\n@nighttrain.step\ndef monitor():\n    raise nighttrain.Reject('Mine.')\n"
    )
    daily.write_spec(DAILY, push={"checks": ["own:monitor"]})
    assert [stage.module for stage in stages_of(load_spec(daily.spec_path)) if stage.name == "monitor"] == ["own_step"]
    result = daily.run("--date", "2024-03-04")
    assert (result["outcome"], "Mine." in text(result)) == ("rejected", True)


@pytest.mark.slow
def test_on_bike_sharing_by_day_the_figures_are_those_of_predict_on_days_that_the_release_never_saw(project):
    hours = pd.read_csv(public_data("bike_sharing") / "hour.csv")
    data = {"source": str(public_data("bike_sharing") / "hour.csv"), "label": "cnt", "date_column": "dteday"}
    project.write_spec(data | {"drop": ["instant", "casual", "registered"]}, task="regression")
    project.run("--date", "2011-06-30")
    days = project.run("--date", "2011-07-07", "--until", "monitor")["live"]["days"]
    assert [day["date"] for day in days] == [f"2011-07-0{number}" for number in range(1, 8)]
    assert json.loads(project.history.current.read("manifest.json"))["model"]["last_day"] == "2011-06-30"
    week = hours[hours.dteday.between("2011-07-01", "2011-07-07")]
    project.write("week.csv", week)
    errors = week.cnt - [float(row["prediction"]) for row in project.predict("week.csv", "--runtime", "tflite")]
    by_hand = (errors**2).groupby(week.dteday).mean() ** 0.5
    assert [day["metrics"]["rmse"] for day in days] == pytest.approx(list(by_hand), rel=1e-4)
