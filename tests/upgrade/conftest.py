from contextlib import closing
from functools import cache

import pytest

from tests.project import ROOT
from tests.upgrade.stores import write_store
from tests.upgrade.versions import RELEASED_COMMITS, Driver, extract


@pytest.fixture(scope="session", params=RELEASED_COMMITS)
def old_checkout(request, tmp_path_factory):
    return extract(request.param, tmp_path_factory.mktemp(f"code-{request.param}"))


@pytest.fixture(scope="module")
def old_code(old_checkout, tmp_path_factory):
    with closing(Driver(old_checkout, tmp_path_factory.mktemp("old-driver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def todays_code(tmp_path_factory):
    """For Airflow's operators, since importing Airflow would change the logging of the tests' own process."""
    with closing(Driver(ROOT, tmp_path_factory.mktemp("todays-driver"))) as driver:
        yield driver


@pytest.fixture(scope="module")
def old_store(old_code, tmp_path_factory):
    """A function that gives the store of a kind. Each is written once, so a test must work on a copy."""

    @cache
    def store_of(kind):
        return write_store(kind, tmp_path_factory.mktemp(kind), old_code)

    return store_of
