"""The README and the tutorial, followed to the letter."""

import os
import re
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pandas as pd
import pytest

from nighttrain.releases.history import History
from nighttrain.store import open_store
from tests.docs.reader import Reader
from tests.manual import prose
from tests.programs import program
from tests.project import ROOT, command, customers, wait_until

ONE_TEST = "tests/docs/test_pages.py::test_each_page_that_the_source_names_exists"


@pytest.fixture
def clone(project):
    """The programs of its .venv are those that run this test. Tests download nothing, so uv only notes its call."""
    folder = project.folder / "clone"
    programs = {name: f'exec "{sys.executable}" -m {name} "$@"' for name in ("nighttrain", "pytest")}
    programs |= {"python": f'exec "{sys.executable}" "$@"', "uv": 'echo "$@" >> .venv/uv-calls'}
    for name, script in programs.items():
        project.write(f"clone/.venv/bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    project.write("clone/.venv/bin/activate", f'PATH="{folder}/.venv/bin:$PATH"\n')
    for path in ROOT.glob("[!.]*"):
        (folder / path.name).symlink_to(path)
    return folder


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_no_command_stands_outside_the_blocks_that_are_run(page):
    inline = re.findall(r"`((?:make|nighttrain|pip|uv|python|curl|docker|airflow|git) [^`]*)`", prose(page))
    assert inline + re.findall(r"^(?: {4}|\t| *```|~~~).*", prose(page), re.MULTILINE) == []


@pytest.mark.slow
def test_each_command_of_the_readme_runs(project, clone):
    program("make")
    project.write("my_data/customers.csv", customers().rename(columns={"left": "churned"}))
    project.write("my_data/new.csv", customers(5, seed=1).drop(columns="left"))

    with Reader(clone, PYTEST_ADDOPTS=ONE_TEST, NIGHTTRAIN_PASSWORD="sesame") as reader:
        reader.follow("README.md")
        address, user, _ = reader.login
        assert reader.login == [f"http://127.0.0.1:{reader.port}", "admin", "NIGHTTRAIN_PASSWORD"]
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            token = client.post("/auth/token", json={"username": user, "password": "sesame"}).json()["access_token"]
            client.headers["Authorization"] = f"Bearer {token}"
            wait_until(lambda: client.get("/api/v2/dags/customers").is_success, pause=0.7)
            assert client.get("/api/v2/dags/customers").json()["is_paused"]
            assert client.get("/api/v2/importErrors").json()["import_errors"] == []
        assert reader.stop_airflow() == (0, [])

    said = {line.partition("  #")[0].strip(): printed for line, printed in reader.said.items()}
    assert "Pushed release 1" in said["make demo"]
    assert "1 passed" in said["make test"]
    assert (clone / ".venv/uv-calls").read_text().count("pip install") == 1
    assert len(pd.read_csv(project.folder / "my_data/predictions.csv")) == 5
    assert command("check", project.folder / "my_data/customers.yaml").status == 0


@pytest.mark.slow
def test_the_tutorial_leads_from_daily_files_to_a_release_by_airflow_and_from_a_drop_to_another(project, clone):
    program("curl")
    for age in range(40):  # With today's, in case midnight passes.
        project.write(f"exports/{datetime.now(UTC).date() - timedelta(days=age)}.csv", customers(200, seed=age))
    project.write("new.csv", customers(5, seed=99).drop(columns="left"))

    with Reader(project.folder, PATH=f"{clone}/.venv/bin:{os.environ['PATH']}") as reader:
        reader.follow("docs/tutorial.md", end="## From a drop")
        assert reader.stop_airflow() == (0, [])
        for age in range(6):
            rows = customers(200, seed=age)
            day = datetime.now(UTC).date() - timedelta(days=age)
            project.write(f"exports/{day}.csv", rows.assign(spend=rows.spend * 10))
        reader.follow("docs/tutorial.md", start="## From a drop")

    first, second, _ = History.read(open_store(str(project.folder / ".nighttrain"), "churn")).releases
    assert (first.withdrawn, second.withdrawn) == (False, True)
    assert (second.entry.data_date - first.entry.data_date).days >= 6
    assert (project.folder / "model.tflite").read_bytes() == (second.folder / "model.tflite").read_bytes()
    assert len(pd.read_csv(project.folder / "predictions.csv")) == 5
