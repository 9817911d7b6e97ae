"""One model that takes an image together with other columns."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.manual import example
from tests.project import picture, text


@pytest.fixture
def photos(project):
    """The label is whether the bar's direction matches the site, so neither tells anything alone."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"bar": random.choice(["across", "down"], 500), "site": random.choice(["north", "south"], 500)})
    rows = rows.assign(file=[f"{number}.png" for number in rows.index], age=random.integers(18, 80, 500))
    for row in rows.itertuples():
        picture(row.bar, random).save(project.folder / row.file)
    matches = (rows["bar"] == "across") == (rows["site"] == "north")
    project.write("data.csv", rows.assign(left=np.where(matches, "yes", "no")).drop(columns="bar"))
    return project


def test_a_model_learns_from_the_image_and_the_columns_together(photos):
    photos.write_spec({"with_image": ["site", "age"]}, train={"epochs": 12})
    result = photos.run()
    assert result["metrics"]["tflite"]["accuracy"] > 0.9
    predictions = pd.Series([row["prediction"] for row in photos.predict("data.csv", "--runtime", "tflite")])
    assert (predictions == pd.read_csv(photos.folder / "data.csv")["left"]).mean() > 0.9

    release = Path(result["release"]["path"])
    folder = photos.write("app/model.tflite", (release / "model.tflite").read_bytes()).parent
    picture("down", np.random.default_rng(0)).save(folder / "image.jpg")
    snippet = (release / "model_card.md").read_text().split("```python")[1].split("```")[0]
    assert "probabilities" in subprocess.check_output([sys.executable, "-c", snippet], cwd=folder, text=True)


def test_without_the_key_the_columns_are_left_out_with_a_warning(photos):
    photos.write_spec()
    result = photos.run("--until", "ingest")
    assert 'does not see "site", "age" beside the image. Name each in data.with_image' in text(result)
    assert "no such column" in text(photos.run("--set", "data.with_image=[sight]", status=3))


def test_a_model_of_your_own_gets_both_branches(photos):
    photos.write("own.py", example("docs/guides/own-model.md", "two_inputs.py"))
    photos.write_spec({"with_image": ["site"], "drop": ["age"]}, model={"function": "own:build"}, train={"epochs": 1})
    assert 0 < photos.run("--until", "evaluate")["metrics"]["candidate"]["log_loss"] < 2
