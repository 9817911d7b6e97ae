"""The guide is followed on a copy of the source."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.project import ROOT, customers

GUIDE = "docs/guides/adding-a-stage.md"

DAG_EDGES = """
import json, sys
from nighttrain_airflow import build_dag
print(json.dumps({task.task_id: sorted(task.upstream_task_ids) for task in build_dag(sys.argv[1]).tasks}))
"""


def insert_before(path, anchor, text):
    content = path.read_text()
    assert content.count(anchor) == 1
    path.write_text(content.replace(anchor, text + anchor))


@pytest.fixture
def python(tmp_path):
    """Runs Python on the source as the guide leaves it."""
    source = tmp_path / "source"
    for folder in ("include", "plugins"):
        shutil.copytree(ROOT / folder, source / folder)
    guide = (ROOT / GUIDE).read_text()
    module, entry, operator = re.findall(r"```(?:python\n|diff\n\+)(.*?)```", guide, re.DOTALL)
    (source / "include/nighttrain/stages/balance.py").write_text(module)
    insert_before(source / "include/nighttrain/stages/registry.py", '    Stage("validate"', entry)
    operators = source / "plugins/nighttrain_airflow/operators/stages.py"
    insert_before(operators, "OPERATORS: ", operator + "\n\n")
    insert_before(operators, "        ValidateOperator,\n", "        BalanceOperator,\n")

    def run(*arguments):
        paths = {"PYTHONPATH": f"{source / 'include'}:{source / 'plugins'}", "AIRFLOW_HOME": str(tmp_path / "airflow")}
        ran = subprocess.run([sys.executable, *arguments], env=os.environ | paths, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return run


def test_the_stage_of_the_guide_runs_from_the_command_and_stands_beside_the_others_in_the_dag(project, python):
    project.write_spec()
    rows = customers()
    project.write("data.csv", rows.drop(rows.index[rows["left"] == "yes"][40:]))
    command = ["-m", "nighttrain", "run", project.spec_path, "--until", "validate", "--json"]
    result = json.loads(python(*command, "--store", project.location))
    assert list(result["stages"]) == ["ingest", "balance", "validate", "report"]
    assert "The rarest class has only 5% of the rows." in result["warnings"]

    upstream = json.loads(python("-c", DAG_EDGES, project.spec_path).splitlines()[-1])
    assert upstream["balance"] == upstream["validate"] == ["ingest"]
    assert upstream["report"] == ["balance", "push"]
