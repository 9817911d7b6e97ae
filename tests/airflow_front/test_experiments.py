"""Experiments from the trigger form."""

from types import SimpleNamespace

import pytest

from nighttrain.pipeline.nights import nights
from tests.airflow_front.direct import DirectRun, build_dag
from tests.project import customers, text

CONF = {"experiment": "reseeded", "data_date": "2024-03-01", "seed": 5}
NOTIFY = {"notify": {"email": "team@example.com", "stale_days": 1}}


@pytest.mark.parametrize("approval", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_experiment_asks_nobody_tells_nobody_and_releases_nothing(released, mail, approval):
    released.write("days/2024-03-01.csv", customers())
    released.write_spec(
        {"source": "days/{date}.csv"},
        push={"approval": approval, "publish": {"to": "site"}},
        score={"source": "data.csv", "output": "scores.csv"},
        report=NOTIFY,
        evaluate={"tolerance": 0.1},
    )
    run = DirectRun(released, CONF).proceed()
    assert (run.result["outcome"], run.result["experiment"]) == ("passed", "reseeded")
    skipped = {name for name, state in run.states.items() if state != "success"}
    assert skipped - {"push"} == {"monitor", "rollout", "score", "outcome"}
    assert {run.states[name] for name in skipped} == {"skipped"}
    assert (run.asset_events, run.approval_requests, mail.subjects) == ([], [], [])
    assert (released.history.events, len(nights(released.store))) == (1, 1)
    assert released("compare", "1", "reseeded", "--json").json["models"][1]["settings"]["train.seed"] == 5
    run.execute("push")  # Not even a push that someone starts by hand makes a release.
    assert released.history.events == 1
    assert not (released.folder / "site").exists()


def test_the_routes_lead_to_an_experiments_report(released):
    from nighttrain_airflow.web import runs

    run = DirectRun(released, {"experiment": "same", "data_date": "2024-03-01"}).proceed()
    pipeline = SimpleNamespace(dag_id="churn", name="churn", store=released.store)
    _, parent, folder, name = runs.run(pipeline, run.id).headers["location"].split("/")
    assert parent == "experiments"
    no_unfinished_runs = SimpleNamespace(execute=lambda _: SimpleNamespace(all=list))
    page = runs.experiment_file(SimpleNamespace(headers={}), no_unfinished_runs, pipeline, folder, name)
    assert b"Experiment same: unchanged" in page.body


@pytest.mark.parametrize(
    ("conf", "run_type", "reason"),
    [
        ({"experiment": "a", "set": {"data.prepare": "os:system"}}, "manual", 'cannot set "data.prepare"'),
        ({"experiment": "a"}, "backfill", "A backfill cannot be an experiment"),
        ({"experiment": "../a"}, "manual", "An experiment needs a name"),
        ({"experiment": False}, "manual", "An experiment needs a name"),
    ],
)
def test_a_wrong_conf_stops_the_run(project, mail, conf, run_type, reason):
    project.customers(report=NOTIFY)
    run = DirectRun(project, conf, run_type=run_type).proceed()
    assert (run.result["outcome"], reason in text(run.result)) == ("stopped", True)
    assert bool(mail.subjects) == (conf["experiment"] != "a")


def test_the_form_has_the_field_and_leaving_it_empty_gives_an_ordinary_run(released):
    assert build_dag(released.spec_path).params["experiment"] is None
    result = DirectRun(released, {"experiment": "", "data_date": "2024-03-01"}).proceed().result
    assert (result["experiment"], len(nights(released.store))) == (None, 2)
