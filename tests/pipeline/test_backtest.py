import pandas as pd

from nighttrain.errors import Diverged
from nighttrain.stages.train.planning import Training
from tests.project import customers


def backtest_diverging_on(project, monkeypatch, days):
    project.write("data.csv", customers().assign(day=pd.date_range("2024-01-01", periods=3).repeat(500)))
    project.write_spec({"date_column": "day", "drop": ["day"], "split": {"by": "hash"}})
    carry_out = Training.carry_out

    def diverging(training, run):
        if max(training.job.examples.summary.recent).day in days:
            raise Diverged("The loss became nan in epoch 1.")
        return carry_out(training, run)

    monkeypatch.setattr(Training, "carry_out", diverging)
    page = project.folder / "page.html"
    return project("backtest", "--from", "2024-01-01", "--to", "2024-01-02", "--output", page, "--json")


def test_a_night_that_diverges_is_shown_and_the_backtest_goes_on(project, monkeypatch):
    said = backtest_diverging_on(project, monkeypatch, [1])
    assert said.status == 0, said.err
    assert [night["outcome"] for night in said.json["nights"]] == ["failed", "pushed"]


def test_a_backtest_in_which_every_night_diverges_fails(project, monkeypatch):
    said = backtest_diverging_on(project, monkeypatch, [1, 2])
    assert (said.status, "No night trained a model" in said.err) == (1, True)
