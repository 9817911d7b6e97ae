"""Experiments: `try`, `compare`, and what they leave alone."""

import shlex
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

import nighttrain
from nighttrain.pipeline.nights import nights
from nighttrain.pipeline.prune import prune
from tests.manual import commands, example
from tests.project import Project, customers, text

DAY = ("--date", "2024-03-01")
PAGE = "docs/experiments.md"
LENIENT = {"tolerance": 0.1}  # With this, the luck of a seed cannot decide a verdict.
pytestmark = pytest.mark.xdist_group("experiments")

STEPS = """
from pathlib import Path
import nighttrain

@nighttrain.step
def monitor(model: nighttrain.Model, least: float):
    return model.metrics["accuracy"] > least

@nighttrain.step
def announce():
    Path(__file__).with_name("announced").touch()
"""


def tried(project, name, *settings, status=0):
    said = project("try", "--name", name, *DAY, *(f"--set={setting}" for setting in settings), "--json")
    assert said.status == status, said.err
    return said.json


@pytest.fixture(scope="session")
def tried_once(_released_once, tmp_path_factory):
    project = _released_once.copy_to(tmp_path_factory.mktemp("tried") / "project")
    project.write_spec(evaluate=LENIENT)
    project.results = {
        "reseeded": tried(project, "reseeded", "train.seed=12"),
        "frozen": tried(project, "frozen", "train.learning_rate=1e-9"),
    }
    return project


@pytest.fixture
def lab(tried_once, tmp_path):
    """A project with release 1, an experiment that passed, and one that was rejected."""
    return tried_once.copy_to(tmp_path / "lab")


def test_an_experiment_gets_the_whole_verdict_and_leaves_the_history_alone(tried_once, released):
    passed, rejected = tried_once.results.values()
    assert (passed["outcome"], passed["experiment"], passed["release"]) == ("passed", "reseeded", None)
    assert "for the baseline (release 1)" in text(passed)
    assert passed["metrics"]["tflite"]["accuracy"] > 0.8
    assert "Experiment reseeded: passed" in Path(passed["report"]).read_text()
    assert rejected["outcome"] == "rejected"
    assert (tried_once.history.events, len(nights(tried_once.store))) == (1, 1)
    assert tried_once.store.read("history.html") == released.store.read("history.html")


def test_rejected_experiments_do_not_count_as_rejections_in_a_row(lab):
    for name in ("second", "third"):
        assert "in a row" not in text(tried(lab, name, "train.learning_rate=1e-9"))
    night = lab.run(*DAY, "--set", "train.learning_rate=1e-9")
    assert (night["outcome"], "in a row" in text(night)) == ("rejected", False)


def test_the_winners_settings_in_the_spec_release_its_model_without_training(lab):
    answers = lab.predict("data.csv", "--experiment", "reseeded")
    assert answers != lab.predict("data.csv")
    lab.write_spec(train={"epochs": 3, "seed": 12}, evaluate=LENIENT)
    night = lab.run("--date", "2024-03-02")
    assert (night["outcome"], night["stages"]["train"]["cached"]) == ("pushed", True)
    assert lab.predict("data.csv") == answers
    assert tried(lab, "again")["outcome"] == "unchanged"


def test_checks_decide_and_nothing_is_approved_published_scored_or_announced(lab):
    lab.write("steps.py", STEPS)
    push = {"approval": True, "actions": ["steps:announce"], "publish": {"to": "site"}, "serving_dir": "serving"}
    for least, outcome in ((0.5, "passed"), (1.0, "rejected")):
        checks = [{"function": "steps:monitor", "with": {"least": least}}]
        score = {"source": "data.csv", "output": "scores.csv"}
        lab.write_spec(push=push | {"checks": checks}, score=score, evaluate=LENIENT)
        result = tried(lab, "checked", "train.seed=12")
        assert result["outcome"] == outcome
        assert {"rollout", "score", "announce"}.isdisjoint(result["stages"])
    assert "The check monitor says no" in text(result)
    assert [name for name in ("site", "serving", "announced", "scores.csv") if (lab.folder / name).exists()] == []
    assert lab("compare", "checked", "--json").json["models"][0]["outcome"] == "rejected"


def test_compare_gives_the_gates_figures_and_the_settings_that_differ(lab, tried_once):
    found, result = lab("compare", "1", "reseeded", "--json").json, tried_once.results["reseeded"]
    release, reseeded = found["models"]
    assert (found["runtime"], found["rows"], found["rows_left_out"]) == ("tflite", result["rows"]["test"], 0)
    assert reseeded["metrics"] == pytest.approx(result["metrics"]["tflite"])
    assert release["metrics"] == pytest.approx(lab.history.current.manifest.shipped_metrics)
    assert release["settings"] == {"train.seed": 0, "evaluate.tolerance": None}
    assert reseeded["settings"] == {"train.seed": 12, "evaluate.tolerance": 0.1}
    score = reseeded["metrics"][found["metric"]]
    assert reseeded["interval"][0] < score < reseeded["interval"][1] <= 1
    assert reseeded["gain"] == pytest.approx(score - release["metrics"][found["metric"]])
    assert reseeded["gain_interval"][0] < reseeded["gain"] < reseeded["gain_interval"][1]
    said = lab("compare", "1", "reseeded", "frozen").out
    assert "The SavedModels were scored" in said
    assert "frozen is worse than release 1" in said


def test_compare_leaves_out_the_rows_that_any_model_trained_on(lab, tried_once):
    result = tried(lab, "more-tests", "data.split.test=0.4", "train.learning_rate=1e-9")
    found = lab("compare", "more-tests", "1", "--json").json
    unseen = tried_once.results["reseeded"]["rows"]["test"]
    assert (found["rows"], found["rows_left_out"]) == (unseen, result["rows"]["test"] - unseen)
    assert lab("compare", "more-tests", "--json").json["rows"] == result["rows"]["test"]


@pytest.mark.slow
def test_models_that_prepare_a_column_differently_are_compared_only_on_a_split_by_key(project):
    project.write("data.csv", customers().rename_axis("id").reset_index())
    project.write("clean.py", "def half(f): return f.assign(age=f.age / 2)\ndef less(f): return f.assign(age=-f.age)")
    for data, status in (({"drop": ["id"]}, 2), ({"split": {"key": "id"}}, 0)):
        project.write_spec(data, evaluate={"limits": {"accuracy": {"min": 1}}})
        results = [tried(project, name, f"data.prepare=clean:{name}") for name in ("half", "less")]
        said = project("compare", "half", "less", "--json")
        assert said.status == status
        assert ("set data.split.key" in said.err) == bool(status)
    scores = [model["metrics"] for model in said.json["models"]]
    assert scores == [pytest.approx(result["metrics"]["candidate"]) for result in results]


def test_wrong_names_say_what_to_do(lab):
    assert 'Did you mean "reseeded"' in lab("compare", "1", "reseded").err
    assert "Release 7 does not exist" in lab("compare", "7", "reseeded").err
    for name in ("12", "", "../up"):
        assert "An experiment needs a name" in text(tried(lab, name, status=2))
    tried(lab, "lost", "data.source=nowhere.csv", status=3)
    assert "has no model. Its outcome was stopped." in lab("compare", "lost").err
    predict = ("predict", lab.folder / "data.csv", "--output", lab.folder / "out.csv", "--experiment", "frozen")
    assert "has no TFLite file" in lab(*predict, "--runtime", "tflite").err
    assert "not both" in lab(*predict, "--version", "1").err


def test_prune_keeps_an_experiments_model_for_two_weeks_and_its_report_for_good(lab):
    prune(lab.store, 0, False, "ann")
    assert lab("compare", "1", "reseeded", "frozen").status == 0
    prune(lab.store, 0, False, "ann", live_for=timedelta(0))
    said = lab("compare", "1", "reseeded")
    assert (said.status, "have been pruned" in said.err) == (2, True)
    assert len(list(Path(lab.store.uri()).glob("experiments/*/report.html"))) == 2
    assert lab("compare", "1").status == 0


def test_python_gives_what_the_commands_give(lab):
    pipeline = nighttrain.Pipeline(lab.spec_path, store=lab.location)
    result = pipeline.run("2024-03-01", set={"train.seed": 12}, experiment="same", approve=True)
    assert (result.outcome, result.stages["train"].cached, len(pipeline.releases())) == ("passed", True, 1)
    table = pipeline.compare("reseeded", "same", 1)
    assert table["train.seed"].to_dict() == {"reseeded": 12, "same": 12, 1: 0}
    assert (pd.isna(table.loc["reseeded", "gain"]), table.loc["same", "gain"]) == (True, 0)
    answers = pipeline.experiment("same").predict(customers())["prediction"]
    by_command = lab.predict("data.csv", "--experiment", "same", "--runtime", "tflite")
    assert answers.tolist() == [row["prediction"] for row in by_command]


@pytest.mark.slow
def test_the_manuals_commands_on_a_bucket(tmp_path, in_a_bucket):
    project = Project(tmp_path, in_a_bucket)
    project.customers(evaluate=LENIENT)
    project.run()
    for line in commands(example("docs/experiments.md", "nighttrain compare", "sh")):
        _, name, _, *arguments = shlex.split(line)
        said = project(name, *arguments)
        assert said.status == 0, said.err
    shown = example(PAGE, "gain over", "text")
    assert [line.split()[:1] for line in said.out.splitlines()] == [line.split()[:1] for line in shown.splitlines()]
    assert len(project.predict("data.csv", "--experiment", "wider")) == 1500
