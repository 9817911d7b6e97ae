"""Detection and generation as DAGs on the real scheduler."""

from pathlib import Path

import pytest

from nighttrain.pipeline import STAGES
from tests.scenes import as_coco, scenes

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]

PIPELINES = {
    "detection": {
        "files": {f"scenes/{name}": content for name, content in as_coco(scenes(100)).items()},
        "data": {"source": "scenes", "label": None, "image_size": [32, 48], "split": {"test": 0.25}},
        "model": {"kind": "cnn"},
        "train": {"epochs": 5},
    },
    "generation": {
        "files": {},
        "data": {"source": "example:digits", "label": None},
        "train": {"epochs": 4, "batch_size": 32},
    },
}


@pytest.mark.parametrize(("task", "metric"), [("detection", "map50"), ("generation", "kernel_distance")])
def test_the_dag_releases_a_tflite_file(scheduler, task, metric):
    scheduler.add(task, task=task, **PIPELINES[task])
    run = scheduler.run(task)
    assert (run.state, run.result["outcome"]) == ("success", "pushed"), run.result["reasons"]
    assert {run.states[stage] for stage in STAGES} == {"success"}
    assert run.result["metrics"]["tflite"][metric] == pytest.approx(
        run.result["metrics"]["candidate"][metric], abs=0.01
    )
    assert Path(run.result["release"]["tflite"]).is_file()
