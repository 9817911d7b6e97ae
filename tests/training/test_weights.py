"""Row weights and class weights, from the spec to the released file."""

import numpy as np
import pandas as pd
import pytest

from tests.project import customers, text


def test_heavy_rows_decide_what_the_model_learns_and_how_it_scores(project):
    """Half of the rows say the opposite of the others, and have next to no weight."""
    rows = customers(3000)
    light = np.arange(len(rows)) % 2 == 1
    rows.loc[light, "left"] = rows["left"].map({"yes": "no", "no": "yes"})
    project.write("data.csv", rows.assign(exposure=np.where(light, 1, 500)))
    project.write_spec({"weight": "exposure"}, train={"epochs": 6})

    result = project.run()

    assert result["metrics"]["tflite"]["accuracy"] > 0.85
    assert [item.name for item in project.history.current.manifest.model.signature.inputs] == ["age", "plan", "spend"]
    project.write("new.csv", customers(300, seed=1).drop(columns="left"))
    predicted = [row["prediction"] for row in project.predict("new.csv")]
    assert np.mean(predicted == customers(300, seed=1)["left"]) > 0.85


def test_a_row_without_a_usable_weight_is_skipped_with_its_place(project):
    rows = customers(300).assign(exposure="1.5")
    rows.loc[[3, 7], "exposure"] = ["-2", ""]
    project.write("data.csv", rows)
    project.write_spec({"weight": "exposure"})

    examples = project.ingest()

    assert examples.summary.rows["skipped"] == 2
    assert 'line 5, column "exposure": expected a weight of 0 or more, got -2.' in " ".join(examples.summary.warnings)


def test_weights_that_are_all_zero_are_refused(project):
    project.write("data.csv", customers(300).assign(exposure=0))
    project.write_spec({"weight": "exposure"})

    assert 'The weight "exposure" is 0 in every training row' in text(project.run(status=3))


def test_class_weights_move_the_answer_and_leave_the_probabilities_calibrated(project):
    random = np.random.default_rng(0)
    risk = random.normal(size=8000)
    left = random.random(len(risk)) < 1 / (1 + np.exp(2 - 1.5 * risk))
    project.write("data.csv", pd.DataFrame({"risk": risk, "left": np.where(left, "yes", "no")}))
    project.write_spec(train={"epochs": 8, "class_weights": {"yes": 9}, "calibrate": False})
    project.run()

    predictions = pd.DataFrame(project.predict("data.csv"))

    probabilities = predictions["probability_yes"].astype(float)
    assert probabilities.mean() == pytest.approx(left.mean(), abs=0.02)
    assert ((predictions["prediction"] == "yes") == (probabilities > 0.1)).mean() > 0.999


def test_a_class_weight_for_an_unknown_class_is_refused(project):
    project.customers(train={"class_weights": {"yess": 3}})

    said = project("check")

    assert said.status != 0
    assert 'train.class_weights names "yess"' in said.out + said.err
