import subprocess
import sys

import pytest
import yaml

from tests.pipeline import sums
from tests.project import Project

RUN = """
import kfp.components, kfp.local
kfp.local.init(kfp.local.SubprocessRunner(use_venv=False), pipeline_root="outputs")
print("OUTCOME", kfp.components.load_component_from_file("pipeline.yaml")(data_date="2024-03-01").output)
"""


@pytest.mark.slow
def test_kfp_loads_the_file_and_its_runner_takes_it_to_the_release_that_the_command_makes(project, released):
    project.write("sums.py", sums.CODE)
    project.customers(push={"checks": sums.CHECKS})
    compiled = project("kubeflow", "--image", "my-image", "--output", project.folder / "pipeline.yaml")
    assert (compiled.status, "is not a bucket" in compiled.err) == (0, True), compiled.err

    pipeline = yaml.safe_load((project.folder / "pipeline.yaml").read_text())
    assert set(pipeline["root"]["inputDefinitions"]["parameters"]) == {"data_date", "force", "store"}
    types = {
        name: {
            a["artifactType"]["schemaTitle"]
            for a in pipeline["components"][task["componentRef"]["name"]]["outputDefinitions"]["artifacts"].values()
        }
        for name, task in pipeline["root"]["dag"]["tasks"].items()
    }
    assert types.keys() == {"ingest", "validate", "train", "evaluate", "export", "first", "second", "push", "report"}
    assert [types[name] for name in ("ingest", "export", "report")] == [
        {"system.Dataset"},
        {"system.Model", "system.Metrics"},
        {"system.HTML"},
    ]

    elsewhere = Project(project.folder / "elsewhere")
    elsewhere.write("pipeline.yaml", (project.folder / "pipeline.yaml").read_bytes())
    (project.folder / "sums.py").unlink()  # The file carries it.
    done = subprocess.run([sys.executable, "-c", RUN], cwd=elsewhere.folder, capture_output=True, text=True)
    assert "OUTCOME pushed" in done.stdout, done.stdout[-3000:] + done.stderr[-3000:]
    ours, theirs = project.history.current, released.history.current
    assert (ours.entry.model_id, ours.entry.data_date) == (theirs.entry.model_id, theirs.entry.data_date)
    # The files' bytes may differ, in the id that the converter gives to a lookup table.
    assert project.predict("data.csv", "--runtime", "tflite") == released.predict("data.csv", "--runtime", "tflite")
    sums.check_lineage(project)
    assert "Pushed release 1" in next(elsewhere.folder.glob("outputs/*/report/page")).read_text()
    assert "tflite_accuracy" in next(elsewhere.folder.glob("outputs/*/export/executor_output.json")).read_text()
