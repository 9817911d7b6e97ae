import os
import secrets
import sys
from contextlib import closing
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from nighttrain.store import open_folder
from nighttrain.worker import stop_workers
from tests.fakes.gcs import SECONDS_BETWEEN_WRITES, FakeGcs
from tests.fakes.vertex import FakeVertex
from tests.project import ROOT, Project
from tests.real_cloud import REAL_CLOUD

os.environ["NO_GCE_CHECK"] = "true"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("NIGHTTRAIN_STORE", None)
for name in [name for name in os.environ if name.lower().endswith("_proxy") and not REAL_CLOUD]:
    del os.environ[name]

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


@pytest.fixture(scope="session", autouse=True)
def only_loopback(tmp_path_factory):
    """This process, and every one that it starts, is kept from other addresses. None may have tried one."""
    guard, log = ROOT / "tests/loopback", tmp_path_factory.mktemp("loopback") / "refused"
    log.touch()
    if not REAL_CLOUD:
        os.environ["NIGHTTRAIN_TEST_REFUSED"] = str(log)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(guard), os.environ.get("PYTHONPATH")]))
        sys.path.append(str(guard))  # Workers are given this process's path.
        import_module("tests.loopback.sitecustomize")
    yield
    assert log.read_text() == ""


@pytest.fixture(scope="session", autouse=True)
def fakes(tmp_path_factory):
    """With them in place from the start, no test has another Google Cloud to call."""
    with closing(FakeGcs()) as gcs, closing(FakeVertex(tmp_path_factory.mktemp("jobs"))) as vertex:
        if not REAL_CLOUD:
            os.environ.update(STORAGE_EMULATOR_HOST=gcs.url, NIGHTTRAIN_VERTEX_ENDPOINT=vertex.url)
            os.environ["NIGHTTRAIN_GCS_WRITE_INTERVAL"] = str(SECONDS_BETWEEN_WRITES)
        yield gcs, vertex


@pytest.fixture
def gcs(fakes):
    fakes[0].requests.clear()
    fakes[0].hasty_writes.clear()
    yield fakes[0]
    fakes[0].faults, fakes[0].seconds_between_writes = [], SECONDS_BETWEEN_WRITES


@pytest.fixture
def vertex(fakes):
    yield fakes[1]
    fakes[1].reset()


@pytest.fixture
def in_a_bucket(gcs):
    """A new folder."""
    folder = f"{REAL_CLOUD['bucket']}/nighttrain-check-{secrets.token_hex(4)}" if REAL_CLOUD else gcs.new_bucket()
    yield f"{folder}/store"
    if REAL_CLOUD:
        open_folder(folder).delete("")


@pytest.fixture(params=["disk", "bucket"])
def location(request, tmp_path):
    """Of a store of each kind."""
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("in_a_bucket")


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
