"""What is said of a release's data and settings is what really went into it."""

import hashlib
from datetime import date
from pathlib import Path

import yaml

from nighttrain.pipeline.run import Run
from tests.project import customers, text


def stopped_feed(project, **sections):
    """The last file is of 3 March."""
    for day in (1, 2, 3):
        project.write(f"days/2024-03-0{day}.csv", customers(600, seed=day))
    project.write_spec({"source": "days/{date}.csv", "window_days": 20}, evaluate={"tolerance": 0.1}, **sections)


def test_pages_and_cards_give_the_date_of_the_newest_row_and_not_the_data_date(project):
    stopped_feed(project)
    result = project.run("--date", "2024-03-20")
    assert (result["data_date"], result["newest_row"]) == ("2024-03-20", "2024-03-03")
    assert "Its data ends on 2024-03-03." in (Path(result["release"]["path"]) / "model_card.md").read_text()
    assert "newest row 2024-03-03" in Path(result["report"]).read_text()
    assert "2024-03-03" in project("releases").out
    assert project.history.current.data_ends == date(2024, 3, 3)


def test_undated_data_has_no_newest_row(released):
    result = released.run("--date", "2024-03-01")
    assert result["newest_row"] is None
    assert "Its data has no dates" in (Path(result["release"]["path"]) / "model_card.md").read_text()


def test_a_window_that_only_loses_days_makes_no_release_until_the_data_or_a_setting_changes(project):
    stopped_feed(project)
    assert project.run("--date", "2024-03-03")["outcome"] == "pushed"
    result = project.run("--date", "2024-03-21")
    assert (result["outcome"], result["release"]["version"]) == ("unchanged", 1)
    assert "no new or changed data since release 1, whose newest row is of 2024-03-03" in text(result, "reasons")
    assert "train" not in result["stages"]

    assert project.run("--date", "2024-03-21", "--set", "train.seed=1")["outcome"] == "pushed"
    project("rollback")
    assert "was rolled back" in text(project.run("--date", "2024-03-22", "--set", "train.seed=1"), "reasons")
    project.write("days/2024-03-03.csv", customers(1500, seed=9))
    assert project.run("--date", "2024-03-22")["release"]["version"] == 3


def test_lineage_gives_the_settings_and_the_code_that_each_stage_used(project):
    project.write("own.py", "def callbacks(spec):\n    return []\n")
    project.customers(train={"epochs": 3, "callbacks": "own:callbacks"}, push={"approval": True})
    pending = project.run()
    trained_with = project.write("copy.txt", (project.folder / "own.py").read_text())
    project.write("own.py", "def callbacks(spec):\n    return list()\n")
    project.write_spec({"drop": ["age"]}, train={"epochs": 50, "callbacks": "own:callbacks"}, push={"approval": True})

    run = Run.find(project.store, pending["run_id"])  # As Airflow's tasks do after an approval.
    run.answer(run.record.results["push"].digest, granted=True, by="ann")
    run.execute(project.spec, "push")
    assert 'The spec was edited during this run: "data.drop", "train.epochs"' in run.report().warnings[-1]
    lineage = yaml.safe_load(project("lineage").out)
    assert (lineage["spec"]["train"]["epochs"], lineage["spec"]["data"]["drop"]) == (3, [])
    assert lineage["differing_settings"] == {"push": {"data.drop": ["age"], "train.epochs": 50}}
    assert lineage["code"] == {"own.py": hashlib.sha256(trained_with.read_bytes()).hexdigest()}


def test_a_run_until_evaluate_says_whether_the_gate_would_reject(released):
    worse = released("run", "--until", "evaluate", "--set", "train.learning_rate=1e-9")
    assert "Ran as far as evaluate, and would be rejected." in worse.out
    assert "The gate would reject this model." in worse.out
    assert "reject" not in released("run", "--until", "evaluate").out
