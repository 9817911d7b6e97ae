"""A night without a release still monitors and scores."""

from contextlib import closing

import pandas as pd
import pytest

from tests.fakes.messages import FakeMail
from tests.monitoring.conftest import DAILY, drifted
from tests.project import customers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]


def test_a_rejected_night_monitors_scores_and_sends_the_drop_and_a_stopped_one_stays_red(scheduler):
    files = {f"days/2024-03-0{day}.csv": customers(500, day) for day in (1, 2)}
    files |= {"days/2024-03-03.csv": drifted(3), "days/2024-03-04.csv": "other,left\n1,no\n"}
    files |= {f"new/2024-03-0{day}.csv": customers(5, 9).drop(columns="left") for day in (2, 3, 4)}
    notify = {"email": "team@example.com", "smtp_conn_id": "watched_mail", "outcomes": []}
    score = {"source": "new/{date}.csv", "output": "scores/{date}.csv"}
    project = scheduler.add("watched", files, data=DAILY, score=score, report={"notify": notify})
    project.run("--date", "2024-03-02")

    with closing(FakeMail()) as mail:
        scheduler.add_connection("watched_mail", mail.connection)
        run = scheduler.run("watched", {"data_date": "2024-03-03", "set": {"train.learning_rate": 1e-9}, "epochs": 1})
    assert (run.state, run.result["outcome"], run.result["live"]["dropped"]) == ("success", "rejected", True)
    assert [run.states[task] for task in ("monitor", "push", "score")] == ["success", "skipped", "success"]
    assert mail.subjects == ["watched, 2024-03-03: Rejected: nothing was released (the live score has dropped)"]
    assert list(pd.read_csv(run.result["predictions"]).release) == [1] * 5
    events = scheduler.api("GET", "assets/events?source_dag_id=watched")["asset_events"]
    assert [event["extra"]["output"] for event in events] == [run.result["predictions"]]

    stopped = scheduler.run("watched", {"data_date": "2024-03-04"})
    assert (stopped.state, stopped.result["outcome"], stopped.states["score"]) == ("failed", "stopped", "success")
