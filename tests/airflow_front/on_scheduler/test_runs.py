"""Whole runs on the real scheduler, through REST: green, green with skipped tasks, and red."""

import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from tests.manual import example
from tests.project import ROOT, STAGES, customers, text

pytestmark = pytest.mark.xdist_group("airflow")


def test_a_first_run_is_pushed_and_a_crippled_one_rejected(scheduler):
    project = scheduler.add("churn")
    scheduler.add_dag("ship_app", example("docs/airflow.md", "release_asset"))
    scheduler.unpause("ship_app")
    first = scheduler.run("churn", logical_date="2024-03-02T02:00:00Z")
    assert (first.state, first.states) == ("success", dict.fromkeys(STAGES, "success"))
    assert (first.result["outcome"], first.result["data_date"]) == ("pushed", "2024-03-01")
    assert Path(first.result["release"]["tflite"]).read_bytes()[4:8] == b"TFL3"

    crippled = scheduler.run("churn", {"set": {"train.learning_rate": 1e-9}, "epochs": 1})
    assert (crippled.state, crippled.result["outcome"]) == ("success", "rejected")
    assert [crippled.states[task] for task in STAGES[3:]] == ["success", "skipped", "skipped", "success"]
    assert "Rejected: nothing was released" in crippled.log("evaluate")
    assert "for the baseline (release 1): a loss of" in crippled.log("evaluate")
    releases = project("releases", "--json").json
    assert (releases["current"], len(releases["releases"])) == (1, 1)

    links = first.links("train")
    assert links["Report"].startswith(f"{scheduler.airflow.url}/nighttrain/dags/")
    assert project.store.children("tensorboard")[0] in links["TensorBoard"]
    assert links["TensorBoard"].startswith(scheduler.airflow.tensorboard_url)
    assert "| Label | `left` |" in scheduler.api("GET", "dags/churn/details")["doc_md"]

    (shipped,) = scheduler.runs("ship_app")  # One release, one event: none for the rejected run.
    scheduler.wait(lambda: shipped.state == "success")
    assert first.result["release"]["tflite"] in shipped.log("ship")


@pytest.mark.slow
def test_training_that_raises_is_retried_then_fails_the_dag_run_with_a_report(scheduler):
    broken = {
        "data.csv": customers(),
        "broken.py": "def build(inputs, spec):\n    raise RuntimeError('no such layer')\n",
    }
    scheduler.add("raises", broken, model={"function": "broken:build"}, airflow={"retries": 1})
    run = scheduler.run("raises")
    assert (run.state, run.result["outcome"]) == ("failed", "failed")
    assert [run.states[task] for task in ("train", "push", "report")] == ["failed", "upstream_failed", "success"]
    assert run.tasks["train"]["try_number"] == 2
    assert "no such layer" in Path(run.result["report"]).read_text()


def test_a_wrong_conf_stops_the_run_in_its_first_task_without_a_retry(scheduler):
    run = scheduler.run("in_the_folder", {"data_dat": "2024-03-01"})
    assert (run.state, run.result["outcome"], run.tasks["ingest"]["try_number"]) == ("failed", "stopped", 1)
    assert 'Did you mean "data_date"' in text(run.result)


@pytest.mark.slow
def test_the_hand_wired_dag_runs_its_own_task_only_after_a_release(scheduler):
    wired = ROOT / "dags/hand_wired.py"
    scheduler.add_dag("hand_wired", wired.read_text().replace("Path(__file__)", f"Path({str(wired)!r})"))
    first, again = scheduler.run("hand_wired"), scheduler.run("hand_wired")
    assert (first.state, first.result["outcome"], first.states["announce"]) == ("success", "pushed", "success")
    assert first.result["release"]["path"] in first.log("announce")
    assert (again.state, again.result["outcome"], again.states["announce"]) == ("success", "unchanged", "skipped")


def test_a_broken_spec_is_an_import_error_while_the_others_load(scheduler):
    scheduler.wait(lambda: scheduler.api("GET", "importErrors")["total_entries"])
    (error,) = scheduler.api("GET", "importErrors")["import_errors"]
    assert 'misspelt.yaml, line 3: "data.sauce" is not a key' in error["stack_trace"]
    assert "compose.yaml" not in error["stack_trace"]


def test_airflow_listens_on_loopback_only_and_asks_for_a_login(scheduler):
    ours = psutil.Process().children(recursive=True)
    listening = [c.laddr.ip for p in ours if p.is_running() for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    assert httpx.get(f"{scheduler.airflow.url}/api/v2/dags", trust_env=False).status_code == 401


@pytest.mark.slow
def test_a_person_can_write_through_the_api_while_tasks_report_their_states(scheduler):
    scheduler.add("busy")
    run = scheduler.start("busy")

    while not run.about["end_date"]:
        for _ in range(20):
            scheduler.unpause("busy")

    assert run.finished().state == "success"


@pytest.mark.slow
def test_many_writes_at_once_all_succeed_while_another_client_has_stalled(scheduler):
    keys = [f"at_once_{number}" for number in range(40)]
    address = httpx.URL(scheduler.airflow.url)

    with socket.create_connection((address.host, address.port)) as stalled, ThreadPoolExecutor(8) as pool:
        stalled.sendall(b"POST /api/v2/variables HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{")
        created = list(pool.map(lambda key: scheduler.api("POST", "variables", {"key": key, "value": "1"}), keys))

    assert [variable["key"] for variable in created] == keys
