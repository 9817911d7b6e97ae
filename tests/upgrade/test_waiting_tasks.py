"""Airflow tasks that a released version deferred, and its Vertex AI jobs, are taken up by today's code."""

import pytest

from tests.project import QUICK, VERTEX, Project, customers, text
from tests.upgrade.dag_runs import DagRun
from tests.upgrade.versions import python_path

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade")]

DAY = "2024-03-01"


@pytest.fixture
def validated_run(old_code, tmp_path, gcs, vertex):
    """A function that gives a run which the old code has taken as far as training. Its jobs stay queued."""

    def start(**train):
        project = Project(tmp_path, f"{gcs.new_bucket()}/store")
        # Export would reject the old image's model if it had a category, because Android could not pass one to it.
        project.customers({"drop": ["plan"]}, train=QUICK | {"vertex": VERTEX} | train)
        vertex.hold()
        run = DagRun(project, DAY)
        run.execute(old_code, "IngestOperator")
        run.execute(old_code, "ValidateOperator")
        return run

    return start


@pytest.fixture
def start_in_the_old_image(old_checkout, monkeypatch):
    """A job keeps the image that it was submitted with."""

    def start(job):
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", python_path(old_checkout))
            job.start()

    return start


def assert_only_job(vertex, job):
    assert (vertex.jobs, vertex.count("cancel_job")) == ([job], 0)


def test_a_retry_after_the_upgrade_waits_for_the_old_job(validated_run, old_code, todays_code, vertex):
    run = validated_run()
    run.execute(old_code, "VertexTrainOperator")
    (job,) = vertex.jobs

    waiting = run.execute(todays_code, "VertexTrainOperator")["waiting"]
    assert_only_job(vertex, job)
    assert job.name in str(waiting["trigger"]["kwargs"])


def test_a_run_that_ends_after_the_upgrade_cancels_its_old_job(validated_run, old_code, todays_code, vertex):
    run = validated_run()
    run.execute(old_code, "VertexTrainOperator")
    assert run.execute(todays_code, "ReportOperator")["returned"]["outcome"] == "failed"
    assert (len(vertex.jobs), vertex.live) == (1, [])


def test_a_deferred_training_fires_and_releases_the_model_of_the_old_job(
    validated_run, old_code, todays_code, vertex, start_in_the_old_image
):
    run = validated_run()
    waiting = run.execute(old_code, "VertexTrainOperator", poll_interval=1)["waiting"]
    (job,) = vertex.jobs
    start_in_the_old_image(job)

    event = todays_code.call("run_trigger", **waiting["trigger"])
    assert job.state == "SUCCEEDED", job.log()
    resumed = run.resume(todays_code, "VertexTrainOperator", waiting, event)
    assert_only_job(vertex, job)
    assert f"The model is in {resumed['returned']['path']}." in job.log()

    for operator in ("EvaluateOperator", "ExportOperator", "PushOperator"):
        run.execute(todays_code, operator)
    result = run.execute(todays_code, "ReportOperator")["returned"]
    assert result["outcome"] == "pushed", text(result)
    assert_only_job(vertex, job)


def test_a_deferred_tuning_trial_fires_and_takes_the_result_of_the_old_job(
    validated_run, old_code, todays_code, vertex, start_in_the_old_image
):
    run = validated_run(tune={"trials": 2})
    waiting = run.execute(old_code, "TrialOperator", trial=1, poll_interval=1)["waiting"]
    (job,) = vertex.jobs
    start_in_the_old_image(job)

    event = todays_code.call("run_trigger", **waiting["trigger"])
    assert job.state == "SUCCEEDED", job.log()
    resumed = run.resume(todays_code, "TrialOperator", waiting, event, trial=1)
    assert_only_job(vertex, job)
    assert "returned" in resumed


def test_a_deferred_wait_for_late_data_fires_and_ingests_it(project, old_code, todays_code):
    project.write("days/2024-02-29.csv", customers(300, seed=1))
    project.write_spec({"source": "days/{date}.csv", "wait_hours": 24})
    run = DagRun(project, DAY)
    waiting = run.execute(old_code, "IngestOperator")["waiting"]

    project.write(f"days/{DAY}.csv", customers(300, seed=2))
    event = todays_code.call("run_trigger", **waiting["trigger"])
    run.resume(todays_code, "IngestOperator", waiting, event)
    result = run.execute(todays_code, "ReportOperator")["returned"]
    assert (result["data_date"], sum(result["rows"].values())) == (DAY, 600)
