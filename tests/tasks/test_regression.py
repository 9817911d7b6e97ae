"""The scale on which a regression learns its label."""

import numpy as np
import pandas as pd
import pytest

from nighttrain.errors import DataError
from nighttrain.stages.train.planning import planned_model
from tests.project import text

RANDOM = np.random.default_rng(0)
SIZE, VISITS, NOISE = RANDOM.normal(size=(3, 2000))
SPEND = np.exp(3 + 1.2 * SIZE + 0.6 * VISITS + 0.2 * NOISE)
CLAIMS = RANDOM.poisson(np.exp(1.2 * SIZE - 1.5)) * RANDOM.gamma(8, 100, 2000)


def write(project, labels, **train):
    project.write("data.csv", pd.DataFrame({"size": SIZE, "visits": VISITS, "left": labels}))
    project.write_spec({"split": {"test": 0.25}}, task="regression", train={"epochs": 10} | train)


def planned(project, before=None):
    return planned_model(project.spec, project.ingest(), before)[1]


@pytest.mark.parametrize(
    ("labels", "scale"),
    [(SPEND, "log"), (CLAIMS, "log"), (SPEND - 30, "linear"), (np.append(50 + SIZE[3:], [1e6] * 3), "linear")],
    ids=["long tail", "mostly zeros", "some negative", "outliers"],
)
def test_the_scale_follows_the_labels(project, labels, scale):
    write(project, labels)
    assert planned(project).task.scale == scale


def test_a_release_keeps_its_scale_and_is_offered_the_other(project):
    write(project, SPEND, label_scale="linear")
    before = planned(project)
    write(project, SPEND)
    task = planned(project, before).task
    assert (before.task.warnings, task.scale, task.never_negative) == ((), "linear", True)
    assert "Set train.label_scale to log" in task.warnings[0]


def test_the_log_scale_refuses_negative_labels(project):
    write(project, SIZE, label_scale="log")
    with pytest.raises(DataError, match="needs labels of 0 or more"):
        planned(project)


def predictions(project):
    result = project.run("--set", "export.quantization=[float16, int8]")
    assert result["outcome"] == "pushed", text(result)
    return np.array([float(row["prediction"]) for row in project.predict("data.csv", "--runtime", "savedmodel")])


@pytest.mark.slow
def test_small_labels_are_predicted_as_well_as_large_ones(project):
    write(project, SPEND)
    errors = np.abs(predictions(project) / SPEND - 1)
    assert np.median(errors[np.median(SPEND) > SPEND]) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("scale", ["log", "linear"])
def test_predictions_are_never_negative_and_add_up_to_the_labels(project, scale):
    write(project, CLAIMS, label_scale=scale)
    predicted = predictions(project)
    assert predicted.min() >= 0
    assert predicted.mean() == pytest.approx(CLAIMS.mean(), rel=0.25)
