"""A stage that runs beside the others, as a process of its own would run it."""

import sys
from datetime import date
from types import SimpleNamespace

import pytest

from nighttrain.errors import DataError
from nighttrain.pipeline.run import Run
from nighttrain.stages import registry
from nighttrain.stages.base.result import StageResult
from nighttrain.stages.base.stage import Stage
from tests.project import customers, text

DAY = date(2024, 3, 1)


class CountResult(StageResult):
    rows: int


def count(context) -> CountResult:
    return CountResult(rows=context.examples.summary.rows["train"])


def crash(context) -> StageResult:
    raise DataError("Nothing can be counted.")


@pytest.fixture
def add_side_stage(project, monkeypatch):
    def add(function):
        ingest, *others = registry.STAGES
        monkeypatch.setattr(registry, "STAGES", (ingest, Stage("count", beside=True), *others))
        monkeypatch.setitem(sys.modules, "nighttrain.stages.count", SimpleNamespace(run=function))

    project.customers()
    return add


def ingested(project):
    run = Run.start("churn", project.store, DAY, run_id="run", until="validate")
    run.execute(project.spec, "ingest")
    return run


@pytest.mark.parametrize("order", [("count", "validate"), ("validate", "count")])
def test_two_processes_that_read_the_record_at_the_same_moment_both_keep_their_result(project, add_side_stage, order):
    add_side_stage(count)
    rows = ingested(project).result().rows
    processes = {stage: Run.find(project.store, "run") for stage in order}
    for stage, run in processes.items():
        run.execute(project.spec, stage)
    record = Run.find(project.store, "run").record
    assert list(record.stages) == ["ingest", "count", "validate"]
    assert record.results["count"] == CountResult(rows=rows.train)


def test_the_result_of_a_side_stage_is_dropped_when_its_input_is_made_again(project, add_side_stage):
    add_side_stage(count)
    run = ingested(project)
    run.execute(project.spec, "count")
    project.write("data.csv", customers(seed=1))
    run.execute(project.spec, "ingest")
    assert list(Run.find(project.store, "run").record.stages) == ["ingest"]


def test_a_side_stage_that_fails_holds_up_no_release_and_makes_the_run_a_failed_one(project, add_side_stage):
    add_side_stage(crash)
    result = project.run(status=1)
    assert (result["outcome"], result["release"]["version"]) == ("failed", 1)
    assert "Nothing can be counted." in text(result)


def test_a_front_that_leaves_a_side_stage_out_still_reaches_its_outcome(project, add_side_stage):
    add_side_stage(count)
    run = ingested(project)
    run.execute(project.spec, "validate")
    assert run.report().outcome == "partial"
