"""A user's folder, with a spec, data and a store, and the command to run on it."""

import contextlib
import csv
import io
import json
import os
import shutil
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from nighttrain.cli import invoke
from nighttrain.ingest.examples import table_of
from nighttrain.releases.history import History
from nighttrain.spec import load_spec
from nighttrain.stages.ingest import ingest
from nighttrain.store import open_store

ROOT = Path(__file__).parents[1]
STAGES = ("ingest", "validate", "train", "evaluate", "export", "push", "report")
QUICK = {"epochs": 3}
VERTEX = {"project": "my-project", "region": "us-central1", "image": "my-image"}


def public_data(name):
    path = Path(os.environ.get("NIGHTTRAIN_PUBLIC_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not here; NIGHTTRAIN_PUBLIC_DATA names its folder")
    return path


def customers(rows=1500, seed=0):
    """Whether a customer leaves follows from the other columns, with a little noise."""
    random = np.random.default_rng(seed)
    plan = random.choice(["basic", "plus", "pro"], rows)
    spend, age = random.normal(50, 15, rows).round(2), random.integers(18, 80, rows)
    score = (spend - 50) / 15 - (age - 49) / 18 + (plan == "basic") - 0.3 + random.normal(0, 0.3, rows)
    return pd.DataFrame({"age": age, "plan": plan, "spend": spend, "left": np.where(score > 0, "yes", "no")})


def picture(kind, random, size=16):
    """Noise, with a bright bar across or down."""
    pixels = random.integers(0, 90, (size, size, 3), np.uint8)
    at = random.integers(size // 8, size - size // 4)
    (pixels if kind == "across" else pixels.transpose(1, 0, 2))[at : at + size // 8] += 160
    return Image.fromarray(pixels)


@dataclass
class Said:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = invoke([str(argument) for argument in arguments])
    return Said(status, out.getvalue(), err.getvalue())


class Project:
    def __init__(self, folder, location=None):
        self.folder, self.location = folder, location or str(folder / "store")
        self.spec_path = folder / "spec.yaml"

    def copy_to(self, folder):
        return Project(shutil.copytree(self.folder, folder))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_spec(self, data=None, **sections):
        data = {"source": "data.csv", "label": "left"} | (data or {})
        spec = {"name": "churn", "task": "classification", "data": data, "train": QUICK} | sections
        return self.write("spec.yaml", yaml.safe_dump(spec))

    def customers(self, data=None, **sections):
        self.write("data.csv", customers())
        self.write_spec(data, **sections)

    def pictures(self, each=60, size=16, ending="png", under="photos"):
        random = np.random.default_rng(0)
        for kind in ("across", "down"):
            (self.folder / under / kind).mkdir(parents=True)
            for number in range(each):
                picture(kind, random, size).save(self.folder / under / kind / f"{number:03d}.{ending}")
        self.write_spec({"source": "photos", "label": None})

    @property
    def spec(self):
        return load_spec(self.spec_path)

    @property
    def store(self):
        return open_store(self.location, self.spec.name)

    @property
    def history(self):
        return History.read(self.store)

    def __call__(self, name, *arguments):
        return command(name, self.spec_path, *arguments, "--store", self.location)

    def run(self, *arguments, status=0):
        said = self("run", "--json", *arguments)
        assert said.status == status, said.err
        return said.json

    def predict(self, source, *arguments):
        output = self.folder / "predictions.csv"
        said = self("predict", self.folder / source, "--output", output, *arguments)
        assert said.status == 0, said.err
        return self.predictions(output.name)

    def predictions(self, name):
        with (self.folder / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def ingest(self, day="2024-03-01"):
        day = date.fromisoformat(str(day))
        return ingest(self.spec, self.store, day, self.history.baseline(day))


def rows_in(examples, *splits):
    """The records' rows as dictionaries."""
    splits = [split for split in splits or ("train", "validation", "test") if examples.summary.rows[split]]
    return [row for split in splits for row in table_of(examples, split, examples.summary.columns.columns).to_pylist()]


def wait_until(holds, seconds=300, pause=0.1):
    """What `holds` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "It did not come to that."
        time.sleep(pause)
    return found


def summary_of(result, stage):
    return json.loads((Path(result["stages"][stage]["path"]) / "summary.json").read_text())


def text(result, *keys):
    return "\n".join(line for key in keys or ("reasons", "warnings") for line in result[key])
