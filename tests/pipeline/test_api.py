import datetime

import pandas as pd
import pytest

import nighttrain
from tests.manual import example
from tests.project import customers


def test_the_manuals_notebook(project, monkeypatch):
    project.write("data.csv", customers())
    monkeypatch.chdir(project.folder)
    exec(example("docs/reference/python.md", "nighttrain.Pipeline(spec)"), names := {})
    pipeline, result = names["pipeline"], names["result"]
    assert pipeline.release().predict(names["new"])["prediction"].tolist() == ["yes", "no"]
    assert pipeline.releases().loc[1, ["current", "accuracy"]].tolist() == [True, result.metrics.tflite["accuracy"]]
    assert "Pushed release 1</h3>" in result._repr_html_()


def test_a_frame_gets_the_commands_answers_under_its_own_index(released):
    model = nighttrain.Pipeline(released.spec_path, store=released.location).release()
    rows = customers(20).astype({"age": object}).set_axis(list("abcdefghijklmnopqrst"))
    rows.loc["c", "age"], rows.loc["d", "plan"] = "old", None
    released.write("new.csv", rows)
    answers = model.predict(rows, runtime="savedmodel")
    assert answers["prediction"].fillna("").tolist() == [row["prediction"] for row in released.predict("new.csv")]
    assert answers["error"].dropna().index.tolist() == ["c"]
    assert model.predict(rows[:0]).shape == (0, 5)
    with pytest.raises(nighttrain.DataError, match='the model needs "age"'):
        model.predict(pd.DataFrame({"plan": ["pro"], "spend": [1]}))


def test_errors_are_raised_and_a_no_is_returned(released):
    pipeline = nighttrain.Pipeline(released.spec_path, store=released.location)
    assert pipeline.run(datetime.date(2024, 3, 2), set={"train.learning_rate": 1e-9}).outcome == "rejected"
    with pytest.raises(nighttrain.SpecError, match='Did you mean "epochs"'):
        pipeline.run(set={"train.epoch": 1})
    with pytest.raises(nighttrain.DataError, match="there is nothing at"):
        pipeline.run(set={"data.source": "nowhere.csv"})
    with pytest.raises(nighttrain.SpecError, match="task is required"):
        nighttrain.Pipeline({"name": "a", "data": {"source": "a.csv"}})
