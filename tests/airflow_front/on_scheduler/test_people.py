"""What people do to running tasks on the real scheduler: answer them, leave them unanswered, and fail them."""

import psutil
import pytest

from tests.project import customers, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]


def test_a_later_night_runs_while_one_awaits_approval_and_only_an_answer_counts(scheduler):
    project = scheduler.add("reviewed", push={"approval": True})
    project.run()  # The work that the DAG then reuses.
    first = scheduler.start("reviewed", {"data_date": "2024-03-01"}).reaches("approve", "awaiting_input")
    second = scheduler.start("reviewed", {"data_date": "2024-03-02"}).reaches("approve", "awaiting_input")

    first.answer("Reject")
    scheduler.api("PATCH", f"{second.path}/taskInstances/approve", {"new_state": "success"})
    assert (first.finished().state, first.result["outcome"]) == ("success", "rejected")
    assert first.result["reasons"][0] == "admin refused it."
    assert (second.finished().result["outcome"], project.history.current) == ("pending", None)


IMPATIENT = """
from datetime import timedelta
from nighttrain_airflow import build_dag

dag = build_dag({spec!r})
dag.dag_id = "impatient"
dag.get_task("approve").response_timeout = timedelta(seconds=1)
"""


def test_without_an_answer_in_time_the_model_is_rejected(scheduler):
    project = scheduler.add("unanswered", push={"approval": True})
    project.run()  # The work that the DAG then reuses.
    scheduler.add_dag("impatient", IMPATIENT.format(spec=str(project.spec_path)))
    run = scheduler.run("impatient")
    assert (run.state, run.result["outcome"], run.states["push"]) == ("success", "rejected", "skipped")
    assert run.result["reasons"][0] == "Nobody approved it within 3 days."


STUCK = """
import os, pathlib, subprocess, time

def build(inputs, spec):
    child = subprocess.Popen(["sleep", "600"])
    pathlib.Path(__file__).with_name("pids").write_text(f"{os.getpid()} {child.pid}")
    time.sleep(600)
"""


def test_a_run_marked_as_failed_stays_failed_ends_its_child_processes_and_is_told(scheduler, mail, slack):
    scheduler.api("POST", "connections", {"connection_id": "smtp_default"} | mail.connection)
    scheduler.api("POST", "connections", {"connection_id": "team_slack"} | slack.connection)
    files = {"data.csv": customers(), "stuck.py": STUCK, "pids": ""}
    notify = {"email": "team@example.com", "slack": "team_slack", "outcomes": []}
    project = scheduler.add("killed", files, model={"function": "stuck:build"}, report={"notify": notify})
    run = scheduler.start("killed", {"data_date": "2024-03-01"})
    children = [psutil.Process(int(pid)) for pid in wait_until((project.folder / "pids").read_text).split()]
    run.mark_failed()
    assert (run.finished().state, run.result["outcome"]) == ("failed", "failed")
    assert run.result["reasons"][0] == "admin ended this run by marking it as failed."
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 60)
    assert mail.subjects == ["killed, 2024-03-01: Failed: nothing was released"]
    assert f"<{run.links('ingest')['Report']}|Open the report>" in slack.texts[0]
