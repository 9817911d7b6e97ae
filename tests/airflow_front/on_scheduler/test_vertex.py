"""Google Cloud on the real scheduler and triggerer, with the fakes."""

import pytest

from tests.fakes.vertex import Job
from tests.project import QUICK, VERTEX, Project, customers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]


def test_from_a_bucket_through_a_job_to_the_registry_with_one_live_job_whatever_befalls_it(
    scheduler, gcs, vertex, tmp_path
):
    bucket = gcs.new_bucket()
    gcs.put(f"{bucket}/in/data.csv", customers().to_csv(index=False))
    scheduler.api(
        "POST", "connections", {"connection_id": "our_cloud", "conn_type": "google_cloud_platform", "extra": "{}"}
    )
    project = scheduler.add(
        "in_cloud",
        {},
        f"{bucket}/store",
        data={"source": f"{bucket}/in/*.csv"},
        train=QUICK | {"vertex": VERTEX},
        push={"vertex_registry": True, "serving_dir": f"{bucket}/serving"},
        cloud={"gcp_conn_id": "our_cloud"},
    )

    def is_watched():
        looks = vertex.count("get_job")
        scheduler.wait(lambda: vertex.count("get_job") > looks + 1)
        return run.states["train"] == "deferred"

    vertex.hold()
    faults = [vertex.fail("create_job", 429), vertex.fail("create_job", "lost"), vertex.fail("get_job", 503, 3)]
    run = scheduler.start("in_cloud").reaches("train", "deferred")
    scheduler.wait(lambda: not any(fault.times for fault in faults))
    assert (is_watched(), len(vertex.jobs)) == (True, 1)
    assert vertex.jobs[0].name.split("/")[-1] in run.links("train")["Vertex AI job"]

    scheduler.restart_triggerer()
    assert (is_watched(), vertex.live, vertex.count("cancel_job")) == (True, vertex.jobs, 0)

    run.clear("train")
    scheduler.wait(lambda: len(vertex.jobs) == 2)
    run.reaches("train", "deferred")
    assert (is_watched(), vertex.live) == (True, vertex.jobs[1:])

    vertex.on_create, failed_try = Job.start, run.tasks["train"]["try_number"]
    vertex.jobs[1].end("FAILED", "Resources are insufficient in region: us-central1.")
    assert (run.finished().state, run.result["outcome"]) == ("success", "pushed")
    assert "Resources are insufficient in region" in run.log("train", failed_try)
    assert [job.state for job in vertex.jobs] == ["CANCELLED", "FAILED", "SUCCEEDED"]
    ((version,),) = vertex.models.values()
    assert sorted(version["versionAliases"]) == ["default", "release-1"]
    assert "serving/1/saved_model.pb" in gcs.buckets[bucket.removeprefix("gs://")]
    served = scheduler.airflow._client.get("/nighttrain/dags/in_cloud/releases/current/model.tflite")
    assert served.content == (project.history.current.folder / "model.tflite").read_bytes()

    local = Project(tmp_path)
    local.customers()
    local.run()
    assert local.history.current.entry.model_id == project.history.current.entry.model_id


def test_a_waiting_task_that_is_marked_failed_leaves_no_job(scheduler, gcs, vertex):
    scheduler.add("given_up", store=f"{gcs.new_bucket()}/store", train={"vertex": VERTEX})
    vertex.hold()
    run = scheduler.start("given_up").reaches("train", "deferred")
    run.mark_failed("train")
    assert (run.finished().state, run.result["outcome"]) == ("failed", "failed")
    assert run.result["reasons"][0] == "admin ended this run by marking it as failed."
    assert (len(vertex.jobs), vertex.live) == (1, [])
