from datetime import timedelta
from pathlib import Path

import pytest

from nighttrain.errors import StageError
from nighttrain.pipeline import run as runs
from tests.airflow_front.direct import DirectRun
from tests.project import QUICK, STAGES, VERTEX, Project

FAILING_CALLBACK = """
import pathlib
import keras

class Outage(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 2 and pathlib.Path(__file__).with_name("outage").exists():
            raise OSError("The disk is away.")

def callbacks(spec):
    return [Outage()]
"""

NOTING_ACTION = """
import pathlib
import nighttrain

@nighttrain.step
def note(model: nighttrain.Model):
    with pathlib.Path(__file__).with_name("notes").open("a") as notes:
        print(model.version, file=notes)
"""


def night(project, seed):
    return project.run("--date", "2024-03-01", "--set", f"train.seed={seed}")


def test_each_run_prunes_releases_served_folders_and_old_reports(project):
    sections = {"push": {"serving_dir": "serving"}, "evaluate": {"tolerance": 0.5}, "train": QUICK}
    project.customers(prune={"keep": 1, "reports": 1}, **sections)
    project.write("serving/0/saved_model.pb", "Someone else put it there.")

    results = [night(project, seed) for seed in range(5)]

    pruned = [release.version for release in project.history.releases if release.pruned]
    assert [result["outcome"] for result in results] == ["pushed"] * 5
    assert len(pruned) >= 2
    assert sorted(path.name for path in (project.folder / "serving").iterdir()) == ["0", "4", "5"]
    shortened = ["has been pruned" in Path(result["report"]).read_text() for result in results]
    assert shortened == [version in pruned for version in range(1, 6)]
    assert f"Pushed release {pruned[0]}" in Path(results[pruned[0] - 1]["report"]).read_text()
    assert project("rollback").status == 0


def test_a_shortened_record_still_gives_the_whole_result(released):
    run = runs.Run.find(released.store, released.run("--set", "train.seed=1")["run_id"])
    path = Path(released.store.uri(run.record.key), "run.json")
    whole_size = path.stat().st_size

    run.record.save_shortened(released.store)

    shortened = runs.Run.find(released.store, run.record.run_id)
    assert (shortened.result(), shortened.record.results) == (run.result(), run.record.results)
    assert path.stat().st_size < whole_size / 4


def test_a_failure_to_prune_does_not_fail_the_run(released, monkeypatch):
    def fail(*_):
        raise StageError("The bucket is away.")

    monkeypatch.setattr(runs, "prune_pipeline", fail)

    said = released("run", "--date", "2024-03-01", "--set", "prune=true")

    assert (said.status, "could not be pruned" in said.err) == (0, True)


def test_a_run_that_ends_before_training_keeps_what_it_made(project):
    project.customers(prune=True)

    result = project.run("--until", "validate")

    assert Path(result["stages"]["validate"]["path"], "schema.yaml").exists()
    assert Path(result["stages"]["ingest"]["path"]).exists()


def test_a_failed_run_keeps_its_checkpoint_until_a_later_run_has_ended(project):
    project.customers(prune=True, train={"epochs": 4, "callbacks": "mine:callbacks"})
    project.write("mine.py", FAILING_CALLBACK)
    project.write("outage", "")

    assert project("run").status != 0
    assert project.store.sizes("checkpoints")
    assert project.store.sizes("tensorboard")

    (project.folder / "outage").unlink()
    night(project, seed=1)
    assert not project.store.sizes("checkpoints")


@pytest.mark.parametrize("can_be_cancelled", [True, False])
def test_the_job_of_a_task_that_was_marked_failed_is_never_doubled(tmp_path, in_a_bucket, vertex, can_be_cancelled):
    project = Project(tmp_path, in_a_bucket)
    project.customers(train={"vertex": VERTEX}, prune=True)
    vertex.hold()
    run = DirectRun(project).proceed()

    if can_be_cancelled:
        run.mark("train", "failed")
        assert not vertex.live
    else:
        runs.Run.find(project.store, run.id).report()
        project.run("--until", "ingest")
    run.clear("train")

    assert len(vertex.live) == 1


def test_the_action_of_the_current_release_does_not_run_again_after_pruning(project):
    sections = {"prune": True, "push": {"actions": ["mine:note"]}}
    project.write("mine.py", NOTING_ACTION)
    project.customers(**sections)
    first = DirectRun(project).proceed()
    assert project.run("--set", "train.seed=1", "--set", "evaluate.limits.accuracy.min=1")["outcome"] == "rejected"

    first.clear("push")

    assert (first.result["outcome"], (project.folder / "notes").read_text()) == ("pushed", "1\n")


def test_pruning_keeps_the_work_of_an_old_run_that_has_been_cleared(project):
    project.customers()
    run = DirectRun(project).execute("ingest")
    record = runs.Run.find(project.store, run.id).record
    record.model_copy(update={"started": record.started - timedelta(days=30)}).save(project.store)
    for task in STAGES[1:3]:
        run.execute(task)
    built_ahead = project.store.children("artifacts/export")
    project.run("--until", "train", "--set", "train.seed=1", "--set", "prune=true")

    assert project.store.children("artifacts/export") == built_ahead != []


def test_clearing_a_task_of_a_pruned_run_says_so_and_leaves_its_result(project):
    project.customers(prune=True, evaluate={"tolerance": 0.5})
    first = DirectRun(project).proceed()
    assert project.run("--set", "train.seed=1")["outcome"] == "pushed"

    first.clear("evaluate")

    assert (first.states["evaluate"], "have been pruned" in first.logs["evaluate"]) == ("failed", True)
    assert (first.result["outcome"], first.result["release"]["version"]) == ("pushed", 1)
