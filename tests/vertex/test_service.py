"""Checks that ask nothing of the fakes but what the service has too. `make test-cloud` runs them on a real project."""

import secrets
import time
from datetime import date

import pytest

from nighttrain.pipeline.run import Run
from nighttrain.vertex import jobs, service
from nighttrain.vertex.registry import Registry
from tests.project import QUICK, VERTEX, customers
from tests.real_cloud import REAL_CLOUD


@pytest.fixture
def project(in_cloud):
    settings = {key: REAL_CLOUD.get(key, value) for key, value in VERTEX.items()} | {"timeout_hours": 1}
    registry = {"model": f"nighttrain-check-{secrets.token_hex(4)}"}
    in_cloud.write_spec(
        train=QUICK | {"vertex": settings}, push={"vertex_registry": registry}, evaluate={"tolerance": 0.1}
    )
    yield in_cloud
    made = Registry.of(in_cloud.spec, in_cloud.store.access)
    if made.versions():
        service.client("Model", made.region, in_cloud.store.access).delete_model(name=made.name)


def test_a_second_try_finds_its_job_and_an_ended_run_cancels_it(project):
    run = Run.start("churn", project.store, date(2024, 3, 1), until="validate")
    run.execute_all(project.spec)
    job = run.execute(project.spec, "train").job
    project.store.delete(job.key)  # So that only its label can find it.
    project.store.create(f"{job.key}/claim-0001", str(time.time()).encode())
    run.fail("train", RuntimeError())
    assert run.execute(project.spec, "train").job == job
    run.cancel_jobs()
    jobs.Poller(project.store, job).wait()
    assert jobs.get_status(project.store, job).state == "CANCELLED"


@pytest.mark.slow
def test_two_nights_are_trained_and_registered_and_a_rollback_moves_the_alias(project):
    def aliases():
        versions = Registry.of(project.spec, project.store.access).versions()
        return [sorted(version.version_aliases) for version in versions]

    assert project("check", "--cloud").status == 0
    assert project.run()["outcome"] == "pushed"
    project.write("data.csv", customers(1800))
    assert [project.run()["outcome"] for _ in range(2)] == ["pushed", "unchanged"]
    assert aliases() == [["release-1"], ["default", "release-2"]]
    assert project("rollback").status == 0
    assert aliases() == [["default", "release-1"], ["release-2"]]
