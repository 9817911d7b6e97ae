"""The guide to adding a feature type is followed on a copy of the library, and the result is run."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.manual import blocks, commands, example
from tests.project import ROOT, text

GUIDE = "docs/guides/adding-a-feature-type.md"


def follow_the_guide(clone):
    """Each block of code names its file in its first line."""
    for block in blocks(GUIDE, "python"):
        heading, code = block.split("\n", 1)
        path = clone / heading.removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.write_text(code)
    for block in blocks(GUIDE, "diff"):
        heading, *lines = block.splitlines(keepends=True)
        path = clone / heading.removeprefix("# ").strip()
        before = "".join(line[1:] for line in lines if not line.startswith("+"))
        after = "".join(line[1:] for line in lines if not line.startswith("-"))
        assert path.read_text().count(before) == 1, f"{path} no longer has the lines that the guide changes."
        path.write_text(path.read_text().replace(before, after))


def rides(mean_latitude):
    """Only the location tells whether a ride is late. Every twentieth ride has none, and is late."""
    random = np.random.default_rng(0)
    latitudes, longitudes = random.normal(mean_latitude, 0.1, 1500), random.normal(13.4, 0.2, 1500)
    pickups = [f"{latitude:.4f},{longitude:.4f}" for latitude, longitude in zip(latitudes, longitudes, strict=True)]
    late = np.where(latitudes - mean_latitude > (longitudes - 13.4) / 2, "yes", "no")
    rows = pd.DataFrame({"pickup": pickups, "minutes": random.integers(5, 60, 1500), "late": late})
    rows.loc[::20, ["pickup", "late"]] = ["", "yes"]
    rows.loc[1, "pickup"] = "52.52,13.40"
    rows.loc[2, "pickup"] = "Berlin"
    return rows


@pytest.fixture
def run_with_locations(project):
    """Give a function that runs a command line on the changed copy, and returns what it prints."""
    clone = project.folder / "clone"
    shutil.copytree(ROOT / "include/nighttrain", clone / "include/nighttrain")
    follow_the_guide(clone)
    project.write("rides.yaml", example(GUIDE, "name: rides", "text"))
    project.write("rides.csv", rides(mean_latitude=52.5))
    variables = os.environ | {"PYTHONPATH": f"{clone / 'include'}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}

    def run(line):
        arguments = [sys.executable, "-m", *shlex.split(line)]
        done = subprocess.run(arguments, cwd=project.folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_type_needs_its_own_folder_and_at_most_three_lines_elsewhere():
    assert all(block.startswith("# include/nighttrain/features/location/") for block in blocks(GUIDE, "python"))
    assert sum(block.count("\n+") for block in blocks(GUIDE, "diff")) <= 3


def test_locations_are_parsed_as_arrays(run_with_locations):
    preview = json.loads(run_with_locations("nighttrain preview rides.yaml --json"))
    assert {"name": "pickup", "type": "location"} in preview["columns"]
    missing, berlin = preview["rows"][:2]
    assert missing["pickup"] is None
    assert berlin["pickup"] == pytest.approx([52.52, 13.40])


@pytest.mark.slow
def test_a_model_of_locations_is_released_answers_in_both_runtimes_and_is_watched_for_drift(
    project, run_with_locations
):
    printed = [run_with_locations(line) for line in commands(example(GUIDE, "nighttrain run", "sh"))]
    result = json.loads(printed[1])
    assert (result["outcome"], result["rows"]["skipped"]) == ("pushed", 1)
    assert result["metrics"]["tflite"]["accuracy"] > 0.9
    assert "floatArrayOf(52.52f, 13.40f)" in Path(result["release"]["path"], "model_card.md").read_text()
    inspection = json.loads(run_with_locations(f"nighttrain inspect {result['release']['tflite']} --json"))
    (pickup,) = (item for item in inspection["inputs"] if item["name"] == "pickup")
    assert (pickup["dtype"], pickup["shape"][1:]) == ("float32", [2])

    saved_model, tflite = (pd.read_csv(project.folder / name) for name in ("savedmodel.csv", "tflite.csv"))
    assert (saved_model["prediction"] == tflite["prediction"]).mean() > 0.99
    assert set(tflite["prediction"][::20]) == {"yes"}
    assert "expected a location" in tflite["error"][2]

    project.write("rides.csv", rides(mean_latitude=48.1))
    warnings = text(json.loads(run_with_locations("nighttrain run rides.yaml --until validate --json")), "warnings")
    assert "pickup (latitude)" in warnings
    assert "pickup (longitude)" not in warnings
