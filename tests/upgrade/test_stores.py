"""Today's code carries on with the stores that a released version wrote."""

from pathlib import Path

import numpy as np
import pytest

import nighttrain
from tests.project import text
from tests.upgrade.dag_runs import DagRun
from tests.upgrade.stores import NEXT_NIGHT, RUNTIMES, WRITERS, lineage, predictions

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade")]

TRAINED = [kind for kind in WRITERS if kind != "adopted"]


@pytest.fixture
def upgraded(old_store, tmp_path):
    """A function that gives an old store, and a copy of its project whose commands are run by today's code."""

    def upgrade(kind):
        old = old_store(kind)
        return old, old.project.copy_to(tmp_path / kind)

    return upgrade


def assert_still_there(old, new, place="the answer"):
    """Today's answer may have more keys than the old one, and its numbers may differ by rounding."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place} has lost the key {key}"
            assert_still_there(value, new[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for index, value in enumerate(old):
            assert_still_there(value, new[index], f"{place}[{index}]")
    elif isinstance(old, np.ndarray):
        np.testing.assert_allclose(new, old, atol=1, err_msg=place)
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-4, abs=1e-4), place
    else:
        assert new == old, place


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def listed(project):
    """The current version, and whether each version is withdrawn."""
    listing = project("releases", "--json").json
    return listing["current"], {release["version"]: release["withdrawn"] for release in listing["releases"]}


def shipped_file(result):
    return (Path(result["stages"]["export"]["path"]) / "model.tflite").read_bytes()


@pytest.mark.parametrize("kind", WRITERS)
def test_old_releases_are_listed_as_before(upgraded, kind):
    old, project = upgraded(kind)
    listing = project("releases", "--json").json
    for release in listing["releases"]:
        release["path"] = release["path"].replace(project.location, old.project.location)
    assert_still_there(old.listing, listing)
    assert project("releases").status == 0
    frame = nighttrain.Pipeline(project.spec_path, store=project.location).releases()
    assert list(frame.index[frame["current"]]) == [old.listing["current"]]


@pytest.mark.parametrize("kind", WRITERS)
def test_old_releases_are_fetched_byte_for_byte_and_keep_their_lineage(upgraded, tmp_path, kind):
    old, project = upgraded(kind)
    for version, old_lineage in old.lineages.items():
        said = project("fetch", "--version", version, "--output", tmp_path / f"fetched-{version}")
        assert said.status == 0, said.err
        assert files_in(tmp_path / f"fetched-{version}") == files_in(old.release_folder(version))
        assert_still_there(old_lineage, lineage(project, version))


def test_the_checksums_of_an_old_release_still_catch_damage(upgraded, tmp_path):
    old, project = upgraded("table")
    path = project.folder / old.release_folder(2).relative_to(old.project.folder) / "model.tflite"
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()
    path.write_bytes(content)
    said = project("fetch", "--output", tmp_path / "fetched")
    assert said.status != 0
    assert "model.tflite" in said.err
    assert not (tmp_path / "fetched/model.tflite").exists()


@pytest.mark.parametrize("kind", WRITERS)
def test_old_releases_give_the_same_predictions_in_both_runtimes(upgraded, kind):
    old, project = upgraded(kind)
    for (version, runtime), expected in old.predictions.items():
        assert len({str(row["prediction"]) for row in expected}) > 1, "A constant model would prove little."
        answers = predictions(project, old.new_rows, "--version", version, "--runtime", runtime)
        assert_still_there(expected, answers, f"release {version} in {runtime}: row")


# A detector and a generator take long to train from scratch, so their next night is the warm start below.
@pytest.mark.parametrize("kind", ["table", "regression", "images", "adopted"])
def test_the_next_night_is_compared_with_the_old_release_and_replaces_it(upgraded, kind):
    old, project = upgraded(kind)
    current, withdrawn = listed(project)
    result = project.run("--date", NEXT_NIGHT, "--set", "train.seed=1", "--approve")
    assert result["outcome"] == "pushed", text(result)
    assert (result["baseline"]["version"], result["release"]["version"]) == (current, max(withdrawn) + 1)
    assert "left out" not in text(result).lower()  # The old rows still hash into the splits that they had.
    assert listed(project) == (max(withdrawn) + 1, withdrawn | {max(withdrawn) + 1: False})

    assert project("rollback").status == 0
    assert_still_there(old.predictions[current, "savedmodel"], predictions(project, old.new_rows))


@pytest.mark.parametrize("kind", TRAINED)
def test_a_warm_start_takes_up_the_weights_of_the_old_release(upgraded, kind):
    """It learns next to nothing, so only the old weights can carry it past the trivial model."""
    old, project = upgraded(kind)
    current = old.listing["current"]
    then = next(result for result in old.results if result["release"] and result["release"]["version"] == current)
    settings = {"train.warm_start": True, "train.learning_rate": 1e-6, "train.epochs": 1, "train.tune": None}
    pipeline = nighttrain.Pipeline(project.spec_path, store=project.location)
    result = pipeline.run(then["data_date"], set=settings, approve=True)
    assert (result.outcome, result.baseline.version) == ("pushed", current), result.reasons
    # The data is that of the old run, so today's code must find the same splits and give the old model its old scores.
    assert_still_there(then["rows"], result.rows.model_dump())
    assert_still_there(then["metrics"]["candidate"], result.metrics.baseline)
    for_apps = {name for name in files_in(old.release_folder(current)) if not name.startswith("training/")}
    assert for_apps <= files_in(result.release.path).keys()


def test_an_old_rollback_holds_and_can_go_further_back(upgraded):
    old, project = upgraded("table")
    assert listed(project) == (2, {1: False, 2: False, 3: True})
    assert_still_there(old.predictions[2, "savedmodel"], predictions(project, old.new_rows))
    assert project("rollback").status == 0
    assert listed(project) == (1, {1: False, 2: True, 3: True})


def test_an_old_tuning_is_reused(upgraded):
    old, project = upgraded("regression")
    tuning = project.run("--date", NEXT_NIGHT, "--until", "tune")["stages"]["tune"]
    assert tuning["cached"]
    assert files_in(tuning["path"]) == files_in(old.results[0]["stages"]["tune"]["path"])


def test_an_old_pending_run_is_approved_from_the_command_line(upgraded):
    old, project = upgraded("regression")
    pending = old.results[-1]
    approve = ("--date", pending["data_date"], "--approve")
    shown, result = pending, project.run(*approve)
    if result["outcome"] == "pending":
        # The command runs the night again. If today's code makes another model, the user is asked about that one.
        assert listed(project) == (1, {1: False})
        shown, result = result, project.run(*approve)
    assert (result["outcome"], listed(project)) == ("pushed", (2, {1: False, 2: False})), text(result)
    assert Path(result["release"]["tflite"]).read_bytes() == shipped_file(shown)


def test_an_old_request_for_approval_is_answered_in_airflow_even_after_a_prune(upgraded, old_code, todays_code):
    old, project = upgraded("regression")
    pending = old.results[-1]
    run = DagRun(project, pending["data_date"], pending["run_id"])
    waiting = run.execute(old_code, "ApproveOperator")["waiting"]

    assert project("prune", "--keep", 0).status == 0
    run.approve(todays_code, waiting, "ann")
    run.execute(todays_code, "PushOperator")
    result = run.execute(todays_code, "ReportOperator")["returned"]
    assert (result["outcome"], result["release"]["version"]) == ("pushed", 2), text(result)
    assert "ann approved it." in text(result)
    assert Path(result["release"]["tflite"]).read_bytes() == shipped_file(pending)
    assert_still_there(pending["metrics"], result["metrics"])


def test_pruning_an_old_store_removes_only_what_is_no_longer_needed(upgraded):
    old, project = upgraded("table")
    before = files_in(project.location).keys()
    said = project("prune", "--keep", 0)
    assert said.status == 0, said.err
    removed = before - files_in(project.location).keys()
    assert listed(project) == (2, {1: False, 2: False})
    assert any(old.release_folder(3).name in path for path in removed)
    assert any("/artifacts/train/" in path for path in removed)
    assert not any("/runs/" in path for path in removed)
    for runtime in RUNTIMES:
        assert_still_there(old.predictions[2, runtime], predictions(project, old.new_rows, "--runtime", runtime))
    assert project.run("--date", NEXT_NIGHT)["release"]["version"] == 4
