"""Explanations of models whose real causes are known, because the data or the model was made to have them."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

import nighttrain
from nighttrain.evaluation.explanations.importance import permutation_importance
from nighttrain.evaluation.explanations.occlusion import heat_maps
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.features.image import image_input
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.stages.train.planning import planned_model
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.signature import ModelSummary, Signature
from tests.project import Project, picture, summary_of

NOISE = ("colour", "joined", "noise")


def payments(rows, seed):
    """A payment is fraud if its amount is high, or if it comes from one country. The other columns are noise."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount": random.uniform(0, 100, rows).round(2),
            "country": random.choice(list("ABCDEFGHIZ"), rows),
            "colour": random.choice(["red", "green", None], rows),
            "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 365, rows), "D"),
            "noise": random.normal(size=rows).round(3),
        }
    )
    return table.assign(left=np.where((table["amount"] > 75) | (table["country"] == "Z"), "fraud", "fine"))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("planted"))
    project.write("data.csv", payments(4000, 0))
    project.write_spec(train={"epochs": 5})
    return project, project.run("--date", "2024-03-01")


@pytest.mark.xdist_group("planted")
def test_importance_ranks_the_true_features_first_and_gives_noise_about_zero(planted):
    _, result = planted
    importance = {each["feature"]: each["value"] for each in result["importance"]}
    assert list(importance)[:2] == ["amount", "country"]
    # Shuffling changes the answer for a row whose own value is a cause and the new one is not, or the reverse.
    assert importance["amount"] == pytest.approx(0.9 * 2 * 0.25 * 0.75, abs=0.05)
    assert importance["country"] == pytest.approx(0.75 * 2 * 0.1 * 0.9, abs=0.04)
    assert [importance[name] for name in NOISE] == pytest.approx([0, 0, 0], abs=0.01)


@pytest.mark.xdist_group("planted")
def test_a_rows_explanation_names_its_planted_cause(planted):
    project, _ = planted
    new = payments(400, 1)
    project.write("new.csv", new)
    explained = pd.DataFrame(project.predict("new.csv", "--explain", 2))
    assert list(explained)[-6:] == ["feature_1", "value_1", "effect_1", "feature_2", "value_2", "effect_2"]
    by_amount = explained[(new["amount"] > 80) & (new["country"] != "Z")]
    by_country = explained[(new["amount"] < 70) & (new["country"] == "Z")]
    assert set(by_amount["feature_1"]) == {"amount"}
    assert set(zip(by_country["feature_1"], by_country["value_1"], strict=True)) == {("country", "Z")}
    assert by_country["effect_1"].astype(float).mean() == pytest.approx(0.9, abs=0.1)

    model = nighttrain.Pipeline(project.spec_path, store=project.location).release()
    row = by_amount.index[0]
    alone = model.predict(new.loc[[row]], explain=99).loc[row]
    assert alone["effect_1"] == pytest.approx(float(by_amount["effect_1"][row]), abs=1e-3)
    assert {alone[f"feature_{rank}"] for rank in range(1, 6)} == {"amount", "country", *NOISE}
    with pytest.raises(nighttrain.SpecError, match="expected the number of features"):
        model.predict(new, explain=-1)


@pytest.mark.xdist_group("planted")
def test_the_report_sets_the_importance_beside_the_baselines(planted, tmp_path):
    project = planted[0].copy_to(tmp_path / "project")
    result = project.run("--date", "2024-03-02", "--until", "evaluate", "--set", "data.drop=[country]")
    assert "country" not in [each["feature"] for each in result["importance"]]
    before = summary_of(result, "evaluate")["baseline_importance"]["features"]
    assert [each["feature"] for each in before[:2]] == ["amount", "country"]
    section = Path(result["report"]).read_text().split("<h2>Feature importance")[1].split("<h2>")[0]
    assert f"<td>country</td><td>\N{EN DASH}</td><td>\N{EN DASH}</td><td>{before[1]['value']:.3f}</td>" in section
    assert project.run("--date", "2024-03-02", "--until", "validate")["importance"] is None


def test_the_causes_among_hundreds_of_columns_are_found_with_bounded_work(project):
    values = np.random.default_rng(0).normal(size=(600, 400)).round(2)
    table = pd.DataFrame(values).add_prefix("x")
    project.write("data.csv", table.assign(left=3 * table["x7"] + 2 * table["x211"] - table["x399"]))
    project.write_spec({"split": {"test": 0.5}}, task="regression")
    examples, scored_rows = project.ingest(), []

    def run(feed):
        scored_rows.append(len(feed["x7"]))
        return {"prediction": 3 * feed["x7"] + 2 * feed["x211"] - feed["x399"] + 0.01 * sum(feed.values())}

    summary = ModelSummary(id="", signature=planned_model(project.spec, examples, None)[1], knows_its_rows=False)
    test, model = TestSet(project.spec, examples), ScoredModel("it", summary, Path(), run)
    importance = permutation_importance(test, model, test.predictions(model), "rmse")
    assert list(importance.by_feature)[:3] == ["x7", "x211", "x399"]
    assert importance.features[0].value == pytest.approx(3 * 2**0.5, rel=0.15)
    assert (len(importance.features), sum(scored_rows) < 14_000) == (40, True)


def test_replacements_follow_the_shares_of_the_training_values():
    seen = ColumnStatistics(count=80, missing=20, categories={"a": 60, "b": 19, "c": 1})
    assert seen.representatives(10) == ["a"] * 6 + ["b"] * 2 + [None] * 2
    assert ColumnStatistics(count=100, quantiles=tuple(range(100))).representatives(4) == [12, 37, 62, 87]
    assert ColumnStatistics(missing=3).representatives(2) == [None, None]


@pytest.mark.parametrize("shape", [(32, 32, 3), (100, 90, 1), (4, 4, 1)])
def test_the_heat_is_where_the_model_looks_even_if_it_is_certain(shape):
    def run(feed):
        top_right = feed["image"][:, : shape[0] // 4, -shape[1] // 4 :].mean(axis=(1, 2, 3))
        logits = 18 + top_right / 50
        return {"probabilities": np.stack([expit(-logits), expit(logits)], axis=1).astype(np.float32)}

    task = Classification(classes=("a", "b"), counts=(1, 1))
    signature = Signature(inputs=(image_input(shape),), label="label", timezone="UTC", task=task)
    feed = {"image": np.zeros((2, *shape), np.uint8)}
    feed["image"][0, : shape[0] // 2] = 255
    heat, blank = heat_maps(signature, feed, run(feed), run)
    assert (heat[0, -1], heat[0, 0], heat[-1].max(), blank.max()) == (1, 0, 0, 0)


@pytest.mark.slow
def test_the_worst_mistakes_on_images_show_where_the_model_looked(project):
    project.pictures(each=100, size=32)
    random = np.random.default_rng(1)
    for number in range(20):
        picture("across", random, 32).save(project.folder / f"photos/down/wrong{number}.png")
    project.write_spec({"source": "photos", "label": None, "split": {"test": 0.3}}, train={"epochs": 8})
    result = project.run()
    assert result["importance"] is None
    mistakes = [m for m in summary_of(result, "evaluate")["mistakes"] if m["caption"] == "down, taken for across"]
    assert len(mistakes) >= 3
    for mistake in mistakes:
        shown, lit = (
            np.asarray(Image.open(io.BytesIO(base64.b64decode(mistake[key]))), float) for key in ("picture", "heat_map")
        )
        yellow = lit[..., 0] - lit[..., 2]
        assert abs(yellow.mean(axis=1).argmax() - shown.mean(axis=(1, 2)).argmax()) <= 6
    assert 'alt="Where the model looked"' in Path(result["report"]).read_text()
    said = project("predict", project.folder / "photos", "--output", project.folder / "out.csv", "--explain", 1)
    assert (said.status, "this model takes none" in said.err) == (2, True)
