"""The class probabilities, the id and the classes' own type."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import nighttrain
from nighttrain.errors import DataError
from nighttrain.features.schema import Input
from nighttrain.prediction.handles import Model
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.regression.task import Regression
from nighttrain.tasks.signature import Signature
from tests.manual import example
from tests.project import customers, text


def model_with(project, task, run, data=None):
    """A model of the one column x, with a function in place of its file."""
    project.write_spec(data)
    signature = Signature(inputs=(Input(name="x", column="x", type="number"),), label="left", timezone="UTC", task=task)
    return Model(1, None, {}, None, project.spec, signature, None, {"tflite": run})


def classifier(project, classes, data=None):
    """The nearer a class's index is to x, the likelier the class is."""

    def run(feed):
        scores = np.exp(-np.abs(feed["x"][:, None] - np.arange(len(classes))))
        return {"probabilities": (scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)}

    return model_with(project, Classification(classes=classes, counts=(1,) * len(classes)), run, data)


def test_the_manuals_example_ranks_customers_by_the_probability_of_one_class(released, monkeypatch):
    rows = customers(300, seed=1)
    released.write("new.csv", rows)
    released.write("churn.yaml", released.spec_path.read_text())
    monkeypatch.chdir(released.folder)
    monkeypatch.setenv("NIGHTTRAIN_STORE", released.location)
    exec(example("docs/predictions.md", "predict_proba"), names := {})
    written = pd.DataFrame(released.predict("new.csv"))[["probability_no", "probability_yes"]].astype(float)
    assert roc_auc_score(rows["left"], written["probability_yes"]) > 0.95
    assert written.sum(axis=1).tolist() == pytest.approx([1] * 300, abs=1e-6)
    assert names["customers"]["risk"].tolist() == pytest.approx(written["probability_yes"].tolist(), abs=1e-3)


def test_very_many_classes_give_the_likeliest_few_and_predict_proba_gives_all(project):
    model, rows = classifier(project, tuple(map(str, range(300)))), pd.DataFrame({"x": [41.2]})
    predicted = model.predict(rows, typed=True)
    assert predicted.shape == (1, 13)
    assert [predicted[f"top_{rank}_class"][0] for rank in range(1, 6)] == [41, 42, 40, 43, 39]
    probabilities = model.predict_proba(rows)
    assert (probabilities.shape, probabilities["42"][0]) == ((1, 300), predicted["top_2_probability"][0])


@pytest.mark.parametrize(
    ("classes", "typed"),
    [
        (("-1", "1"), [-1, 1]),
        (("false", "true"), [False, True]),
        (("0.5", "2"), [0.5, 2.0]),
        (("007", "1"), ["007", "1"]),
        (("1", "inf"), ["1", "inf"]),
    ],
)
def test_classes_come_in_the_labels_own_type_on_request(project, classes, typed):
    model, rows = classifier(project, classes), pd.DataFrame({"x": [0, 1, "?!"]}, index=[7, 7, 3])
    assert model.predict(rows[:2])["prediction"].tolist() == list(classes)
    for given in (rows[:2], rows):
        predicted = model.predict(given, typed=True)["prediction"].dropna().tolist()
        assert (predicted, list(map(type, predicted))) == (typed, list(map(type, typed)))
    assert model.predict_proba(rows[:2], typed=True).idxmax(axis=1).tolist() == typed


def test_predict_proba_reports_an_unreadable_row_and_refuses_a_regression(project, caplog):
    rows = pd.DataFrame({"x": [0, "old"]}, index=["a", "b"])
    assert classifier(project, ("no", "yes")).predict_proba(rows).isna().all(axis=1).to_dict() == {"a": 0, "b": 1}
    assert 'expected a number, got "old"' in caplog.text
    with pytest.raises(nighttrain.SpecError, match="predict_proba is for classification"):
        model_with(project, Regression(mean=0, deviation=1), None).predict_proba(rows)


def test_the_id_is_copied_as_it_is_written_even_for_a_row_with_an_error(project, caplog):
    model = classifier(project, ("no", "yes"), {"id": "customer"})
    predicted = model.predict(
        project.write("new.csv", "Customer,x\n007,0\nNA,1\n1.0,old\n9007199254740993,1\nA5,1,2\n")
    )
    assert list(predicted)[:2] == ["customer", "prediction"]
    assert predicted["customer"].tolist() == ["007", "NA", "1.0", "9007199254740993", "A5"]
    assert model.predict(pd.DataFrame({"customer": [5, 3], "x": [0, 1]}))["customer"].tolist() == [5, 3]
    assert model.predict(pd.DataFrame({"x": [0]}))["customer"].isna().all()
    assert 'has no column "customer"' in caplog.text


@pytest.mark.parametrize(
    ("data", "status", "message"),
    [
        ({"id": "agee"}, 3, 'data.id names "agee", and there is no such column. Did you mean "age"?'),
        ({"id": "LEFT"}, 2, "cannot also be the id"),
        ({"id": "age", "add": ["age"]}, 2, "never a feature"),
    ],
)
def test_an_id_that_cannot_be_one_is_refused(project, data, status, message):
    project.customers(data)
    assert message in text(project.run("--until", "ingest", status=status))


def test_an_id_may_not_hide_a_column_of_the_predictions(project):
    with pytest.raises(nighttrain.SpecError, match="Rename the id column"):
        classifier(project, ("no", "yes"), {"id": "error"}).predict(pd.DataFrame({"x": [0]}))


def test_naming_an_input_as_the_id_keeps_the_contract_and_the_model_ignores_it(project):
    rows = customers().assign(number=range(1500))
    project.write("data.csv", rows)
    project.write_spec(evaluate={"tolerance": 0.1})
    assert "Name it as data.id" in text(first := project.run("--date", "2024-03-01"))
    project.write_spec({"id": "number"}, evaluate={"tolerance": 0.1})
    result = project.run("--date", "2024-03-02")
    assert (result["outcome"], result["contract"], result["rows"]) == ("pushed", 1, first["rows"])
    assert {each["feature"] for each in result["importance"]} == {"age", "plan", "spend"}
    project.write("new.csv", rows.loc[[0, 0]].assign(number=[1, 99_999]))
    one, other = project.predict("new.csv", "--runtime", "tflite")
    assert (one.pop("number"), other.pop("number"), one) == ("1", "99999", other)


def test_a_frame_whose_rows_all_lack_an_optional_key_is_predicted_as_it_is_among_others(project):
    rows = customers().to_dict("records")
    for number, row in enumerate(rows):
        row["extra"] = {"visits": number % 5} | ({"promo": number % 7} if number % 2 else {})
    project.write("data.json", json.dumps(rows))
    project.write_spec({"source": "data.json"})
    project.run()
    model = nighttrain.Pipeline(project.spec_path, store=project.location).release()
    alone, together = (model.predict(pd.DataFrame(rows[:count]), runtime="tflite") for count in (1, 2))
    assert alone["probability"][0] == pytest.approx(together["probability"][0])
    with pytest.raises(DataError, match=r'needs "extra\.visits"'):
        model.predict(pd.DataFrame([rows[1] | {"extra": {"promo": 1}}]))
