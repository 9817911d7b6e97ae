"""Against the real scheduler, through REST."""

from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from nighttrain.pipeline import STAGES
from tests.project import command, text

pytestmark = pytest.mark.xdist_group("airflow")


def test_a_first_run_is_pushed_the_same_again_unchanged_and_a_crippled_one_rejected(scheduler):
    first = scheduler.run("churn", logical_date="2024-03-02T02:00:00Z")
    assert (first.state, first.states) == ("success", dict.fromkeys(STAGES, "success"))
    assert (first.result["outcome"], first.result["data_date"]) == ("pushed", "2024-03-01")
    assert Path(first.result["release"]["tflite"]).read_bytes()[4:8] == b"TFL3"

    again = scheduler.run("churn", {"data_date": "2024-03-01"})
    assert (again.state, again.result["outcome"]) == ("success", "unchanged")
    assert all(again.result["stages"][stage]["cached"] for stage in STAGES[:-1])

    crippled = scheduler.run("churn", {"set": {"train.learning_rate": 1e-9, "train.epochs": 1}})
    assert (crippled.state, crippled.result["outcome"]) == ("success", "rejected")
    assert [crippled.states[task] for task in STAGES[3:]] == ["success", "skipped", "skipped", "success"]
    assert "Rejected: nothing was released" in crippled.log("evaluate")
    assert "for the baseline (release 1): a loss of" in crippled.log("evaluate")
    releases = command(
        "releases", scheduler.folder / "churn.yaml", "--store", scheduler.folder / "store", "--json"
    ).json
    assert (releases["current"], len(releases["releases"])) == (1, 1)


def test_training_that_raises_is_retried_then_fails_the_dag_run_with_a_report(scheduler):
    run = scheduler.run("raises")
    assert (run.state, run.result["outcome"]) == ("failed", "failed")
    assert [run.states[task] for task in ("train", "push", "report")] == ["failed", "upstream_failed", "success"]
    assert run.tasks["train"]["try_number"] == 3
    assert "no such layer" in Path(run.result["report"]).read_text()


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"set": {"model.function": "os:system"}}, 'cannot set "model.function"'),
        ({"data_dat": "x"}, 'Did you mean "data_date"'),
    ],
    ids=["forbidden", "unknown"],
)
def test_a_wrong_conf_stops_the_run_in_its_first_task_without_a_retry(scheduler, conf, message):
    run = scheduler.run("refusing", conf)
    assert (run.state, run.result["outcome"], run.tasks["ingest"]["try_number"]) == ("failed", "stopped", 1)
    assert message in text(run.result)


def test_the_schedule_and_a_backfill_read_the_day_before_their_tick_in_the_specs_zone(scheduler):
    scheduler.api("PATCH", "dags/nightly", {"is_paused": False})
    night = {"dag_id": "nightly", "from_date": "2024-02-29T12:00:00Z", "to_date": "2024-02-29T23:00:00Z"}
    scheduler.api("POST", "backfills", night)
    scheduler.airflow.wait(lambda: scheduler.api("GET", "dags/nightly/dagRuns")["total_entries"] >= 2, 120)
    days = {}
    for run in scheduler.api("GET", "dags/nightly/dagRuns")["dag_runs"]:
        tick = datetime.fromisoformat(run["logical_date"]).astimezone(ZoneInfo("Asia/Seoul"))
        result = scheduler.finished("nightly", run["dag_run_id"]).result
        assert (tick.hour, result["data_date"]) == (2, str(tick.date() - timedelta(1)))
        assert f"no data up to {result['data_date']}" in text(result)
        days[run["run_type"]] = result["data_date"]
    assert days.keys() == {"scheduled", "backfill"}
    assert days["backfill"] == "2024-02-29"


def test_the_hand_wired_dag_runs_its_own_task_only_after_a_release(scheduler):
    first, again = scheduler.run("hand_wired"), scheduler.run("hand_wired")
    assert (first.state, first.result["outcome"], first.states["announce"]) == ("success", "pushed", "success")
    assert first.result["release"]["path"] in first.log("announce")
    assert (again.state, again.result["outcome"], again.states["announce"]) == ("success", "unchanged", "skipped")


def test_a_broken_spec_is_an_import_error_while_the_others_load(scheduler):
    scheduler.airflow.wait(lambda: scheduler.api("GET", "importErrors")["total_entries"], 120)
    (error,) = scheduler.api("GET", "importErrors")["import_errors"]
    assert 'misspelt.yaml, line 3: "data.sauce" is not a key' in error["stack_trace"]


def test_airflow_listens_on_loopback_only_and_asks_for_a_login(scheduler):
    ours = psutil.Process().children(recursive=True)
    listening = [c.laddr.ip for p in ours if p.is_running() for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    assert httpx.get(f"{scheduler.airflow.url}/api/v2/dags", trust_env=False).status_code == 401
