"""Detection and generation as DAGs."""

from pathlib import Path

import pytest

from tests.airflow_front.direct import DirectRun
from tests.project import STAGES
from tests.scenes import as_coco, scenes

pytestmark = pytest.mark.slow


def write_detection(project):
    for name, content in as_coco(scenes(100)).items():
        project.write(f"scenes/{name}", content)
    data = {"source": "scenes", "label": None, "image_size": [32, 48], "split": {"test": 0.25}}
    project.write_spec(data, task="detection", model={"kind": "cnn"}, train={"epochs": 5})


def write_generation(project):
    data = {"source": "example:digits", "label": None}
    project.write_spec(data, task="generation", train={"epochs": 4, "batch_size": 32})


@pytest.mark.parametrize(("write", "metric"), [(write_detection, "map50"), (write_generation, "kernel_distance")])
def test_the_dag_releases_a_tflite_file(project, write, metric):
    write(project)
    run = DirectRun(project).proceed()
    assert (run.states, run.result["outcome"]) == (dict.fromkeys(STAGES, "success"), "pushed"), run.result["reasons"]
    assert run.result["metrics"]["tflite"][metric] == pytest.approx(
        run.result["metrics"]["candidate"][metric], abs=0.01
    )
    assert Path(run.result["release"]["tflite"]).is_file()
