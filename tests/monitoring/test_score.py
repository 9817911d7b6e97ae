"""Each night's predictions."""

import io

import pandas as pd
import pytest

from nighttrain.store import open_folder
from tests.monitoring.conftest import DAILY, NEVER, drifted
from tests.project import customers, text


def unlabelled(day):
    return customers(20, 100 + day).drop(columns="left")


@pytest.fixture
def scoring(daily):
    for day in range(2, 6):
        daily.write(f"new/2024-03-0{day}.csv", unlabelled(day))
    score = {"source": "new/{date}.csv", "output": "scores/{date}.csv"}
    daily.write_spec(DAILY, score=score, evaluate={"tolerance": 0.15})
    return daily


def written(project, day):
    return pd.read_csv(project.folder / f"scores/2024-03-0{day}.csv")


def test_tonights_release_scores_and_a_backfill_uses_the_one_that_was_in_force(scoring):
    result = scoring.run("--date", "2024-03-05")
    assert (result["outcome"], result["predictions"]) == ("pushed", str(scoring.folder / "scores/2024-03-05.csv"))
    expected = [row["prediction"] for row in scoring.predict("new/2024-03-05.csv", "--runtime", "tflite")]
    assert (list(written(scoring, 5).prediction), set(written(scoring, 5).release)) == (expected, {2})
    assert scoring.run("--date", "2024-03-04", *NEVER)["outcome"] == "rejected"
    assert set(written(scoring, 4).release) == {1}


def test_a_night_that_is_stopped_still_scores_from_and_to_a_bucket(daily, gcs, in_a_bucket):
    daily.write("days/2024-03-05.csv", drifted(5))
    gcs.put(f"{in_a_bucket}/new/2024-03-05.csv", unlabelled(5).to_csv(index=False) + "old,pro,1\n")
    score = {"source": f"{in_a_bucket}/new/{{date}}.csv", "output": f"{in_a_bucket}/scores/{{date:%Y%m%d}}.parquet"}
    daily.write_spec(DAILY, score=score, validate={"on_drift": "stop"})
    result = daily.run("--date", "2024-03-05", status=3)
    assert (result["outcome"], "got no prediction" in text(result)) == ("stopped", True)
    rows = pd.read_parquet(io.BytesIO(open_folder(in_a_bucket).read("scores/20240305.parquet")))
    assert (len(rows), rows.prediction.count(), set(rows.release)) == (21, 20, {1})


def test_a_missing_source_fails_the_run_and_writes_nothing(scoring):
    (scoring.folder / "new/2024-03-03.csv").unlink()
    result = scoring.run("--date", "2024-03-03", status=1)
    assert (result["outcome"], "nothing is there" in text(result)) == ("failed", True)
    assert not (scoring.folder / "scores").exists()
    assert "Failed: nothing was released" in scoring("run", "--date", "2024-03-03").err


def test_an_output_without_a_date_is_not_replaced_by_an_earlier_day_and_a_failure_blocks_no_approval(scoring):
    score = {"source": "new/{date}.csv", "output": "latest.csv"}
    scoring.write_spec(DAILY, score=score, push={"approval": True}, evaluate={"tolerance": 0.15})
    assert scoring.run("--date", "2024-03-05")["outcome"] == "pending"
    newest = (scoring.folder / "latest.csv").read_bytes()
    assert "those of a later day" in text(scoring.run("--date", "2024-03-04", *NEVER))
    assert (scoring.folder / "latest.csv").read_bytes() == newest
    (scoring.folder / "new/2024-03-05.csv").unlink()
    assert scoring.run("--date", "2024-03-05", "--approve", status=1)["release"]["version"] == 2
