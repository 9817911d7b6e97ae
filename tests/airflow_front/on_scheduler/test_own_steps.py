"""Tuning and the user's own steps on the real scheduler."""

import pytest

from tests.pipeline import sums
from tests.project import VERTEX, customers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]


def test_trials_run_as_mapped_vertex_jobs_and_two_additions_give_twelve(scheduler, gcs, vertex):
    files = {"data.csv": customers(), "sums.py": sums.CODE}
    train = {
        "epochs": 2,
        "learning_rate": 1e-6,
        "tune": {"trials": 2, "learning_rate": {"min": 0.002, "max": 0.01}},
        "vertex": VERTEX,
    }
    project = scheduler.add("sums", files, f"{gcs.new_bucket()}/store", train=train, push={"checks": sums.CHECKS})
    run = scheduler.run("sums")
    assert (run.state, run.result["outcome"]) == ("success", "pushed"), run.result["reasons"]
    trials = scheduler.api("GET", f"{run.path}/taskInstances/trials/listMapped")["task_instances"]
    assert [trial["state"] for trial in trials] == ["success"] * 2
    assert [job.state for job in vertex.jobs] == ["SUCCEEDED"] * 2  # Train found the best trial's model.
    assert 0.002 <= project.history.current.manifest.lineage.tuned["train.learning_rate"] <= 0.01
    assert scheduler.api("GET", f"{run.path}/taskInstances/second/xcomEntries/return_value")["value"]["value"] == 12
    sums.check_lineage(project)
