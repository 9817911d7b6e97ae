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
        ("versions", "runtimes", "store", "spec churn", "data churn"), "ok"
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


def test_data_that_cannot_be_found_is_a_problem(project, gcs):
    bucket = gcs.new_bucket()
    gcs.put(f"{bucket}/days/2024-03-01/rows.csv", "age,left\n30,yes\n")
    found = {}
    for source in (f"{bucket}/days/{{date}}/*.csv", f"{bucket}/nights/{{date}}/*.csv", "missing.csv"):
        project.write_spec({"source": source}, cloud={"gcp_conn_id": "mine"})
        found[source] = checks_of(project("doctor", "--cloud", "--json"))

    assert [checks["data churn"][0] for checks in found.values()] == ["ok", "problem", "problem"]
    assert found["missing.csv"]["credentials churn"][0] == "warning"


def test_inside_an_airflow_task_it_checks_the_store_of_the_tasks_and_leaves_the_database_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "airflow-db-not-allowed:///")
    monkeypatch.delenv("NIGHTTRAIN_STORE", raising=False)

    said = command("doctor", "--json")

    checks = checks_of(said)
    assert (said.status, checks["plugin"][0], checks["triggerer"][0]) == (0, "skipped", "skipped")
    assert checks["store"][1].startswith(str(tmp_path / "airflow/.nighttrain"))


def test_a_missing_package_and_an_output_that_cannot_be_written_are_problems(project):
    project.write("mine.py", "import no_such_package\n\ndef build(inputs, spec):\n    return inputs\n")
    messages = []
    for sections in ({"model": {"function": "mine:build"}}, {"push": {"serving_dir": "/proc/serving"}}):
        project.customers(**sections)
        status, message = checks_of(project("doctor", "--json"))["spec churn"]
        messages.append(f"{status}: {message}")

    assert (messages[0].startswith("problem"), "no_such_package" in messages[0]) == (True, True)
    assert messages[1].startswith("problem: push.serving_dir is /proc/serving")
