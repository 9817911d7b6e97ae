import json
from contextlib import closing

import pytest

import tests.airflow_front.direct  # noqa: F401 - It must be the first to import Airflow into this process.
from tests.fakes.messages import FakeMail, FakeSlack


@pytest.fixture
def mail(monkeypatch):
    """A mail server, which is Airflow's default one for the runs in this process."""
    with closing(FakeMail()) as server:
        monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", json.dumps(server.connection))
        yield server


@pytest.fixture
def slack(monkeypatch):
    """A Slack webhook, which is the connection `team_slack` for the runs in this process."""
    with closing(FakeSlack()) as server:
        monkeypatch.setenv("AIRFLOW_CONN_TEAM_SLACK", json.dumps(server.connection))
        yield server
