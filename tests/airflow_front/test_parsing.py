import json
import os
import shutil
import subprocess
import sys

import pytest

from nighttrain.pipeline.run import Run
from tests.airflow_front.environments import python_without
from tests.project import ROOT, STAGES

PARSE = """
import json, sys
from airflow.dag_processing.dagbag import DagBag
from airflow import plugins_manager
bag = DagBag(sys.argv[1])
tasks = {name: [task.task_id for task in dag.topological_sort()] for name, dag in bag.dags.items()}
keys = ("queue", "pool", "executor_config", "execution_timeout")
settings = {n: {t.task_id: {key: getattr(t, key) for key in keys} for t in dag.tasks} for n, dag in bag.dags.items()}
plugins = [plugin for plugin in plugins_manager.get_plugin_info() if plugin["name"] == "nighttrain"]
tabs = [view["destination"] for plugin in plugins for view in plugin["external_views"]]
errors = bag.import_errors | plugins_manager.get_import_errors()
loaded = {"modules": list(sys.modules), "from": sys.modules["nighttrain"].__file__}
print(json.dumps({"tasks": tasks, "settings": settings, "tabs": tabs, "errors": errors, **loaded}, default=str))
"""
EXAMPLES = [path.stem for path in (ROOT / "include/pipelines").glob("*.yaml")]
HEAVY = ("tensorflow", "keras", "ai_edge_litert", "google.cloud.", "google.auth", "pandas", "pyarrow", "sklearn")


def environment(home):
    return os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}


def parse(folder, home, python=sys.executable):
    done = subprocess.run(
        [python, "-c", PARSE, folder], env=environment(home), cwd=home, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_dag_folder_parses_without_heavy_imports_or_a_store(tmp_path):
    parsed = parse(ROOT / "dags", tmp_path)
    assert parsed["errors"] == {}
    assert parsed["tasks"].keys() == {*EXAMPLES, "hand_wired"}
    assert parsed["tasks"]["digits"] == ["ingest", "validate", "train", "evaluate", "export", "push", "report"]
    assert [module for module in parsed["modules"] if module.startswith(HEAVY)] == []
    assert not (tmp_path / ".nighttrain").exists()


@pytest.mark.slow
def test_the_three_folders_work_when_copied_into_an_airflow_without_nighttrain_installed(tmp_path):
    for name in ("dags", "plugins", "include"):
        shutil.copytree(ROOT / name, tmp_path / name)
    python = python_without(tmp_path / "venv", "nighttrain")
    parsed = parse(tmp_path / "dags", tmp_path, python)
    assert (parsed["errors"], len(parsed["tasks"])) == ({}, len(EXAMPLES) + 1)
    assert parsed["from"].startswith(str(tmp_path))
    assert parsed["tabs"] == ["nav", "dag", "dag_run"]

    for command in (["db", "migrate"], ["dags", "test", "breast_cancer"]):
        done = subprocess.run(
            [python, "-m", "airflow", *command], env=environment(tmp_path), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert list(tmp_path.glob(".nighttrain/breast_cancer/releases/1-*/model.tflite"))


def test_the_plugin_loads_once_when_nighttrain_is_both_installed_and_copied(tmp_path):
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins")
    parsed = parse(ROOT / "dags", tmp_path)
    assert (parsed["errors"], parsed["tabs"]) == ({}, ["nav", "dag", "dag_run"])


RUN_STAGES = """
import datetime, sys
from nighttrain.pipeline.run import Run
from nighttrain.spec import load_spec
from nighttrain.store import open_store
store = open_store("store", "churn")
run = Run.find(store, "night") or Run.start("churn", store, datetime.date(2024, 3, 1), run_id="night")
for stage in sys.argv[1:]:
    print(run.report().outcome if stage == "report" else run.execute(load_spec("spec.yaml"), stage).result.outcome)
"""


def test_a_worker_without_tensorflow_does_all_other_stages_and_says_what_it_lacks(project):
    project.customers()
    python = python_without(project.folder / "venv", "tensorflow", "keras", "tensorboard")

    def light(*stages):
        return subprocess.run([python, "-c", RUN_STAGES, *stages], cwd=project.folder, capture_output=True, text=True)

    assert "needs tensorflow, which is not installed here" in light("ingest", "validate", "train").stderr
    run = Run.find(project.store, "night")
    for stage in ("train", "evaluate", "export"):
        run.execute(project.spec, stage)
    assert light("push", "report").stdout.split() == ["pushed", "pushed"]
    assert "tensorflow" in project.history.current.manifest.lineage.libraries


def test_the_spec_shapes_the_dag(project):
    workers = {"queue": "gpu", "pool": "heavy", "executor_config": {"pod_template_file": "gpu.yaml"}}
    airflow = {"tensorflow": workers, "timeout_hours": 2, "ingest_tasks": 3, "assets": ["s3://in/rides"]}
    project.write_spec({"source": "{date}.csv", "wait_hours": 4}, airflow=airflow, push={"approval": True})
    (project.folder / "dag.py").write_text(
        f"from nighttrain_airflow import build_dag\ndag = build_dag({str(project.spec_path)!r})"
    )
    parsed = parse(project.folder / "dag.py", project.folder)
    assert parsed["tasks"]["churn"] == ["partitions", "ingest", "monitor", *STAGES[1:5], "approve", "push", "report"]
    settings = parsed["settings"]["churn"]
    with_tensorflow = {name for name, task in settings.items() if workers.items() <= task.items()}
    assert with_tensorflow == {"train", "evaluate", "export"}
    assert [settings[name]["execution_timeout"] for name in ("ingest", "train")] == ["6:00:00", "2:00:00"]
