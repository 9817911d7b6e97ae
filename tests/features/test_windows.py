from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nighttrain
from nighttrain.errors import DataError
from nighttrain.ingest.examples import identities
from nighttrain.ingest.windows.stretches import resampled
from nighttrain.lite.rewriting import float_ops
from tests.clients.apps import python_client
from tests.project import Project, command, rows_in, summary_of, text
from tests.signals import WINDOWS, readings, write_readings

pytestmark = pytest.mark.xdist_group("windows")


def windows_of(examples, *splits):
    shape = (WINDOWS["length"], len(examples.summary.columns.features[0].windowing.channels))
    return np.array([np.frombuffer(row["window"], "<f4").reshape(shape) for row in rows_in(examples, *splits)])


def ingested(project, rows, **windows):
    write_readings(project, rows, {"windows": {key: value for key, value in (WINDOWS | windows).items() if value}})
    return project.ingest()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("readings"))
    write_readings(project, train={"epochs": 4}, export={"quantization": ["float16", "integer"]})
    return project, project.run()


def test_the_raw_window_is_classified_in_floats_and_in_integers(released):
    project, result = released

    for variant in summary_of(result, "export")["variants"]:
        assert (variant["problems"], variant["metrics"]["accuracy"]) == ([], 1)
    assert float_ops(Path(result["stages"]["export"]["path"], "tflite/integer.tflite").read_bytes()) == []
    assert "rows of x, pressure, 0.02 apart in time" in project.history.current.read("model_card.md").decode()


def test_predict_gives_a_row_for_each_window_at_any_rate(released):
    model = nighttrain.Pipeline(released[0].spec_path, store=released[0].location).release()
    rows = pd.concat([readings([100], hertz=100), readings([101], hertz=40)]).drop(columns="activity")

    answers = model.predict(rows)

    assert list(answers.columns[:4]) == ["session", "start", "end", "prediction"]
    assert answers.groupby("session")["prediction"].agg(set).to_dict() == {100: {"slow"}, 101: {"fast"}}
    assert answers["start"].astype(float).tolist()[:3] == [0, 0.32, 0.64]


def test_a_new_sensor_is_left_out_and_other_channels_begin_a_contract(released, tmp_path):
    project = released[0].copy_to(tmp_path / "copy")
    rows = readings(range(50))
    write_readings(project, rows.assign(y=rows["x"] ** 2))

    kept = project.run("--force")
    swapped = project.run("--force", "--set", "data.windows.channels=[pressure, x]")

    assert 'channels "x", "pressure", and not "y"' in text(kept)
    assert (kept["contract"], swapped["contract"]) == (1, 2)
    assert "as rows of pressure, x" in text(swapped)


def test_a_changed_unit_of_time_stops_the_run_and_says_so(released, tmp_path):
    project = released[0].copy_to(tmp_path / "copy")
    project.write("data.csv", readings().assign(seconds=lambda rows: rows["seconds"] * 1000))

    assert "the readings are 20 apart, and the windows need 0.02" in text(project.run(status=3))


def test_no_window_crosses_a_recording_a_gap_or_a_split(project):
    rows = readings().assign(x=lambda rows: rows.index % 2 + 10 * rows["session"] + 5 * (rows["seconds"] > 1.5))
    rows = rows[~rows["seconds"].between(1.4, 1.6)].sample(frac=1, random_state=0)

    examples = ingested(project, rows)

    assert np.ptp(windows_of(examples)[..., 0], axis=1).tolist() == [1] * 40 * (3 + 3)
    train, test = ({row["session"] for row in rows_in(examples, split)} for split in ("train", "test"))
    assert test
    assert not train & test
    assert len(set(identities(examples, "test")["key"])) == len(test)  # The gate's standard errors go by these keys.


def test_without_recordings_blocks_keep_overlapping_windows_in_one_split(project):
    rows = readings([0], seconds=400).assign(x=lambda rows: rows.index * (-1) ** rows.index).drop(columns="session")

    examples = ingested(project, rows, recording=None, time=None)

    train, test = (set(windows_of(examples, split)[..., 0].ravel()) for split in ("train", "test"))
    assert len(test) > 1000
    assert not train & test


@pytest.mark.parametrize("form", ["jitter", "faster", "timestamps", "nanoseconds", "whole seconds", "empty cells"])
def test_other_clocks_and_rates_give_the_same_windows(project, form):
    rows = readings(hertz=200 if form == "faster" else 50, seconds=4)
    rows["seconds"] += (
        np.random.default_rng(0).uniform(0, 0.008, len(rows)) * (form == "jitter") * (rows["seconds"] > 0)
    )
    rows["x"], interval = np.sin(3 * rows["seconds"]), 0.02
    if form == "timestamps":
        rows["seconds"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(rows["seconds"], unit="s")
    elif form == "nanoseconds":
        rows["seconds"], interval = 1_709_251_200 * 10**9 + (rows["seconds"] * 1e9).round().astype(int), 2e7
    elif form == "whole seconds":
        rows["seconds"] = rows["seconds"].astype(int)
    elif form == "empty cells":
        rows.loc[1::4, "x"] = None

    examples = ingested(project, rows, interval=interval if form == "faster" else None, step=1000)

    assert examples.summary.columns.features[0].windowing.interval == pytest.approx(interval, rel=0.01)
    np.testing.assert_allclose(windows_of(examples)[..., 0], [np.sin(0.06 * np.arange(32))] * 40, atol=0.02)
    is_resampled = form in ("jitter", "faster", "empty cells")
    assert ("resampled" in " ".join(examples.summary.warnings)) == is_resampled


def test_counters_and_a_persons_traits_are_no_channels_and_a_person_on_both_sides_is_warned_of(project):
    rows = readings().assign(number=lambda rows: rows.index, subject=lambda rows: rows["session"] // 4)
    write_readings(project, rows.assign(age=20 + rows["subject"]))

    shared = text(project.run("--until", "validate"))
    apart = text(project.run("--until", "validate", "--set", "data.split={key: subject, test: 0.4}"))

    assert 'channels "x", "pressure", and not "number", "age"' in shared
    assert '"subject" has' in shared
    assert "in both the training and the test rows" in shared
    assert "in both" not in apart


def test_bad_and_unlabelled_readings_are_listed_and_too_many_bad_ones_stop(project):
    rows = readings().astype({"x": object})
    rows.loc[200, "x"] = "broken"
    rows.loc[320:399, "activity"] = None

    listed = (ingested(project, rows).folder / "skipped.txt").read_text()

    assert 'line 202, column "x": expected a number, got "broken"' in listed
    assert "line 322: 80 readings from here on" in listed
    rows.loc[::10, "seconds"] = None
    with pytest.raises(DataError, match=r"641 of the 6,400 readings|640 of the 6,400 readings"):
        ingested(project, rows)


@pytest.mark.slow
def test_daily_files_train_a_regression_that_is_monitored(project):
    def write(day):
        rows = readings(range(20 * day, 20 * day + 20))
        strength = 1 + rows["session"] % 5
        project.write(f"2024-03-0{day}.csv", rows.assign(x=rows["x"] * strength, effort=100.0 * strength))

    data = {"source": "{date}.csv", "label": "effort", "windows": WINDOWS, "split": {"by": "time", "test_days": 1}}
    project.write_spec(data, task="regression", train={"epochs": 6}, export={"quantization": ["integer"]})
    for day in (1, 2, 3, 4):
        write(day)

    first = project.run("--date", "2024-03-03")
    second = project.run("--date", "2024-03-04", "--until", "evaluate")

    assert first["metrics"]["tflite"]["r2"] > 0.8
    assert summary_of(first, "evaluate")["mistakes"][0]["picture"]
    assert second["live"]["days"][-1]["metrics"]["r2"] > 0.8


def test_init_points_to_windows_and_check_names_a_missing_column(project):
    path = project.write("data.csv", readings())

    command("init", path, "--label", "activity", "--output", project.spec_path)

    assert "# windows: {recording: session, time: seconds, length: 128}" in project.spec_path.read_text()
    write_readings(project, data={"windows": WINDOWS | {"time": "second"}})
    assert 'data.windows.time names "second", and there is no such column. Did you mean' in project("check").err


def test_an_interval_far_longer_than_the_recording_gives_one_reading():
    assert resampled(np.arange(3.0), np.full((3, 1), 2.0), interval=1e300).values.tolist() == [[2]]


def test_the_smallest_floats_can_be_times():
    assert resampled(np.array([0, 2e-320]), np.array([[0.0], [2]]), interval=1e-320).values.tolist() == [[0], [1], [2]]


def test_the_windows_that_a_dead_channel_costs_are_skipped_rows_that_name_it(released, tmp_path):
    project, rows = released[0].copy_to(tmp_path / "copy"), readings()
    project.write("data.csv", rows.assign(pressure=rows["pressure"].mask(rows["session"] < 10)))

    stopped, predicted = project.run(status=3), project.predict("data.csv")

    assert 'expected readings of "pressure", and they are missing' in text(stopped)
    assert sum('"pressure"' in row["error"] for row in predicted) == len(predicted) / 4


def test_a_test_split_of_one_person_is_warned_of(project):
    write_readings(project, readings(seconds=8).assign(person=lambda rows: rows["session"] // 4))

    result = project.run("--until", "validate", "--set", "data.split={key: person, test: 0.15}")

    assert 'test rows have the same "person"' in text(result)


def test_the_python_client_refuses_a_window_whose_axes_are_swapped(released):
    release = released[0].history.current
    model = python_client(release).ChurnModel.load(release.folder)
    window = np.ones((WINDOWS["length"], 2), np.float32)

    assert model.predict(window=window).probabilities.shape == model.predict(window=window.ravel()).probabilities.shape
    with pytest.raises(ValueError, match=r"the shape \(32, 2\), got float32 of the shape \(2, 32\)"):
        model.predict(window=window.T)
