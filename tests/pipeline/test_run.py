from datetime import date
from pathlib import Path

import pytest

from nighttrain.errors import SpecError
from nighttrain.pipeline.run import Run
from nighttrain.stages.base.result import StageRecord
from tests.project import customers, text

CRIPPLED = ("--set", "train.learning_rate=1e-9")


def cached(result):
    return [stage for stage, entry in result["stages"].items() if entry["cached"]]


def test_the_same_data_on_a_later_night_is_unchanged_and_reuses_every_stage(released):
    result = released.run("--date", "2024-03-05")
    assert (result["outcome"], result["release"]["version"], result["baseline"]) == (
        "unchanged",
        1,
        {"version": 1, "data_date": "2024-03-01"},
    )
    assert cached(result) == ["ingest", "validate", "train", "evaluate", "export", "push"]


def test_a_changed_setting_reruns_only_the_stages_that_read_it(released):
    result = released.run("--set", "export.quantization=float32")
    assert (result["outcome"], cached(result)) == ("pushed", ["ingest", "validate", "train"])


def test_a_worse_model_is_a_decision_and_not_a_crash(released):
    said = released("run", *CRIPPLED)
    assert (said.status, released.history.current.version) == (0, 1)
    for part in (
        "Rejected",
        "accuracy 0.",
        "for the baseline (release 1)",
        "a loss of",
        "95% interval",
        "The limit is",
        "Report:",
    ):
        assert part in said.out


def test_several_rejections_in_a_row_say_how_old_the_release_has_become(released):
    results = [released.run("--date", f"2024-03-0{day}", *CRIPPLED) for day in (2, 3, 4)]
    assert ["in a row" in text(result) for result in results] == [False, False, True]
    assert "Release 1 stays current, and its data is 3 days old" in text(results[-1])


def test_a_run_of_an_earlier_date_changes_nothing(released):
    result = released.run("--date", "2024-02-01", "--set", "train.seed=1")
    assert (result["outcome"], result["baseline"], result["release"]) == ("superseded", None, None)
    assert len(released.history.releases) == 1


def test_until_stops_there_with_nulls_for_the_rest(project):
    project.customers()
    result = project.run("--until", "ingest")
    assert (result["outcome"], list(result["stages"])) == ("partial", ["ingest", "report"])
    assert (sum(result["rows"].values()), result["metrics"]["candidate"]) == (1500, None)


def test_a_renamed_feature_stops_the_run_until_it_is_forced_on_the_record(released):
    released.write("data.csv", customers().rename(columns={"spend": "cost"}))
    stopped = released.run(status=3)
    assert (stopped["outcome"], "train" in stopped["stages"]) == ("stopped", False)
    assert 'needs the column "spend", which is now missing' in text(stopped, "reasons")
    assert 'The current release does not have "cost"' in text(stopped, "warnings")
    forced = released.run("--force")
    assert (forced["outcome"], forced["forced_by"]) == ("pushed", released.history.current.manifest.forced_by)
    assert (bool(forced["forced_by"]), forced["contract"]) == (True, 2)
    assert "Forced past" in text(forced, "warnings")


def test_force_never_passes_a_limit(released):
    result = released.run("--force", "--set", "train.seed=1", "--set", "evaluate.limits={recall: {min: 0.9999}}")
    assert result["outcome"] == "rejected"
    assert "evaluate.limits asks for at least 0.9999" in text(result, "reasons")


def test_a_new_class_that_sorts_first_goes_last_and_needs_no_help(released):
    rows = customers()
    added = customers(300, seed=5).assign(left="away", spend=lambda r: r["spend"] + 200)
    released.write("data.csv", rows.to_csv(index=False) + added.to_csv(index=False, header=False))
    result = released.run("--set", "train.epochs=8")
    assert result["outcome"] == "pushed", text(result)
    assert (Path(result["release"]["path"]) / "labels.txt").read_text() == "no\nyes\naway\n"


def test_rows_that_the_baseline_trained_on_are_left_out_after_the_split_changes(released):
    before = released.run()["rows"]["test"]
    result = released.run("--set", "data.split.test=0.4", "--until", "evaluate")
    assert f"Left out {result['rows']['test'] - before} test rows that the baseline (release 1) trained on" in text(
        result
    )
    assert f"on {before} rows" in text(result, "reasons")


def test_after_a_change_of_split_key_the_verdict_says_that_a_leak_cannot_be_ruled_out(project):
    project.write("data.csv", customers().assign(shop=lambda r: r.index % 300, till=lambda r: r.index % 251))
    project.write_spec({"drop": ["shop", "till"], "split": {"key": "shop"}})
    assert project.run()["outcome"] == "pushed"
    assert "cannot be known whether the baseline" in text(
        project.run("--set", "data.split.key=till", "--until", "evaluate")
    )


def test_a_stage_whose_process_vanished_makes_a_failed_run_with_a_report(project):
    project.customers()
    run = Run.start("churn", project.store, date(2024, 3, 1))
    run.execute(project.spec, "ingest")
    with pytest.raises(SpecError, match="train comes after validate"):
        run.execute(project.spec, "train")
    result = Run(project.store, run.record.with_stage("validate", StageRecord(status="running"))).report()
    assert result.outcome == "failed"
    assert "The validate stage&#39;s process ended without reporting a result" in Path(result.report).read_text()


def test_a_run_that_is_cleared_and_repeated_stays_pushed_without_a_second_release(released):
    run = Run.start("churn", released.store, date(2024, 3, 1), run_id=released.history.current.entry.run_id)
    run.execute_all(released.spec)
    assert (run.report().outcome, len(released.history.releases)) == ("pushed", 1)


def test_the_released_model_on_new_test_rows_is_unchanged_but_scored_anew(project):
    project.customers({"test_source": "test.csv"})
    project.write("test.csv", customers(300, seed=1))
    assert project.run()["outcome"] == "pushed"
    project.write("test.csv", customers(300, seed=1).assign(left=customers(300, seed=2)["left"]))
    result = project.run()
    assert (result["outcome"], result["release"]["version"]) == ("unchanged", 1)
    assert result["metrics"]["candidate"]["accuracy"] < 0.65
    assert "It would not pass tonight" in text(result, "warnings")
