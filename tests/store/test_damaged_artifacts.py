"""A damaged artifact is built again, and never ships."""

from datetime import date

import pytest

from nighttrain.errors import NighttrainError
from nighttrain.pipeline.run import Run
from tests.project import text
from tests.store.damage import delete, flip_a_bit, keys

DAY = ("--date", "2024-03-01")


def without_its_release(project):
    """What is left is what `--until export` leaves."""
    for name in set(project.store.children("")) - {"artifacts"}:
        if not name.endswith((".html", ".json")):
            project.store.delete(name)
    return project


def assert_ships_intact_files(project):
    said = project("fetch", "--output", project.folder / "fetched")
    assert said.status == 0, said.err


@pytest.mark.parametrize(
    ("stage", "name"), [("export", "model.tflite"), ("export", "summary.json"), ("validate", "schema.yaml")]
)
def test_a_flipped_bit_in_a_cached_file_is_repaired_before_the_push(stored, stage, name):
    flip_a_bit(without_its_release(stored), f"artifacts/{stage}/*/*/{name}")
    result = stored.run(*DAY)
    assert (result["outcome"], result["stages"][stage]["cached"]) == ("pushed", False)
    assert result["stages"]["train"]["cached"]
    assert_ships_intact_files(stored)


def test_a_damaged_model_is_trained_and_checked_again(released):
    flip_a_bit(without_its_release(released), "artifacts/train/*/*/saved_model/variables/variables.data*")
    result = released.run(*DAY)
    assert result["outcome"] == "pushed"
    assert [name for name, stage in result["stages"].items() if stage["cached"]] == ["ingest", "validate"]
    assert_ships_intact_files(released)


def test_damaged_records_are_written_again_with_their_partition(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # An intact copy in the cache would be used.
    flip_a_bit(stored, "artifacts/partition/*/*/test/*.tfrecord")
    result = stored.run(*DAY, "--set", "evaluate.tolerance=0.1")
    assert (result["outcome"], result["stages"]["ingest"]["cached"]) == ("unchanged", False)
    assert len(keys(stored, "artifacts/partition/*/commit-*")) == 2


def test_files_that_are_damaged_while_they_await_approval_are_built_again(stored):
    without_its_release(stored).write_spec(push={"approval": True})
    run = Run.find(stored.store, stored.run(*DAY)["run_id"])
    flip_a_bit(stored, "artifacts/export/*/*/model.tflite")
    run.answer(run.record.results["push"].digest, granted=True, by="ann")
    assert run.execute(stored.spec, "push").result.outcome == "pushed"
    assert_ships_intact_files(stored)


def test_a_run_that_cannot_build_an_artifact_again_says_which_stage_must(released, gcs):
    run = Run.start("churn", released.store, date(2024, 3, 1))
    run.execute(released.spec, "ingest")
    delete(released, gcs, "artifacts/ingest/*/*/summary.json")
    (released.folder / "data.csv").unlink()
    with pytest.raises(NighttrainError, match="in Airflow, clear ingest"):
        run.execute(released.spec, "validate")
    assert "there is nothing at" in text(run.report().model_dump())


@pytest.mark.parametrize("stored", ["bucket"], indirect=True)
def test_a_repeated_run_downloads_no_records(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert stored.run(*DAY)["outcome"] == "unchanged"
    assert list(tmp_path.glob("cache/**/model.tflite"))
    assert not list(tmp_path.glob("cache/**/*.tfrecord"))
