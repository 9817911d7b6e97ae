from pathlib import Path

from nighttrain.errors import StageError
from nighttrain.pipeline import run as runs
from tests.project import QUICK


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
