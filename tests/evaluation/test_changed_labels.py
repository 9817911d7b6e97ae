"""What upstream can do to the labels, night after night, and what the run then says."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.project import customers, summary_of, text

SWAP = {"yes": "no", "no": "yes"}


def labels_of(result):
    return (Path(result["release"]["path"]) / "labels.txt").read_text().split()


def write_days(project, days, change=None, rows_a_day=600):
    for day in days:
        rows = customers(rows_a_day, seed=day)
        project.write(f"days/2024-03-{day:02d}.csv", rows.replace({"left": change or {}}))


def test_a_renamed_class_is_named_and_needs_force(released):
    released.write("data.csv", customers().replace({"left": {"yes": "gone"}}))
    result = released.run(status=3)
    assert result["outcome"] == "stopped"
    assert 'renamed: "yes" no longer occurs, and "gone" is new' in text(result, "reasons")
    assert released.history.current.version == 1

    forced = released.run("--force", "--set", "data.retired_classes=[yes]")
    assert labels_of(forced) == ["no", "gone"]
    assert "leaves too few classes to compare on" in text(forced, "warnings")
    assert "accuracy 1.000" not in text(forced)


def test_the_advice_for_a_rename_keeps_all_rows_and_the_app_and_the_new_name_can_be_taken_up_later(project):
    write_days(project, range(1, 4))
    project.write_spec({"source": "days/{date}.csv"}, evaluate={"tolerance": 0.1})
    project.run("--date", "2024-03-03")
    write_days(project, [4], {"yes": "gone"})
    stopped = project.run("--date", "2024-03-04", status=3)
    assert 'set data.renamed_classes to {"gone": "yes"}' in text(stopped, "reasons")
    gone = (customers(600, seed=4)["left"] == "yes").sum()
    assert f"does not know the class of {gone} of the 600 rows of 2024-03-04" in text(stopped, "warnings")

    kept = project.run("--date", "2024-03-04", "--set", "data.renamed_classes={gone: yes}")
    assert (kept["outcome"], kept["contract"], kept["rows"]["skipped"]) == ("pushed", 1, 0)
    assert (labels_of(kept), kept["live"]["days"][0]["rows"]) == (["no", "yes"], 600)

    taken_up = project.run("--date", "2024-03-04", "--force", "--set", "data.renamed_classes={yes: gone}")
    assert (labels_of(taken_up), taken_up["contract"], taken_up["rows"]["skipped"]) == (["no", "gone"], 2, 0)


def test_labels_that_were_swapped_stop_the_run_unless_it_is_forced(released):
    released.write("data.csv", customers().replace({"left": SWAP}))
    result = released.run(status=3)
    assert (result["outcome"], result["release"]) == ("stopped", None)
    assert "The labels look exchanged" in text(result, "reasons")
    assert '"yes" where it expects "no"' in text(result, "reasons")
    forced = released.run("--force")
    assert forced["outcome"] == "pushed"
    assert "Forced past: The labels look exchanged" in text(forced, "warnings")


@pytest.mark.parametrize(("change", "said"), [(SWAP, "look exchanged"), ({"yes": "gone"}, "renamed")])
def test_a_change_is_caught_on_its_first_day_although_the_window_dilutes_it(project, change, said):
    write_days(project, range(1, 9))
    project.write_spec({"source": "days/{date}.csv"})
    assert project.run("--date", "2024-03-08")["outcome"] == "pushed"
    write_days(project, [9], change)
    assert said in text(project.run("--date", "2024-03-09", status=3), "reasons")


def test_the_rename_of_a_class_that_is_younger_than_the_window_is_caught(project):
    write_days(project, range(1, 8), rows_a_day=100)
    for day, name in ((8, "paused"), (9, "on hold")):
        rows = customers(100, seed=day)
        project.write(f"days/2024-03-0{day}.csv", rows.assign(left=rows["left"].mask(rows["age"] > 60, name)))
    project.write_spec({"source": "days/{date}.csv"})
    assert project.run("--date", "2024-03-08")["outcome"] == "pushed"
    result = project.run("--date", "2024-03-09", "--until", "validate", status=3)
    assert 'renamed: "paused" no longer occurs, and "on hold" is new' in text(result, "reasons")


def test_labels_that_are_swapped_on_a_day_with_few_test_rows_are_caught_on_its_other_rows(project):
    write_days(project, range(1, 4))
    project.write_spec({"source": "days/{date}.csv"})
    assert project.run("--date", "2024-03-03")["outcome"] == "pushed"
    write_days(project, [4], SWAP, rows_a_day=50)
    reasons = text(project.run("--date", "2024-03-04", status=3), "reasons")
    assert "The labels look exchanged: on 50 rows of the new days" in reasons


def test_a_baseline_far_below_its_own_score_is_a_finding_under_on_drift(released):
    rows = customers(seed=5)
    released.write("other.csv", rows.assign(left=np.where((rows["age"] // 16) % 2, "yes", "no")))
    elsewhere = "--set", "data.source=other.csv", "--set", "train.epochs=12"
    stopped = released.run(*elsewhere, "--set", "validate.on_drift=stop", status=3)
    assert "that it scored when it was released" in text(stopped, "reasons")
    warned = released.run(*elsewhere)
    assert warned["outcome"] == "pushed"
    assert "that it scored when it was released" in text(warned, "warnings")


def test_a_file_that_is_cut_in_its_last_cell_is_reported_and_founds_no_class(project):
    rows = customers().sort_values("left", kind="stable")
    project.write("data.csv", rows.to_csv(index=False)[:-2])
    project.write_spec()
    result = project.run()
    assert labels_of(result) == ["no", "yes"]
    assert result["rows"]["skipped"] == 1
    assert 'probably cut short: it has no final line end, and column "left" ends with "ye"' in text(result)
    assert 'data.csv, line 1501: the label "ye" occurs fewer than 5 times' in text(result)


def test_a_day_without_the_final_line_end_of_the_others_is_reported(project):
    write_days(project, range(1, 4))
    project.write("days/2024-03-04.csv", customers(600)[["left", "plan", "age", "spend"]].to_csv(index=False)[:-3])
    project.write_spec({"source": "days/{date}.csv"})
    assert project.ingest("2024-03-03").summary.warnings == []
    assert "days/2024-03-04.csv: it may be cut short" in project.ingest("2024-03-04").summary.warnings[0]


def test_a_rare_class_is_kept_if_the_schema_lists_it_or_if_most_classes_are_small(project):
    rows = customers()
    rows.loc[:1, "left"] = "maybe"
    project.write("data.csv", rows)
    columns = "age: number, plan: category, spend: number, left: {type: category, values: [no, yes, maybe]}"
    project.write("schema.yaml", f"label: left\ncolumns: {{{columns}}}")
    project.write_spec(validate={"schema": "schema.yaml"})
    assert project.ingest().summary.classes["maybe"] == 2
    project.write("data.csv", customers(200).assign(left=[f"class {n // 4}" for n in range(200)]))
    project.write_spec()
    assert len(project.ingest().summary.classes) == 50


def test_a_class_can_be_retired_however_many_rows_it_has(project):
    rows = customers(3000)
    project.write("data.csv", rows.assign(left=rows["left"].mask(rows["age"] > 70, "maybe")))
    project.write_spec(evaluate={"tolerance": 0.1})
    assert labels_of(project.run()) == ["maybe", "no", "yes"]
    result = project.run("--set", "data.retired_classes=[Maybe]")
    assert labels_of(result) == ["no", "yes"]
    assert result["rows"]["skipped"] == (rows["age"] > 70).sum()
    assert 'The index of "no", "yes" changes' in text(result, "warnings")


def test_one_extreme_label_does_not_decide_the_verdict_and_is_named(project):
    def priced(rows):
        return rows.assign(left=(2 * rows["spend"] + rows["age"]).round(1))

    test = priced(customers(500, seed=1))
    test.loc[7, "left"] = 99999
    project.write("data.csv", priced(customers()))
    project.write("test.csv", test)
    project.write_spec({"test_source": "test.csv"}, task="regression")
    result = project.run()
    assert result["outcome"] == "pushed"
    assert result["metrics"]["tflite"]["rmse"] < 20
    assert f'left 99999 in test.csv (where age is "{test["age"][7]}"' in text(result, "warnings")


def test_a_comparison_that_has_lost_most_of_its_rows_needs_force(released):
    """The baseline trained on every row of the new test set but a few."""
    released.write("test.csv", customers()[:400])
    released.write("data.csv", customers()[400:])
    released.write_spec({"test_source": "test.csv"})
    result = released.run()
    assert result["outcome"] == "rejected"
    assert "test rows could be used, since the baseline (release 1) trained on the others" in text(result, "reasons")
    assert "next step" not in text(released.run("--set", "train.epochs=1"), "reasons")
    assert released.run("--force")["outcome"] == "pushed"


@pytest.mark.parametrize("first", [1_000_001, 2**60])
def test_long_ids_are_slices_of_their_own_and_a_ruined_one_is_rejected(project, first):
    def stores(rows):
        return rows.assign(store=first + np.arange(len(rows)) % 4, mirror=np.arange(len(rows)) % 4 == 3)

    train, test = stores(customers(4000)), stores(customers(2000, seed=1))
    project.write("data.csv", train)
    project.write("test.csv", test)
    project.write_spec({"test_source": "test.csv", "drop": ["store"]}, evaluate={"slices": ["store"], "tolerance": 0.3})
    assert project.run()["outcome"] == "pushed"
    project.write("data.csv", train.assign(left=train["left"].mask(train["mirror"], train["left"].map(SWAP))))
    result = project.run("--set", "train.epochs=10")
    assert result["outcome"] == "rejected"
    assert result["reasons"][0].startswith(f"In the slice store = {first + 3}, ")
    checks = summary_of(result, "evaluate")["verdict"]["checks"]
    assert pd.Series([check["kind"] for check in checks]).value_counts()["slice"] == 4
