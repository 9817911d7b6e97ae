"""How the train task waits for a Vertex AI job. These jobs stay queued, so nothing is trained."""

import asyncio

import pytest

from tests.airflow_front.direct import DirectRun
from tests.project import VERTEX, Project


@pytest.fixture
def deferred(tmp_path, in_a_bucket, vertex):
    project = Project(tmp_path, in_a_bucket)
    project.customers(train={"vertex": VERTEX})
    vertex.hold()
    run = DirectRun(project).proceed()
    assert (run.states["train"], len(vertex.live)) == ("deferred", 1)
    return run


def test_a_job_that_fails_ends_the_wait_and_the_retry_has_a_new_one(deferred, vertex):
    vertex.jobs[0].end("FAILED", "Resources are insufficient in region: us-central1.")
    deferred.wait_for_trigger("train")
    assert "Resources are insufficient in region" in deferred.logs["train"]
    assert (deferred.states["train"], deferred.tries["train"]) == ("deferred", 2)
    assert [job.state for job in vertex.jobs] == ["FAILED", "QUEUED"]


def test_a_cleared_task_gives_up_its_job_for_a_new_one(deferred, vertex):
    asyncio.run(deferred.trigger_of("train").on_kill())  # The triggerer calls it when a person clears the task.
    assert vertex.live == []
    deferred.clear("train")
    assert [job.state for job in vertex.jobs] == ["CANCELLED", "QUEUED"]


def test_the_report_cancels_the_job_of_a_task_that_was_marked_failed(deferred, vertex):
    assert deferred.mark("train", "failed").result["outcome"] == "failed"
    assert (len(vertex.jobs), vertex.live) == (1, [])
