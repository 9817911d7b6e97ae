"""Specs for the public data sets, and the generated table."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from PIL import Image

from benchmarks.harness import FASHION_MNIST

ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"),
]
GARMENTS = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]


def adult(data: Path) -> dict[str, Any]:
    files = {"source": str(data / "adult/adult.data"), "test_source": str(data / "adult/adult.test")}
    return {"name": "adult", "task": "classification", "data": {**files, "columns": ADULT_COLUMNS, "label": "income"}}


def bike_sharing(data: Path) -> dict[str, Any]:
    source = {
        "source": str(data / "bike_sharing/hour.csv"),
        "label": "cnt",
        "drop": ["instant", "casual", "registered"],
    }
    return {"name": "bike_sharing", "task": "regression", "data": source}


def fashion_mnist(folder: Path) -> dict[str, Any]:
    """Writes it out as PNG files in class folders, under train/ and test/."""
    for split, prefix in (("train", "train"), ("test", "t10k")):
        images, labels = (
            gzip.decompress(next(FASHION_MNIST.glob(f"{prefix}-{kind}*")).read_bytes()) for kind in ("images", "labels")
        )
        for name in GARMENTS:
            (folder / "fashion" / split / name).mkdir(parents=True)
        for index, pixels in enumerate(np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)):
            Image.fromarray(pixels).save(folder / "fashion" / split / GARMENTS[labels[8 + index]] / f"{index:05d}.png")
    return {"name": "fashion_mnist", "task": "classification", "data": {"source": "fashion"}}


def write_table(path: Path, rows: int, seed: int = 0) -> None:
    """Ten fractions, three whole numbers, four categories and a label. 2% of the feature cells are empty."""
    random = np.random.default_rng(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for first in range(0, rows, 500_000):
            size = min(500_000, rows - first)
            fractions = random.normal(size=(10, size))
            columns = {f"f{j}": pa.array((values * (j + 1) + j).round(5)) for j, values in enumerate(fractions)}
            for j, (low, high) in enumerate([(18, 90), (0, 12), (-1000, 100_000)]):
                columns[f"i{j}"] = pa.array(random.integers(low, high, size))
            for j, kinds in enumerate([3, 8, 50, 1000]):
                columns[f"c{j}"] = pa.array([f"c{j}_{k}" for k in range(kinds)]).take(random.integers(0, kinds, size))
            columns = {name: pc.if_else(random.random(size) < 0.02, None, values) for name, values in columns.items()}
            odds = np.exp(fractions[:5].sum(0) + fractions[0] * fractions[1])
            columns["label"] = pa.array((random.random(size) < odds / (1 + odds)).astype(int))
            options = pyarrow.csv.WriteOptions(include_header=not first, quoting_style="none", quoting_header="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def generated(name: str, source: str) -> dict[str, Any]:
    return {"name": name, "task": "classification", "data": {"source": source, "label": "label"}}
