from pathlib import Path

import numpy as np
import pytest

from tests.project import customers, rows_in, summary_of, text


def rare(project, **evaluate):
    rows = customers(12_000)
    score = rows["spend"] - rows["age"] / 2 + np.random.default_rng(1).normal(0, 8, len(rows))
    project.write("data.csv", rows.assign(left=np.where(score > score.quantile(0.97), "fraud", "fine")))
    project.write_spec({"split": {"test": 0.3, "validation": 0.3}}, evaluate=evaluate)
    return project.run()


def test_three_percent_positives_get_their_own_metric_and_a_threshold_inside_the_model(project):
    result = rare(project)
    assert (result["outcome"], result["reasons"][0].split()[0]) == ("pushed", "pr_auc")
    assert result["metrics"]["tflite"]["recall"] > 0.4
    assert "`class_index`: int32 [rows], the answer" in (Path(result["release"]["path"]) / "model_card.md").read_text()


def test_a_threshold_that_is_a_number_decides_in_the_tflite_file(project):
    assert rare(project, threshold=0.1)["outcome"] == "pushed"
    flagged = [row for row in project.predict("data.csv", "--runtime", "tflite") if row["prediction"] == "fraud"]
    assert min(float(row["probability"]) for row in flagged) == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize("goal", ["precision", "recall"])
def test_a_threshold_is_fitted_for_the_wanted_precision_or_recall(project, goal):
    result = rare(project, positive="FRAUD", threshold={goal: 0.8})
    assert result["metrics"]["tflite"][goal] == pytest.approx(0.8, abs=0.15)


def test_a_slice_that_got_worse_is_named_and_the_predictions_are_stored(project):
    rows = customers(6000).assign(region=lambda r: np.where(r.index % 12, "north", "south"))
    project.write("data.csv", rows)
    project.write_spec(
        {"split": {"test": 0.4}}, evaluate={"slices": ["region", {"column": "age", "edges": [40]}], "tolerance": 0.1}
    )
    test = {(row["age"], row["spend"]) for row in rows_in(project.ingest(), "test")}
    assert project.run()["outcome"] == "pushed"
    pairs = zip(rows["age"], rows["spend"].astype("float32"), strict=True)
    spoiled = (rows["region"] == "south") & np.array([pair not in test for pair in pairs])
    project.write(
        "data.csv", rows.assign(left=rows["left"].mask(spoiled, rows["left"].map({"yes": "no", "no": "yes"})))
    )
    result = project.run("--set", "train.epochs=8")
    assert result["outcome"] == "rejected"
    assert text(result, "reasons").startswith('In the slice region = "south", accuracy 0.')
    slices = [
        check["comparison"]["slice"]
        for check in summary_of(result, "evaluate")["verdict"]["checks"]
        if check["kind"] == "slice"
    ]
    assert slices == ['region = "north"', 'region = "south"', "age under 40", "age from 40"]
    folder = Path(result["stages"]["evaluate"]["path"])
    said = np.load(folder / "candidate.npz")["probabilities"].argmax(1)
    assert np.mean(said == np.load(folder / "truth.npy")) == pytest.approx(result["metrics"]["candidate"]["accuracy"])


def test_test_rows_that_stand_in_the_training_data_are_not_scored(project):
    project.customers({"test_source": "test.csv"})
    project.write(
        "test.csv", customers(200, seed=1).to_csv(index=False) + customers()[:50].to_csv(index=False, header=False)
    )
    result = project.run("--until", "evaluate")
    assert "Left out 50 test rows that the training rows also hold" in text(result)
    assert summary_of(result, "evaluate")["verdict"]["checks"][0]["comparison"]["rows"] == 200
    project.write("test.csv", customers())
    assert "Every test row is also a training row" in text(project.run(status=3))


def test_the_anchor_stays_the_first_release_until_one_is_forced(released):
    results = [released.run("--set", f"train.seed={seed}", "--set", "evaluate.tolerance=0.1") for seed in (1, 2)]
    assert "for the anchor (release 1)" in text(results[1], "reasons")
    released.run("--set", "train.seed=3", "--force")
    assert [release.manifest.anchor for release in released.history.releases] == [1, 1, 1, 4]
