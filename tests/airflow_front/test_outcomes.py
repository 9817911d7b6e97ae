"""What each outcome of a run does to its tasks: which are retried, which are skipped, and what downstream DAGs hear."""

from contextlib import nullcontext
from pathlib import Path

import pytest

from nighttrain.pipeline.nights import nights
from nighttrain.pipeline.run import Run
from nighttrain_airflow import build_dag, check_specs, release_asset
from tests.airflow_front.direct import DirectRun
from tests.pipeline import sums
from tests.project import STAGES, customers, text

FLOAT32 = {"set": {"export.quantization": "float32"}}


def test_a_release_runs_every_task_and_gives_its_asset_one_event(released):
    run = DirectRun(released, {"data_date": "2024-03-02"} | FLOAT32).proceed()
    assert (run.states, run.result["outcome"]) == (dict.fromkeys(STAGES, "success"), "pushed")
    (event,) = run.asset_events
    assert event.dest_asset_key.uri == release_asset("churn").uri
    assert event.extra == run.result["release"] | {"data_date": "2024-03-02"}


def test_the_same_night_again_reuses_every_stage_and_gives_no_asset_event(released):
    run = DirectRun(released, {"data_date": "2024-03-01"}).proceed()
    assert (run.states, run.result["outcome"]) == (dict.fromkeys(STAGES, "success"), "unchanged")
    assert all(run.result["stages"][stage]["cached"] for stage in STAGES[:-1])
    assert run.asset_events == []


def test_after_a_rejection_the_deciding_task_succeeds_and_later_stages_are_skipped(released):
    run = DirectRun(released, {"set": {"train.learning_rate": 1e-9}, "epochs": 1}).proceed()
    assert [run.states[task] for task in STAGES[3:]] == ["success", "skipped", "skipped", "success"]
    assert (run.result["outcome"], run.xcoms["evaluate"]["return_value"]["outcome"]) == ("rejected", "rejected")
    assert "Rejected: nothing was released" in run.logs["evaluate"]
    assert "for the baseline (release 1): a loss of" in run.logs["evaluate"]
    assert (released.history.current.version, run.asset_events) == (1, [])


def test_a_cleared_push_gives_an_asset_event_only_while_its_release_is_current(released):
    second = DirectRun(released, FLOAT32).proceed()
    third = DirectRun(released).proceed()
    for run in (second, third):
        assert run.clear("push").result["outcome"] == "pushed"
    assert [event.extra["version"] for event in second.asset_events] == [2]
    assert [event.extra["version"] for event in third.asset_events] == [3, 3]


def test_training_that_raises_is_retried_and_then_fails_with_a_report(project):
    project.write("broken.py", "def build(inputs, spec):\n    raise RuntimeError('no such layer')\n")
    project.customers(model={"function": "broken:build"}, airflow={"retries": 2})
    run = DirectRun(project).proceed()
    assert [run.states[task] for task in ("train", "push", "report")] == ["failed", "upstream_failed", "success"]
    assert (run.tries["train"], run.result["outcome"]) == (3, "failed")
    assert "no such layer" in Path(run.result["report"]).read_text()


@pytest.mark.parametrize(
    ("conf", "run_type", "message"),
    [
        ({"set": {"model.function": "own:build"}}, "manual", 'cannot set "model.function"'),
        ({"set": {"data.source": "other.csv"}}, "manual", 'cannot set "data.source"'),
        ({"set": {"push.approval": False}}, "manual", 'cannot set "push.approval"'),
        ({"data_dat": "x"}, "manual", 'Did you mean "data_date"'),
        ({"data_date": "2024-03-01"}, "backfill", "A backfill's conf cannot have data_date"),
        ({"data_date": "2999-01-01"}, "manual", "is after today"),
        ({"learning_rate": 17}, "manual", 'at most 1, but it is "17"'),
        ({"learning_rate": "0,01"}, "manual", "train.learning_rate must be a number"),
        ({"learning_rate": "nan"}, "manual", "train.learning_rate must be a number"),
        ({"set": {"train.epochs": 10**9}}, "manual", "at most 100,000"),
    ],
    ids=["code", "source", "approval", "unknown", "backfill", "future", "rate", "comma", "nan", "epochs"],
)
def test_a_wrong_conf_stops_the_run_in_its_first_task_without_a_retry(project, conf, run_type, message):
    project.customers(airflow={"retries": 2})
    run = DirectRun(project, conf, run_type=run_type).proceed()
    assert (run.states["ingest"], run.tries["ingest"], run.result["outcome"]) == ("failed", 1, "stopped")
    assert message in text(run.result)
    (night,) = nights(project.store)
    assert (night.run_id, night.kind, night.outcome) == (run.id, run_type, "stopped")
    assert run.id in project.store.read("history.html").decode()


@pytest.mark.parametrize("rate", ["1e-7", " 0.0000001", 1e-7])
def test_a_learning_rate_may_come_as_text(project, rate):
    project.customers()
    run = DirectRun(project, {"learning_rate": rate}).execute("ingest")
    assert Run.find(project.store, run.id).record.overrides == {"train.learning_rate": 1e-7}


def test_a_cleared_validate_sees_the_files_as_they_are_now(released):
    released.write("data.csv", customers().drop(columns="spend"))
    run = DirectRun(released, {"data_date": "2024-03-01"}).proceed()
    assert (run.states["validate"], "spend" in text(run.result)) == ("failed", True)

    released.write("data.csv", "")
    assert run.clear("validate").result["outcome"] == "stopped"
    assert "spend" not in text(run.result)

    released.write("data.csv", customers())
    assert run.clear("validate").result["outcome"] == "unchanged"


def test_each_own_step_is_a_task_that_returns_its_value(released):
    released.write("sums.py", sums.CODE)
    released.write_spec(push={"checks": sums.CHECKS})
    run = DirectRun(released, FLOAT32).proceed()
    assert [run.xcoms[step]["return_value"]["value"] for step in ("first", "second")] == [5, 12]
    sums.check_lineage(released)


def test_a_reviewed_schema_beside_the_specs_is_no_broken_spec_even_without_a_label(project):
    project.write("labelled.yaml", "label: left\ncolumns: {left: category}\n")
    project.write("unlabelled.yaml", "columns: {image: image}\n")
    project.write("broken.yaml", "label: left\n")
    with pytest.raises(Exception, match=r"broken\.yaml") as raised:
        check_specs(project.folder)
    assert "labelled.yaml" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "is_reported"),
    [
        ("name: shop\nservices: {web: {image: shop}}\n", False),
        ("kind: ConfigMap\ndata: {a: b}\n---\nkind: Service\n", False),
        ("names: [cat, dog]\ntrain: images/train\n", False),
        ("- hosts: all\n", False),
        ("", False),
        ("nmae: churn\ntask: regression\n", True),
        ("name: churn\ntsak: regression\ndata: {source: a.csv}\n", True),
        ("name: churn\ntask: regression\ndata:\n\tsource: a.csv\n", True),
    ],
)
def test_only_a_yaml_file_that_is_meant_as_a_spec_is_reported_as_broken(project, content, is_reported):
    project.write("other.yaml", content)
    with pytest.raises(Exception, match=r"other\.yaml") if is_reported else nullcontext():
        check_specs(project.folder)


def test_the_dags_documentation_names_the_metric_and_the_limits(project):
    project.write_spec(task="regression", evaluate={"tolerance": 2, "limits": {"r2": {"min": 0.5, "max": 0.99}}})
    documentation = build_dag(project.spec_path).doc_md
    assert "`rmse` must be not worse than the baseline's, with a tolerance of 2." in documentation
    assert "`r2` at least 0.5 and at most 0.99" in documentation
