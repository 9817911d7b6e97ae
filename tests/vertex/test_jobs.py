"""One live job, whatever goes wrong around it. These jobs stay queued, so nothing is trained."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from nighttrain import cloud
from nighttrain.errors import FinalError, SpecError, StageError
from nighttrain.pipeline.run import Run
from nighttrain.vertex import jobs, once, service
from tests.project import QUICK, VERTEX, text, wait_until


@pytest.fixture
def run(in_cloud, vertex):
    """One that is about to train."""
    vertex.hold()
    return validated(in_cloud)


def validated(project):
    run = Run.start("churn", project.store, date(2024, 3, 1), until="validate")
    run.execute_all(project.spec)
    return run


def test_every_setting_reaches_the_job(in_cloud, run, vertex):
    place = "projects/my-project/locations/us-central1"
    named = {
        "service_account": "train@my-project.iam.gserviceaccount.com",
        "network": "projects/123/global/networks/ml",
        "tensorboard": f"{place}/tensorboards/7",
    }
    machines = {
        "machine_type": "g2-standard-24",
        "accelerator_type": "nvidia-l4",
        "accelerator_count": 2,
        "replicas": 3,
    }
    others = {
        "spot": True,
        "timeout_hours": 2,
        "labels": {"team": "growth"},
        "encryption_key": f"{place}/keyRings/r/cryptoKeys/k",
    }
    in_cloud.write_spec(train=QUICK | {"vertex": VERTEX | named | machines | others})
    step = run.execute(in_cloud.spec, "train")

    (job,) = vertex.jobs
    asked = job.body["jobSpec"]
    assert job.name == step.job.name
    assert step.job.link.endswith(f"/locations/us-central1/training/{job.name.split('/')[-1]}?project=my-project")
    assert [asked[key] for key in ("serviceAccount", "network", "tensorboard")] == list(named.values())
    assert [pool["replicaCount"] for pool in asked["workerPoolSpecs"]] == ["1", "2"]
    assert {"machineType": "g2-standard-24", "acceleratorType": "NVIDIA_L4", "acceleratorCount": 2}.items() <= asked[
        "workerPoolSpecs"
    ][1]["machineSpec"].items()
    assert (asked["scheduling"]["strategy"], asked["scheduling"]["timeout"]) == ("SPOT", "7200s")
    assert (job.body["labels"]["team"], job.body["encryptionSpec"]["kmsKeyName"]) == (
        "growth",
        others["encryption_key"],
    )


@pytest.mark.parametrize(
    ("action", "how", "times"),
    [("create_job", "lost", 1), ("create_job", 429, 1), ("create_job", 503, 3), ("get_job", 503, 3)],
)
def test_a_fault_and_a_retry_leave_one_job(in_cloud, run, vertex, monkeypatch, action, how, times):
    monkeypatch.setattr(once, "SETTLE_SECONDS", 3 if how == "lost" else 0.1)
    vertex.listing_delay = 1.5 if how == "lost" else 0
    fault = vertex.fail(action, how, times)
    first = run.execute(in_cloud.spec, "train")
    run.fail("train", RuntimeError("the worker went down"))
    again = Run.find(run.store, run.record.run_id).execute(in_cloud.spec, "train")
    assert (fault.times, [job.name for job in vertex.jobs]) == (0, [first.job.name])
    assert (again.status, again.job) == ("waiting", first.job)


def test_runs_that_ask_for_the_same_work_at_once_share_one_job(in_cloud, run, vertex):
    runs = [run, validated(in_cloud), validated(in_cloud)]
    with ThreadPoolExecutor() as threads:
        steps = list(threads.map(lambda each: each.execute(in_cloud.spec, "train"), runs))
    assert {step.job.name for step in steps} == {job.name for job in vertex.jobs}
    assert len(vertex.jobs) == 1


def test_a_twin_that_the_listing_showed_too_late_is_cancelled(in_cloud, run, vertex, monkeypatch):
    monkeypatch.setattr(once, "SETTLE_SECONDS", 0)
    vertex.listing_delay = 1000
    vertex.fail("create_job", "lost")
    step = run.execute(in_cloud.spec, "train")
    assert len(vertex.live) == 2
    for job in vertex.jobs:
        job.listed_from = 0
    assert jobs.Poller(run.store, step.job).next_pause()
    assert [job.name for job in vertex.live] == [step.job.name]


def test_each_of_the_twelve_states_has_a_fate():
    from google.cloud.aiplatform_v1 import JobState

    assert {state.name.removeprefix("JOB_STATE_") for state in JobState} == jobs.OUTCOME_OF_STATE.keys()


@pytest.mark.parametrize(
    ("state", "kind", "said"),
    [
        ("FAILED", StageError, "Resources are insufficient in region"),
        ("EXPIRED", StageError, "ended as EXPIRED"),
        ("PARTIALLY_SUCCEEDED", StageError, "ended as PARTIALLY_SUCCEEDED"),
        ("PAUSED", StageError, "nothing would have resumed it"),
        ("QUEUED", StageError, "Check the project's quota"),
        ("CANCELLED", FinalError, "ended as CANCELLED"),
        ("SUCCEEDED", FinalError, "there is no model in gs://"),
    ],
)
def test_a_job_that_ends_without_a_model_fails_the_stage_and_the_next_try_has_a_new_one(
    in_cloud, run, vertex, state, kind, said
):
    def fate(job):
        job.end(state, "Resources are insufficient in region")
        job.created -= timedelta(hours=13)

    vertex.on_create = fate
    with pytest.raises(StageError, match=said) as raised:
        run.complete(in_cloud.spec, "train")
    assert (type(raised.value), vertex.live) == (kind, [])
    vertex.hold()
    assert run.execute(in_cloud.spec, "train").status == "waiting"
    assert (len(vertex.jobs), len(vertex.live)) == (2, 1)


def test_a_job_that_we_withdrew_or_that_the_spec_has_outdated_gives_way_to_one_other(in_cloud, run, vertex):
    jobs.withdraw(run.store, run.execute(in_cloud.spec, "train").job)
    run.execute(in_cloud.spec, "train")
    run.fail("train", RuntimeError("a look at the job failed"))
    in_cloud.write_spec(train={"epochs": 1, "vertex": VERTEX})
    last = run.execute(in_cloud.spec, "train")
    assert (len(vertex.jobs), [job.name for job in vertex.live]) == (3, [last.job.name])


def test_a_run_that_is_ended_before_it_knows_its_job_or_is_begun_anew_still_cancels_it(in_cloud, run, vertex):
    def interrupt(job):
        vertex.fail("list_jobs", 403)  # The search for it, after its reply was lost.

    vertex.on_create, vertex.listing_delay = interrupt, 1
    vertex.fail("create_job", "lost")
    with pytest.raises(SpecError):
        run.execute(in_cloud.spec, "train")
    assert (run.record.stages["train"].job, len(vertex.live)) == (None, 1)
    Run.start("churn", run.store, date(2024, 3, 1), run_id=run.record.run_id).cancel_jobs()
    assert vertex.live == []


def test_refused_credentials_are_not_taken_for_an_outage():
    from google.auth.exceptions import RefreshError

    for said, kind in (("invalid_grant: Invalid JWT", SpecError), ("The service is UNAVAILABLE", cloud.Unavailable)):
        with pytest.raises(kind), service.asking("look"):
            raise RefreshError(said)


def test_a_refused_create_is_not_repeated_and_names_the_role(in_cloud, run, vertex):
    vertex.fail("create_job", 403, 5)
    with pytest.raises(SpecError, match=r"Could not create a Vertex AI job .*roles/aiplatform.user"):
        run.execute(in_cloud.spec, "train")
    assert vertex.count("create_job") == 1


def test_ending_the_command_cancels_its_job(in_cloud, vertex):
    vertex.hold()
    arguments = [sys.executable, "-m", "nighttrain", "run", in_cloud.spec_path, "--store", in_cloud.location]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: vertex.count("get_job") or process.poll())
        process.send_signal(signal.SIGTERM)
        assert "Cancelled the Vertex AI job" in process.communicate()[1]
    assert (process.returncode, len(vertex.jobs), vertex.live) == (130, 1, [])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"accelerator_count": 2}, "needs accelerator_type"),
        ({"accelerator_type": "NVIDIA_L4"}, "g2 family"),
        ({"tensorboard": "projects/p/locations/us-central1/tensorboards/1"}, "needs service_account"),
        (
            {"encryption_key": "projects/p/locations/europe-west4/keyRings/r/cryptoKeys/k"},
            "must be in the job's region",
        ),
        ({"labels": {"Team": "a"}}, "a label in lower case"),
        ({"region": "us-central1-a"}, "a region, such as"),
    ],
)
def test_settings_that_the_service_would_refuse_are_refused_by_check(in_cloud, settings, said):
    in_cloud.write_spec(train={"vertex": VERTEX | settings})
    checked = in_cloud("check")
    assert (checked.status, said in checked.err) == (2, True), checked.err


def test_a_local_store_is_refused_before_any_work(project, vertex):
    project.customers(train={"vertex": VERTEX})
    assert "needs a store that Vertex AI can reach" in project("check").err
    assert "needs a store that Vertex AI can reach" in text(project.run(status=2))
    assert vertex.requests == []


def test_check_cloud_tries_the_bucket_and_the_service_and_leaves_nothing(in_cloud, gcs, vertex):
    said = in_cloud("check", "--cloud", "--set", "push.vertex_registry=true")
    assert (said.status, "can be written" in said.out, "has 0 versions" in said.out) == (0, True, True)
    assert (in_cloud.store.sizes(""), vertex.jobs) == ({}, [])
    vertex.fail("list_jobs", 403)
    assert "roles/aiplatform.user" in in_cloud("check", "--cloud").err
    gcs.fail("upload", 403)
    assert "roles/storage.objectUser" in in_cloud("check", "--cloud").err
