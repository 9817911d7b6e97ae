"""What each outcome of a run does to its tasks: which are retried, which are skipped, and what downstream DAGs hear."""

from pathlib import Path

import pytest

from nighttrain_airflow import check_specs, release_asset
from tests.airflow_front.direct import DirectRun
from tests.pipeline import sums
from tests.project import STAGES, text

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
    ],
    ids=["code", "source", "approval", "unknown", "backfill"],
)
def test_a_wrong_conf_stops_the_run_in_its_first_task_without_a_retry(project, conf, run_type, message):
    project.customers(airflow={"retries": 2})
    run = DirectRun(project, conf, run_type=run_type).proceed()
    assert (run.states["ingest"], run.tries["ingest"], run.result["outcome"]) == ("failed", 1, "stopped")
    assert message in text(run.result)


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
