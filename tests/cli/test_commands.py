import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nighttrain.ingest.sources.samples import SAMPLES
from tests.project import ROOT, STAGES, command, customers, text

RESULT_KEYS = [
    *("format_version", "pipeline", "run_id", "experiment", "data_date", "newest_row", "outcome", "reasons"),
    *("warnings", "forced_by", "rows", "baseline", "metrics", "importance", "release", "contract", "live"),
    *("predictions", "report", "stages"),
]
SLOW_EXAMPLES = ("digits", "draw_digits", "find_digits", "movements", "whistles")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow) if name in SLOW_EXAMPLES else name for name in SAMPLES]
)
def test_each_example_spec_runs_as_it_is(name, tmp_path):
    said = command("run", ROOT / "include/pipelines" / f"{name}.yaml", "--store", tmp_path, "--json")
    assert (said.status, said.json["outcome"]) == (0, "pushed"), said.err
    assert list(said.json) == RESULT_KEYS
    assert [name for name in said.json["stages"] if name != "monitor"] == list(STAGES)
    assert json.loads(Path(said.json["report"]).with_name("result.json").read_text()) == said.json


@pytest.mark.parametrize("name", SAMPLES)
def test_example_writes_a_spec_with_its_data_and_overwrites_nothing(name, tmp_path):
    assert command("example", name, tmp_path).status == 0
    assert "example:" not in (tmp_path / f"{name}.yaml").read_text()
    assert "is valid" in command("check", tmp_path / f"{name}.yaml").out
    assert command("example", name, tmp_path).status == 2


@pytest.mark.parametrize("name", ["run", "check"])
@pytest.mark.parametrize(
    ("spoil", "status", "message"),
    [
        (lambda p: (p.folder / "data.csv").unlink(), 3, "there is nothing at"),
        (lambda p: p.write("data.csv", ""), 3, "data.csv: the file is empty"),
        (lambda p: p.write("data.csv", "age,left\n"), 3, "data.csv: it has no rows"),
        (lambda p: p.write_spec({"label": "lef"}), 3, 'no such column. Did you mean "left"?'),
        (lambda p: p.write_spec({"label": None}), 2, "data.label is required"),
        (lambda p: p.write_spec({"lable": "left"}), 2, 'Did you mean "label"?'),
        (lambda p: p.write_spec(model={"function": "absent:build"}), 2, "there is no absent.py"),
        (lambda p: p.spec_path.unlink(), 2, "cannot read the spec"),
    ],
    ids=["no file", "empty file", "no rows", "wrong label", "no label", "misspelt key", "no module", "no spec"],
)
def test_a_slip_gives_one_clear_message_and_no_traceback(project, name, spoil, status, message):
    project.customers()
    spoil(project)
    said = project(name)
    assert (said.status, said.out, said.err.count(message)) == (status, "", 1), said.err
    assert "Traceback" not in said.err


@pytest.mark.parametrize(
    "arguments", [["--set", "train.epoch=1"], ["--until", "trian"], ["--no-such-flag"], ["--date", "2999-01-01"]]
)
def test_with_json_a_wrong_call_still_prints_the_whole_document(project, arguments):
    project.customers()
    result = project.run(*arguments, status=2)
    assert (list(result), result["outcome"], len(result["reasons"])) == (RESULT_KEYS, "stopped", 1)


def test_help_and_the_stages_before_training_import_no_tensorflow(project):
    project.customers()
    script = (
        "import sys, psutil; from nighttrain.cli import invoke; invoke(sys.argv[1:]); "
        "print(psutil.Process().children(), *sys.modules)"
    )
    for arguments, light in ((["--help"], "pandas"), (["run", "spec.yaml", "--until", "validate"], "keras")):
        done = subprocess.run(
            [sys.executable, "-c", script, *arguments], cwd=project.folder, capture_output=True, text=True
        )
        workers, *modules = done.stdout.splitlines()[-1].split()
        assert workers == "[]"
        assert {"tensorflow", "airflow", light}.isdisjoint(modules)
    assert "Ran as far as validate" in done.stdout


def test_releases_lists_what_the_store_holds(released, project):
    listed = released("releases", "--json").json
    assert listed["current"] == 1
    assert listed["releases"][0].items() >= {"version": 1, "data_date": "2024-03-01", "withdrawn": False}.items()
    project.customers()
    assert project("releases", "--json").json == {"current": None, "releases": []}
    assert "There is no release" in project("predict", "data.csv", "--output", project.folder / "out.csv").err


def test_init_writes_a_spec_that_runs_and_says_what_it_guessed(project):
    rows = customers().assign(row=range(1500), country="KR")
    project.write("my data.csv", rows.assign(cancelled=rows["left"].map({"yes": 1, "no": 0})))
    said = command("init", project.folder / "my data.csv", "--label", "LEFT", "--output", project.spec_path)
    assert (project.spec.task, project.spec.data.id, project.spec.data.drop) == ("classification", "row", ("country",))
    assert '# Check "cancelled"' in said.out
    assert '"cancelled" gives the label away' in text(project.run("--until", "validate"))
    assert command("init", project.folder / "my data.csv", "--output", project.spec_path).status == 2


def test_init_takes_a_quantity_for_regression_and_class_folders_for_classification(project):
    project.pictures(each=5)
    project.write("data.csv", customers())
    assert (
        "task: classification" in command("init", project.folder / "photos", "--output", project.folder / "a.yaml").out
    )
    assert (
        "task: regression"
        in command("init", project.folder / "data.csv", "--label", "spend", "--output", project.folder / "b.yaml").out
    )
    assert [command("check", project.folder / name).status for name in ("a.yaml", "b.yaml")] == [0, 0]


def test_daily_snapshots_of_the_same_customers_get_their_id_as_the_split_key(project):
    for day in range(1, 6):
        project.write(
            f"days/2024-03-0{day}.csv", customers(200, seed=day).assign(account=[f"A{n}" for n in range(200)])
        )
    command("init", project.folder / "days", "--label", "left", "--output", project.spec_path)
    assert (project.spec.data.source, project.spec.data.split.key) == ("days/{date}.csv", "account")
    assert project.run("--date", "2024-03-05", "--until", "validate")["warnings"] == []
    unkeyed = project.run("--date", "2024-03-05", "--until", "validate", "--set", "data.split={}")
    assert re.search(r'"account" looks like an id.*name it as data.split.key', text(unkeyed))
