"""Parts of the Airflow front that need no scheduler."""

import os
import subprocess
import sys

from nighttrain.releases.promotion import promote
from nighttrain.store import open_store
from tests.project import ROOT
from tests.releases.proposals import propose

EVENTS = """
import sys
from nighttrain.pipeline.context import reference
from nighttrain.pipeline.record import Step
from nighttrain.pipeline.run import Run
from nighttrain.releases.history import History
from nighttrain.store import open_store
from nighttrain_airflow import PushOperator

class Events:
    def add(self, asset, extra):
        print("EVENT", extra["version"])

store, push = open_store(sys.argv[1], "p"), PushOperator(spec="p.yaml")
for release in History.read(store).releases:
    run = Run.start("p", store, release.entry.data_date)
    step = Step(outcome="pushed", release=reference(release))
    push._conclude({"outlet_events": {push.outlets[0]: Events()}}, run, step)
"""


def with_airflow(home, script):
    environment = os.environ | {"AIRFLOW_HOME": str(home / "airflow")}
    return subprocess.run(
        [sys.executable, "-c", script, home], env=environment, cwd=ROOT, capture_output=True, text=True
    )


def test_a_cleared_push_of_a_release_that_is_no_longer_current_makes_no_asset_event(tmp_path):
    store = open_store(str(tmp_path), "p")
    for night in (1, 2):
        promote(store, propose(store, f"run{night}", night))
    done = with_airflow(tmp_path, EVENTS)
    assert [line for line in done.stdout.splitlines() if line.startswith("EVENT")] == ["EVENT 2"], done.stderr


def test_a_reviewed_schema_beside_the_specs_is_no_broken_spec_even_without_a_label(project):
    project.write("labelled.yaml", "label: left\ncolumns: {left: category}\n")
    project.write("unlabelled.yaml", "columns: {image: image}\n")
    project.write("broken.yaml", "label: left\n")
    said = with_airflow(project.folder, "import sys, nighttrain_airflow; nighttrain_airflow.check_specs(sys.argv[1])")
    assert ("broken.yaml" in said.stderr, "labelled.yaml" in said.stderr) == (True, False), said.stderr
