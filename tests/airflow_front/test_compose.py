"""The deployment of docker-compose.yaml: Postgres, Redis and two Celery workers."""

import shutil
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.airflow_front.compose import Topology, resolved_file
from tests.airflow_front.deployment import Scheduler
from tests.programs import launch_chromium, program
from tests.project import ROOT, Project, customers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("compose")]

PAUSE = """
import os, pathlib, time, keras

class Pause(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        note = pathlib.Path(os.environ["NIGHTTRAIN_STORE"], "training-on")
        if epoch == 2 and not note.exists():
            note.write_text(pathlib.Path(os.environ["AIRFLOW_HOME"]).name)
            time.sleep(600)

def callbacks(spec):
    return [Pause()]
"""


def test_the_file_is_valid_checks_each_service_and_has_only_loopback_ports_and_generated_secrets(tmp_path_factory):
    services, again = (resolved_file(tmp_path_factory.mktemp("compose"))["services"] for _ in range(2))
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"init"}
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"] * 2
    ours, theirs = (each["scheduler"]["environment"] for each in (services, again))
    secret = {name for name in ours if name.endswith(("KEY", "SECRET", "CONN", "BROKER_URL", "BACKEND"))}
    assert len(secret) == 6
    assert all(ours[name] != theirs[name] for name in secret)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    for name in ("redis-server", "initdb", "curl"):
        program(name)
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "dags").mkdir()
    shutil.copy(ROOT / "dags/pipelines.py", folder / "dags")
    project = Project(folder / "include/pipelines", str(folder / "store"))
    for day in range(1, 7):
        project.write(f"days/2024-03-{day:02d}.csv", customers(300, day))
    project.write("pause.py", PAUSE)
    project.write_spec(name="other", schedule=None).rename(project.folder / "other.yaml")
    project.write_spec(
        {"source": "days/{date}.csv"},
        schedule=None,
        train={"epochs": 4, "callbacks": "pause:callbacks"},
        airflow={"ingest_tasks": 2, "tensorflow": {"queue": "tensorflow"}},
    )
    topology = Topology(folder)
    try:
        topology.up()
        for name in topology.services.keys() - {"init"}:
            topology.wait_for_health(name)
        with closing(topology.client()) as client:

            def api(method, path, body=None):
                return client.request(method, f"/api/v2/{path}", json=body).raise_for_status().json()

            scheduler = Scheduler(SimpleNamespace(api=api), folder, None)
            scheduler.wait(lambda: scheduler.find("dags/churn"))
            yield topology, scheduler
    finally:
        topology.down()


def test_two_workers_share_the_partitions_and_make_a_release_although_one_is_killed_in_training(cluster):
    topology, scheduler = cluster
    run, note = scheduler.start("churn", {"data_date": "2024-03-06"}), topology.store / "training-on"
    scheduler.wait(lambda: (note.exists() and note.read_text()) or run.state == "failed")
    topology.kill(note.read_text())

    assert (run.finished().state, run.result["outcome"]) == ("success", "pushed")
    assert (run.tasks["train"]["try_number"], run.tasks["train"]["queue"], run.tasks["push"]["queue"]) == (
        2,
        "tensorflow",
        "default",
    )
    assert "Resuming after epoch 2" in run.log("train")
    shares = [
        scheduler.api("GET", f"{run.path}/taskInstances/partitions/xcomEntries/return_value?map_index={i}")
        for i in (0, 1)
    ]
    assert [share["value"] for share in shares] == [3, 3]
    assert len(list(topology.store.glob("churn/artifacts/partition/*"))) == 6  # Ingest wrote none of its own.

    board = f"http://127.0.0.1:{topology.ports['6006']}/data/runs"
    scheduler.wait(lambda: any(name.startswith("churn/tensorboard/2024-03-06") for name in httpx.get(board).json()))
    listening = {c.laddr.ip for p in topology.processes() for c in p.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}


def test_a_user_who_may_read_one_dag_gets_nothing_of_another(cluster):
    topology, _ = cluster
    topology.run("api-server", "airflow", "sync-perm", "--include-dags")
    with closing(topology.client()) as admin:
        rights = [{"action": {"name": "can_read"}, "resource": {"name": "DAG:other"}}]
        admin.post("/auth/fab/v1/roles", json={"name": "other_team", "actions": rights}).raise_for_status()
        user = {
            "username": "reader",
            "password": "reader",
            "email": "reader@example.com",
            "roles": [{"name": "other_team"}],
        }
        admin.post("/auth/fab/v1/users", json=user | {"first_name": "Other", "last_name": "Team"}).raise_for_status()
    with closing(topology.client("reader", "reader")) as reader:
        assert reader.get("/nighttrain/dags/other/releases").json() == {"current": None, "releases": []}
        for route in ("releases", "history.html", "releases/current/model.tflite", "runs/any/report.html"):
            assert reader.get(f"/nighttrain/dags/churn/{route}").status_code == 403
        assert reader.post("/nighttrain/dags/other/rollback", json={"reason": "Why not"}).status_code == 403
        address, token = str(reader.base_url).rstrip("/"), reader.headers["Authorization"].split()[1]

    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page(base_url=address)
        page.context.add_cookies([{"name": "_token", "value": token, "url": address}])
        page.goto("/nighttrain/overview.html")
        assert "churn" not in page.content()
        page.get_by_role("link", name="other", exact=True).click()
        expect(page.get_by_text("There is no release yet").first).to_be_visible()
        assert page.goto("/nighttrain/dags/other/rollback.html?to=1").status == 403
