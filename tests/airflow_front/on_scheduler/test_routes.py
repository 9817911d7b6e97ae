"""The routes behind the tabs, as a script with a token uses them."""

import hashlib
import http.client

import httpx
import psutil
import pytest

from tests.project import command

pytestmark = pytest.mark.xdist_group("airflow")


@pytest.fixture(scope="module")
def served(scheduler):
    """A pipeline with one release, made on the command line, and a neighbour's secret beside it."""
    project = scheduler.add("served")
    result = project.run()
    (scheduler.folder / "store/neighbour/runs/x").mkdir(parents=True)
    for name in ("neighbour/runs/x/report.html", "neighbour/report.html", "served/report.html"):
        (scheduler.folder / "store" / name).write_text("a secret")
    login = httpx.post(
        f"{scheduler.airflow.url}/auth/token",
        json={"username": "admin", "password": scheduler.airflow.password},
        timeout=60,
    )
    headers = {"Authorization": f"Bearer {login.json()['access_token']}"}
    with httpx.Client(
        base_url=f"{scheduler.airflow.url}/nighttrain/dags/served/", headers=headers, timeout=60
    ) as client:
        yield project, result, client


def test_a_script_gets_the_current_release_and_each_of_its_files(served):
    project, result, client = served
    assert client.get("releases").json() == project("releases", "--json").json
    current = client.get("releases/current").json()
    assert (current["version"], "saved_model/saved_model.pb" in current["files"]) == (1, True)
    for name, file in current["files"].items():
        assert hashlib.sha256(client.get(f"releases/1/{name}").content).hexdigest() == file["sha256"]
    assert client.get("releases/2").json() == {"detail": "Release 2 does not exist. The current release is 1."}
    assert client.get(f"runs/{result['run_id']}/result.json").json() == result
    assert "Pushed release 1" in client.get(f"runs/{result['run_id']}", follow_redirects=True).text
    assert "no report yet" in client.get("runs/not_yet", follow_redirects=True).text


def test_without_a_login_each_route_answers_401(served):
    from nighttrain_airflow.routes import app  # It imports the API server, which no other test needs.

    _, result, client = served
    # The routes of the actions have a test of their own.
    paths = [path for path, methods in app.openapi()["paths"].items() if "post" not in methods]
    routes = [path.removeprefix("/dags/{dag_id}/") if "{dag_id}" in path else f"../..{path}" for path in paths]
    values = {"version": "1", "run_id": result["run_id"], "folder": result["run_id"]}
    assert len(routes) == 9
    for route in routes:
        name = "model.tflite" if route.startswith("releases") else "report.html"
        address = client.base_url.join(route.format(**values, name=name))
        found = 404 if route.startswith("experiments") else 200  # This run is not an experiment.
        assert client.get(address, follow_redirects=True).status_code == found
        assert httpx.get(address, timeout=60).status_code == 401
        assert httpx.get(address, headers={"Authorization": "Bearer wrong"}, timeout=60).status_code == 403


@pytest.mark.parametrize(
    "path",
    [
        "served/releases/1/../../../neighbour/report.html",
        "served/releases/1/..%2F..%2F..%2Fneighbour%2Freport.html",
        "served/releases/1/%2e%2e/%2e%2e/report.html",
        "served/releases/1/{store}/neighbour/report.html",
        "served/releases/../report.html",
        "served/runs/../report.html",
        "served/runs/%2e%2e/report.html",
        "served/runs/..%2F..%2Fneighbour/report.html",
        "neighbour/runs/x/report.html",
        "~/runs/x/report.html",
    ],
)
def test_a_path_that_leaves_the_pipelines_releases_and_runs_gets_nothing(served, path):
    project, _, client = served
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)  # It sends a path as it is given.
    connection.request("GET", f"/nighttrain/dags/{path.format(store=project.location)}", headers=client.headers)
    reply = connection.getresponse()
    assert (reply.status, b"a secret" in reply.read()) == (404, False)


@pytest.mark.slow
def test_doctor_finds_the_plugin_and_the_triggerer_and_misses_one_that_is_not_there(scheduler, tmp_path, monkeypatch):
    def statuses(home):
        monkeypatch.setenv("AIRFLOW_HOME", str(home))
        checks = command("doctor", "--store", tmp_path, "--json").json["checks"]
        return [check["status"] for check in checks if check["check"] in ("plugin", "triggerer")]

    (tmp_path / "airflow.cfg").touch()

    assert statuses(scheduler.airflow.home) == ["ok", "ok"]
    assert statuses(tmp_path)[1] == "warning"


def test_only_the_scheduler_has_imported_the_stages_ahead_of_its_tasks(scheduler):
    def has_pandas(component):
        process = psutil.Process(scheduler.airflow._processes[component].pid)
        return any("/pandas/" in mapped.path for mapped in process.memory_maps())

    assert (has_pandas("scheduler"), has_pandas("dag-processor")) == (True, False)
