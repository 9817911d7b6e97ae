from importlib import metadata

import pytest

from tests.project import VERTEX, command


@pytest.fixture(autouse=True)
def no_airflow(monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))


def checks_of(said):
    return {check["check"]: (check["status"], check["message"]) for check in said.json["checks"]}


def test_a_sound_installation_passes_and_nothing_is_left_behind(project):
    project.customers()

    said = project("doctor", "--json")

    statuses = {name: status for name, (status, _) in checks_of(said).items() if name != "backbone"}
    assert (said.status, said.json["ok"]) == (0, True)
    assert statuses == {"plugin": "skipped", "triggerer": "skipped"} | dict.fromkeys(
        ("versions", "runtimes", "store", "spec churn"), "ok"
    )
    assert sorted(path.name for path in project.folder.iterdir()) == ["data.csv", "spec.yaml"]


def test_every_problem_is_named_and_none_hides_another(project, monkeypatch):
    project.customers(train={"vertex": VERTEX}, model={"backbone": "./nowhere"})
    project.write("broken.yaml", "name: broken\ntask: regression\ndata: {sauce: data.csv}\n")
    monkeypatch.setattr(metadata, "requires", lambda name: ["numpy<1", "no-such-library"])

    said = command("doctor", project.folder, "--store", project.location, "--json")

    problems = {name: message for name, (status, message) in checks_of(said).items() if status == "problem"}
    assert (said.status, set(problems)) == (3, {"versions", "backbone", "spec churn", "spec"})
    assert "must be <1; no-such-library is missing" in problems["versions"]


def test_with_cloud_a_missing_permission_is_named(project, gcs, in_a_bucket):
    gcs.fail("upload", 403)

    without, with_cloud = (command("doctor", "--store", in_a_bucket, "--json", *more) for more in ([], ["--cloud"]))

    assert checks_of(without)["store"][0] == "skipped"
    assert "roles/storage.objectUser" in checks_of(with_cloud)["store"][1]
