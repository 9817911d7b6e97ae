import numpy as np
import pandas as pd
import pytest

from tests.project import customers


def probabilities(rows):
    return np.array([float(row["probability"]) for row in rows])


def test_both_runtimes_give_the_same_answers_in_the_labels_own_terms(released):
    rows = customers(300, seed=1)
    released.write("new.csv", rows.drop(columns="left")[["spend", "plan", "age"]])
    saved, lite = released.predict("new.csv"), released.predict("new.csv", "--runtime", "tflite")
    assert list(saved[0]) == ["prediction", "probability", "error", "probability_no", "probability_yes"]
    assert [row["prediction"] for row in saved] == [row["prediction"] for row in lite]
    assert probabilities(lite) == pytest.approx(probabilities(saved), abs=1e-4)
    assert np.mean([row["prediction"] for row in saved] == rows["left"]) > 0.85


def test_a_row_that_cannot_be_read_keeps_its_place_with_the_reason(released):
    released.write("new.csv", "age,plan,spend\n20,basic,90\nold,pro,10\n1,2\n79,never seen,\n")
    rows = released.predict("new.csv")
    assert [row["prediction"] for row in rows] == ["yes", "", "", "no"]
    assert 'line 3, column "age": expected a number, got "old"' in rows[1]["error"]
    assert "line 4: expected 3 cells, got 2" in rows[2]["error"]


def test_a_missing_column_or_an_output_that_is_the_input_is_refused(released):
    source = released.write("new.csv", "age,plan\n20,basic\n")
    said = released("predict", source, "--output", released.folder / "out.csv")
    assert (said.status, (released.folder / "out.csv").exists()) == (3, False)
    assert 'needs "spend"' in said.err
    assert released("predict", source, "--output", source).status == 2


def test_regression_without_a_header_gives_the_key_and_the_labels_own_scale(project):
    rows = customers().assign(account=range(1500), price=lambda r: r["spend"] * 1e5 + 3e7)
    project.write("data.csv", rows.to_csv(index=False, header=False))
    project.write_spec({"columns": list(rows), "label": "price", "split": {"key": "account"}}, task="regression")
    assert project.run()["metrics"]["tflite"]["r2"] > 0.95
    project.write("new.csv", rows[:50].drop(columns="price").to_csv(index=False, header=False))
    saved, lite = (pd.DataFrame(project.predict("new.csv", "--runtime", r)) for r in ("savedmodel", "tflite"))
    assert saved["account"].tolist() == [str(number) for number in range(50)]
    assert saved["prediction"].astype(float).tolist() == pytest.approx(rows["price"][:50].tolist(), rel=0.05)
    assert lite["prediction"].astype(float).tolist() == pytest.approx(
        saved["prediction"].astype(float).tolist(), rel=1e-5
    )


def test_images_are_answered_by_name_and_a_corrupt_one_is_explained(project):
    project.pictures()
    assert project.run()["outcome"] == "pushed"
    project.write("photos/down/999.png", b"not a picture")
    saved, lite = project.predict("photos"), project.predict("photos", "--runtime", "tflite")
    assert [row["prediction"] for row in saved] == [row["prediction"] for row in lite]
    assert np.mean([f"/{row['prediction']}/" in row["image"] for row in saved[:-1]]) > 0.9
    assert "999.png: expected an image" in saved[-1]["error"]
    assert project.predict("photos/across/000.png")[0]["prediction"] == "across"


def test_an_empty_row_keeps_its_place_and_an_unseen_category_is_pointed_out(released):
    source = released.write("new.csv", "age,plan,spend\n20,BASIC,90\n,,\n\n79,pro,10\n")
    assert [bool(row["prediction"]) for row in released.predict("new.csv")] == [True] * 3
    said = released("predict", source, "--output", released.folder / "out.csv")
    assert 'never saw "BASIC" in column "plan", and treats that as unknown. Did you mean "basic"?' in said.err


def test_a_row_that_could_be_read_two_ways_is_read_as_the_training_data_was(project):
    rows = customers().assign(day=pd.date_range("2020-01-01", periods=1500))
    project.write("data.csv", rows.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y"))
    project.write_spec()
    project.run()
    project.write("new.csv", "age\tplan\tspend\tday\n79\tpro\t2.500\t01/02/2024\n")
    assert project.predict("new.csv")[0]["prediction"] == "yes"
