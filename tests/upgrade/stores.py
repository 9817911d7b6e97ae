"""The stores that a released version writes, and what that version itself says about them."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from PIL import Image

from tests.project import Project, Said, customers
from tests.scenes import as_voc, scenes, write_scenes

RUNTIMES = ("savedmodel", "tflite")
NEXT_NIGHT = "2024-03-04"
# These tests are not about the gate, so a model only has to beat the trivial one.
LENIENT = {"tolerance": 1000}
SMALL_MODEL = {"hidden": [16], "quantiles": 4}
FAST_LEARNER = {"epochs": 3, "learning_rate": 0.02}


class OldProject(Project):
    """A project whose commands are run by a released version."""

    def __init__(self, folder, driver):
        super().__init__(folder)
        self._driver = driver
        self.results = []

    def __call__(self, name, *arguments):
        line = [name, self.spec_path, *arguments, "--store", self.location]
        said = Said(**self._driver.call("command", arguments=[str(argument) for argument in line]))
        assert said.status == 0, said.err
        return said

    def night(self, day, *arguments, outcome="pushed"):
        result = self.run("--date", day, *arguments)
        assert result["outcome"] == outcome, result["reasons"]
        self.results.append(result)


@dataclass
class OldStore:
    project: Project
    new_rows: str
    """What `predict` is given."""
    results: list
    """Of the runs, oldest first."""
    listing: dict
    lineages: dict
    """By version."""
    predictions: dict
    """By version and runtime."""

    def release_folder(self, version):
        return next(Path(release["path"]) for release in self.listing["releases"] if release["version"] == version)


def write_table(project):
    """Daily partitions with a category, a date and missing values. Release 2 is a warm start, and 3 is withdrawn."""
    for day in range(1, 5):
        project.write(f"days/2024-03-0{day}.csv", _customers_with_gaps(600, seed=day))
    new_rows = _customers_with_gaps(40, seed=9).drop(columns="left")
    new_rows.loc[0, "plan"] = "never seen"
    project.write("new.csv", new_rows)
    project.write_spec({"source": "days/{date}.csv"}, model=SMALL_MODEL, train=FAST_LEARNER, evaluate=LENIENT)
    project.night("2024-03-01")
    project.night("2024-03-02", "--set", "train.warm_start=true")
    project.night("2024-03-03")
    project("rollback")
    return "new.csv"


def write_regression(project):
    """Release 1 was tuned and approved. The second night's model still awaits its approval."""
    for day in range(1, 5):
        rows = customers(600, seed=day)
        bill = rows["spend"] * 2 + rows["age"] + 20 * (rows["plan"] == "pro")
        project.write(f"days/2024-03-0{day}.csv", rows.assign(bill=bill.round(2)))
    project.write("new.csv", customers(40, seed=9))
    project.write_spec(
        {"source": "days/{date}.csv", "label": "bill"},
        task="regression",
        model=SMALL_MODEL,
        train=FAST_LEARNER | {"tune": {"trials": 2, "batch_size": [16]}},
        evaluate=LENIENT,
        push={"approval": True},
    )
    project.night("2024-03-01", "--approve")
    project.night("2024-03-02", outcome="pending")
    return "new.csv"


def write_images(project):
    project.pictures(each=100)
    data = {"source": "photos", "label": None, "split": {"test": 0.25}}
    project.write_spec(data, model={"kind": "cnn"}, train={"epochs": 6, "batch_size": 8}, evaluate=LENIENT)
    project.night("2024-03-01")
    return "photos"


def write_detection(project):
    write_scenes(project, as_voc(scenes(160)))
    spec = yaml.safe_load(project.spec_path.read_text())
    project.write("spec.yaml", yaml.safe_dump(spec | {"evaluate": LENIENT}))
    for name, scene in scenes(6, seed=1).items():
        project.write(f"new/{name}.png", scene.encoded())
    project.night("2024-03-01")
    return "new"


def write_generation(project):
    data = {"source": "example:digits", "label": None}
    project.write_spec(data, task="generation", train={"epochs": 3, "batch_size": 32}, evaluate=LENIENT)
    project.write("new.csv", "label\n0\n3\n7\n7\n")
    project.night("2024-03-01")
    return "new.csv"


def write_adopted(project):
    project.customers(model=SMALL_MODEL, train=FAST_LEARNER, evaluate=LENIENT)
    project.write("new.csv", customers(40, seed=9))
    model = project.folder / "theirs"
    subprocess.run([sys.executable, Path(__file__).parent / "scripts/foreign_model.py", model], check=True)
    project("adopt", model, "--date", "2024-03-01", "--classes", "yes,no")
    return "new.csv"


WRITERS = {
    "table": write_table,
    "regression": write_regression,
    "images": write_images,
    "detection": write_detection,
    "generation": write_generation,
    "adopted": write_adopted,
}


def write_store(kind, folder, driver):
    project = OldProject(folder, driver)
    new_rows = WRITERS[kind](project)
    listing = project("releases", "--json").json
    versions = [release["version"] for release in listing["releases"]]
    return OldStore(
        project,
        new_rows,
        project.results,
        listing,
        lineages={version: lineage(project, version) for version in versions},
        predictions={
            (version, runtime): predictions(project, new_rows, "--version", version, "--runtime", runtime)
            for version in versions
            for runtime in RUNTIMES
        },
    )


def lineage(project, version):
    said = project("lineage", "--version", version)
    assert said.status == 0, said.err
    return yaml.safe_load(said.out)


def predictions(project, source, *arguments):
    """The rows that `predict` writes, with numbers, boxes and generated pictures read into values."""
    rows = project.predict(source, *arguments)
    assert rows
    assert not any(row["error"] for row in rows)
    return [{column: _value(project, column, cell) for column, cell in row.items()} for row in rows]


def _value(project, column, cell):
    if column == "image":
        return Path(cell).name
    if column == "prediction" and cell.endswith(".png"):
        return np.asarray(Image.open(project.folder / cell), int)
    try:
        return json.loads(cell)
    except ValueError:
        return cell


def _customers_with_gaps(count, seed):
    random = np.random.default_rng(seed)
    rows = customers(count, seed)
    rows["joined"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(365, size=count), "D")
    for column in ("plan", "spend", "joined"):
        rows[column] = rows[column].mask(random.random(count) < 0.08)
    return rows
