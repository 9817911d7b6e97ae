"""A label keeps its meaning when the tool that exports it changes."""

import re

import pytest

from nighttrain.features.category.booleans import synonyms
from tests.project import customers, text


def write_days(project, *spellings, **data):
    for day, (yes, no) in enumerate(spellings, 1):
        rows = customers(400, seed=day)
        project.write(f"days/2024-03-0{day}.csv", rows.assign(left=rows["left"].map({"yes": yes, "no": no})))
    project.write_spec({"source": "days/{date}.csv"} | data)


@pytest.mark.parametrize("later", [("True", "False"), ("1", "0"), ("1.0", "0.0"), ("Y", "N"), ("+1", "-1")])
def test_yes_and_no_are_two_classes_however_they_are_spelt(project, later):
    write_days(project, ("t", "f"), ("t", "f"), later)
    summary = project.ingest("2024-03-03").summary
    yeses = sum((customers(400, seed=day)["left"] == "yes").sum() for day in (1, 2, 3))
    assert summary.classes == {"t": yeses, "f": 1200 - yeses}
    assert "the same two classes" in summary.warnings[0]


@pytest.mark.parametrize("labels", ["-1 0 1", "t f n", "0 1 2 t f", "0 1 y n x", "yes no true false up down left"])
def test_other_kinds_of_label_are_left_alone(labels):
    assert synonyms([dict.fromkeys(labels.split(), 50)], ()) == []


def test_a_day_with_one_answer_or_a_third_class_is_merged_too():
    days = [{"t": 5, "f": 90, "unknown": 20}, {"0": 50}]
    assert synonyms(days, ()) == [["f", "0"]]


@pytest.mark.parametrize(
    ("renamed", "yes"),
    [({"gone": "t"}, "t"), ({"GONE": "True"}, "t"), ({"t": "gone"}, "gone"), ({"true": "gone"}, "gone")],
)
def test_a_renamed_class_takes_its_other_spellings_along(project, renamed, yes):
    write_days(project, ("t", "f"), ("t", "f"), ("True", "False"), ("gone", "False"), renamed_classes=renamed)
    yeses = sum((customers(400, seed=day)["left"] == "yes").sum() for day in (1, 2, 3, 4))
    assert project.ingest("2024-03-04").summary.classes == {yes: yeses, "f": 1600 - yeses}


def test_a_retired_class_takes_its_other_spellings_along(project):
    write_days(project, ("t", "f"), ("True", "False"), ("gone", "False"), retired_classes=["t"])
    summary = project.ingest("2024-03-03").summary
    assert summary.classes["gone"] == (customers(400, seed=3)["left"] == "yes").sum()
    assert len(summary.classes) == 2
    assert "If it was only renamed, use data.renamed_classes" in " ".join(summary.warnings)


def test_two_classes_can_trade_their_names(released):
    released.write("data.csv", customers().replace({"left": {"yes": "no", "no": "yes"}}))
    released.write_spec({"renamed_classes": {"yes": "no", "no": "yes"}})
    assert released.ingest().summary.classes == customers()["left"].value_counts().to_dict()


def test_a_release_keeps_its_class_names(released):
    write_days(released, ("1", "0"))
    assert set(released.ingest().summary.classes) == {"yes", "no"}


@pytest.mark.slow
def test_a_release_with_four_classes_keeps_them_until_they_are_merged(project):
    write_days(project, ("t", "f"), ("True", "False"))
    project.write(
        "schema.yaml",
        """label: left
columns: {age: number, plan: category, spend: number, left: {type: category, values: [f, t, "false", "true"]}}""",
    )
    assert project.run("--date", "2024-03-02", "--set", "validate.schema=schema.yaml")["outcome"] == "pushed"
    summary = project.ingest("2024-03-02").summary
    assert len(summary.classes) == 4
    setting = re.search(r"set data.renamed_classes to (\{.*\})", summary.warnings[0])[1]
    result = project.run("--date", "2024-03-02", "--set", f"data.renamed_classes={setting}")
    assert (result["outcome"], result["rows"]["skipped"]) == ("pushed", 0), text(result)
    assert "The classes, in order, are" in text(result)


def test_a_class_that_the_test_days_lack_is_named_before_training(project):
    write_days(project, ("1", "0"), ("0", "0"), split={"by": "time", "test_days": 1})
    said = text(project.run("--date", "2024-03-02", "--until", "validate"))
    assert 'The test split (400 rows) has no row of the class "1"' in said
    assert "Raise data.split.test_days" in said
