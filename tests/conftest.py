import os

import pytest
from hypothesis import HealthCheck, settings

from nighttrain.worker import stop_workers
from tests.project import Project

os.environ["NO_GCE_CHECK"] = "true"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("NIGHTTRAIN_STORE", None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_workers(tmp_path_factory):
    """All tests of a process share one TensorFlow worker, and so pay for its import once."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    yield
    stop_workers()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def _released_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("released"))
    project.customers()
    assert project.run("--date", "2024-03-01")["outcome"] == "pushed"
    return project


@pytest.fixture
def released(_released_once, tmp_path):
    """A project whose table of customers has given release 1, with the data date 2024-03-01."""
    return _released_once.copy_to(tmp_path / "project")
