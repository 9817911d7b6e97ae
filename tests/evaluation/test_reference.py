import pytest

from tests.project import customers, summary_of


@pytest.mark.parametrize(("task", "label"), [("classification", "left"), ("regression", "spend")])
def test_boosted_trees_are_shown_beside_a_weak_candidate_and_decide_nothing(project, task, label):
    project.write("data.csv", customers(3000))
    settings = {"model": {"hidden": [2]}, "train": {"epochs": 1}, "evaluate": {"reference": True}}
    project.write_spec({"label": label}, task=task, **settings)

    result = project.run("--until", "evaluate")

    evaluation = summary_of(result, "evaluate")
    assert evaluation["reference"]["against"].startswith("boosted trees")
    assert evaluation["reference"]["gain"] < 0
    assert "trees" not in str(evaluation["verdict"])


def test_the_reference_is_fitted_only_on_the_night_of_a_tuning(project):
    project.write_spec(
        {"source": "{date}.csv"}, train={"epochs": 1, "tune": {"trials": 2, "dropout": {"min": 0, "max": 0.2}}}
    )
    shown = []
    for day in (1, 2):
        project.write(f"2024-03-0{day}.csv", customers(600, seed=day))
        result = project.run("--date", f"2024-03-0{day}", "--until", "evaluate")
        shown.append(summary_of(result, "evaluate")["reference"] is not None)

    assert shown == [True, False]
