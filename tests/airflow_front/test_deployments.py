"""Tasks that share little: no triggerer, no disk, or no TensorFlow left warm."""

import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.sdk.exceptions import AirflowTaskTimeout
from airflow.sdk.execution_time.task_runner import TaskRunnerMarker

from benchmarks.packaging import build_wheel
from nighttrain import worker
from nighttrain.pipeline.run import Run
from nighttrain.stages import evaluate
from nighttrain_airflow import listeners
from tests.airflow_front.direct import DirectRun
from tests.airflow_front.environments import python_without
from tests.manual import example
from tests.project import QUICK, ROOT, STAGES, VERTEX, Project, customers, text
from tests.test_packaging import OFFLINE

ONE_TASK = """
import json, sys
from pathlib import Path
from tests.airflow_front.direct import DirectRun
from tests.project import Project
import nighttrain_airflow
assert "site-packages" in nighttrain_airflow.__file__
dags, store, task = sys.argv[1:]
run = DirectRun(Project(Path(dags), store))
run.id = "manual__1"
run.execute(task)
print(json.dumps([run.states[task], run.logs[task], run.xcoms[task].get("return_value")]))
"""


def until_train(project):
    run = DirectRun(project)
    for task in STAGES[:3]:
        run.execute(task)
    return run


def test_the_tasks_after_train_need_no_tensorflow(project, monkeypatch):
    project.customers()
    run = until_train(project)
    monkeypatch.setattr(worker.TENSORFLOW, "_connection", lambda *_: pytest.fail("TensorFlow was started."))

    run.proceed()

    assert (run.states, run.result["outcome"]) == (dict.fromkeys(STAGES, "success"), "pushed")
    assert "for the trivial model" in run.logs["evaluate"]


def test_work_that_was_done_ahead_is_reported_with_its_time_and_not_as_reused(project):
    project.customers()
    run = until_train(project)
    ahead = Run.find(project.store, run.id).record.built_ahead

    stages = run.proceed().result["stages"]

    assert (stages["evaluate"]["cached"], stages["export"]["cached"]) == (False, False)
    assert stages["evaluate"]["seconds"] + stages["export"]["seconds"] >= sum(ahead.values()) > 0
    assert run.clear("evaluate").result["stages"]["evaluate"]["cached"]


def test_train_succeeds_if_its_time_runs_out_while_it_builds_ahead(project, monkeypatch):
    def time_out(*_):
        raise AirflowTaskTimeout

    project.customers()
    with monkeypatch.context() as patch:
        patch.setattr(evaluate, "evaluate", time_out)
        run = until_train(project)

    assert run.proceed().result["outcome"] == "pushed"


def test_a_task_does_its_own_work_if_what_was_built_ahead_is_gone_or_outdated(project):
    project.customers()
    run = until_train(project)
    project.write_spec(evaluate={"limits": {"accuracy": {"min": 0.999}}})

    run.proceed()

    assert (run.result["outcome"], run.result["stages"]["evaluate"]["cached"]) == ("rejected", False)


def test_an_error_in_work_done_ahead_fails_its_own_task_and_not_train(project):
    project.customers(evaluate={"slices": [{"column": "plan", "edges": [1]}]})

    run = DirectRun(project).proceed()

    assert (run.states["train"], run.states["evaluate"]) == ("success", "failed")


def test_without_deferral_a_task_waits_for_late_data_on_its_worker(project):
    project.customers({"ready_file": "_SUCCESS", "wait_hours": 3 / 3600}, airflow={"deferrable": False})
    threading.Timer(1, project.write, ["_SUCCESS", ""]).start()

    run = DirectRun(project, run_after=datetime.now(UTC)).execute("ingest")

    assert run.states == {"ingest": "success"}


@pytest.mark.slow
def test_without_deferral_training_waits_for_its_job_on_the_worker(tmp_path, in_a_bucket, vertex):
    project = Project(tmp_path, in_a_bucket)
    project.customers(train=QUICK | {"vertex": VERTEX}, airflow={"deferrable": False})

    run = DirectRun(project).proceed()

    assert (run.result["outcome"], len(vertex.jobs)) == ("pushed", 1)


def test_on_cloud_composer_a_store_on_a_disk_is_refused_at_once(project, monkeypatch):
    project.customers()
    monkeypatch.setenv("COMPOSER_ENVIRONMENT", "nightly")

    run = DirectRun(project).execute("ingest")
    project.location = str(project.folder / "the disk of another worker")
    run.proceed()

    assert (run.states["ingest"], run.tries["ingest"]) == ("failed", 1)
    assert "NIGHTTRAIN_STORE to gs://" in text(run.result)


def test_on_cloud_composer_an_output_on_a_disk_is_refused_at_once(tmp_path, in_a_bucket, monkeypatch):
    project = Project(tmp_path, in_a_bucket)
    project.customers(push={"serving_dir": "serving"})
    monkeypatch.setenv("COMPOSER_ENVIRONMENT", "nightly")

    run = DirectRun(project).proceed()

    assert (run.result["outcome"], "push.serving_dir is" in text(run.result)) == ("stopped", True)


def test_a_task_that_inherits_the_preload_setting_starts_no_fork_server_of_its_own(monkeypatch):
    monkeypatch.setenv("AIRFLOW__NIGHTTRAIN__PRELOAD", "True")

    listeners.on_starting(TaskRunnerMarker())

    assert worker.TENSORFLOW._fork_server is None


def test_the_dag_files_of_the_composer_guide_make_a_dag_of_each_spec_and_show_a_broken_one(tmp_path):
    Project(tmp_path / "dags/pipelines", str(tmp_path / "store")).customers()
    (tmp_path / "dags/nighttrain_dags.py").write_text(example("docs/guides/composer.md", "load_dags"))
    (tmp_path / "dags/nighttrain_checks.py").write_text(example("docs/guides/composer.md", "check_specs"))
    (tmp_path / "dags/pipelines/broken.yaml").write_text("name: broken\ntask: regression\ntrian: {}\n")

    parsed = DagBag(tmp_path / "dags")

    (error,) = parsed.import_errors.values()
    assert (list(parsed.dags), "broken.yaml" in error) == (["churn"], True)


def test_a_worker_that_does_not_see_the_store_says_what_to_do(project, tmp_path):
    project.customers()
    run = DirectRun(project).execute("ingest")
    project.location = str(tmp_path / "another disk")

    run.execute("validate")

    assert run.states["validate"] == "failed"
    assert "If they share no disk, set NIGHTTRAIN_STORE" in run.logs["validate"]


@pytest.mark.slow
def test_the_shape_of_cloud_composer_reaches_a_release(tmp_path, gcs, in_a_bucket):
    """The wheel is installed, the spec is under dags/, and each task has a process and a disk of its own."""
    python, uv = python_without(tmp_path / "python", "nighttrain"), Path(sys.executable).with_name("uv")
    subprocess.run(
        [uv, "pip", "install", "-q", "--no-deps", "--python", python, build_wheel(tmp_path, OFFLINE)],
        check=True,
        env=OFFLINE,
    )
    dags, source = Project(tmp_path / "dags", in_a_bucket), f"{gcs.new_bucket()}/data.csv"
    gcs.put(source, customers().to_csv(index=False))
    dags.write_spec({"source": source}, airflow={"deferrable": False})
    (dags.folder / "tests").symlink_to(ROOT / "tests")
    paths = os.pathsep.join([str(ROOT / "tests/loopback"), str(dags.folder)])

    for task in STAGES:
        (disk := tmp_path / task).mkdir()
        environment = os.environ | {"PYTHONPATH": paths, "XDG_CACHE_HOME": str(disk), "COMPOSER_ENVIRONMENT": "nightly"}
        command = [python, "-c", ONE_TASK, dags.folder, in_a_bucket, task]
        done = subprocess.run(command, cwd=disk, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        state, log, returned = json.loads(done.stdout.splitlines()[-1])
        assert state == "success", log

    assert (returned["outcome"], dags.history.current.version) == ("pushed", 1)


def test_clearing_ingest_after_a_push_releases_again_only_if_the_data_was_corrected(project):
    project.customers(evaluate={"tolerance": 0.5})
    run = DirectRun(project).proceed()

    repeated = run.clear("ingest").result["release"]["version"]
    project.write("data.csv", customers(seed=1))
    corrected = run.clear("ingest").result["release"]["version"]

    assert (repeated, corrected) == (1, 2)
