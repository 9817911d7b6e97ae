"""The default table model beside scikit-learn's boosted trees, on the same rows.

Each model is scored as the file that ships, on the test rows that the training rows do not hold. A small table's test
split is too small to tell two models apart, so it is scored over several folds.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.harness import examples_of, public_data, run, scratch, show
from benchmarks.public_tables import public_tables
from nighttrain.ingest.examples import ExamplesArtifact, identities, table_of

TREES = {"max_iter": 1000, "learning_rate": 0.05, "early_stopping": True, "random_state": 0}
SMALL_TABLE_ROWS, FOLDS = 6000, 3


def trees(examples: ExamplesArtifact) -> dict[str, float]:
    """They get the validation rows too, of which they set a tenth aside for early stopping."""
    schema = examples.summary.columns
    columns = [*schema.features, schema.label]
    parts = [table_of(examples, split, columns).to_pandas() for split in ("train", "validation", "test")]
    rows = pd.concat(parts, ignore_index=True)
    truth = rows.pop(schema.label.name)
    for column in schema.features:
        if column.type in ("category", "text"):
            values = rows[column.name]
            rows[column.name] = values.where(values.isin(values.value_counts().index[:250])).astype("category")
    rows = rows.loc[:, rows.nunique() > 1]
    fitted = np.arange(len(rows)) < len(rows) - len(parts[2])
    scored = ~fitted
    scored[scored] = ~np.isin(identities(examples, "test")["id"], identities(examples, "train", "validation")["id"])
    if schema.label.type == "number":
        predicted = HistGradientBoostingRegressor(**TREES).fit(rows[fitted], truth[fitted]).predict(rows[scored])
        return {
            "r2": metrics.r2_score(truth[scored], predicted),
            "rmse": metrics.root_mean_squared_error(truth[scored], predicted),
        }
    model = HistGradientBoostingClassifier(**TREES).fit(rows[fitted], truth[fitted])
    if len(model.classes_) > 2:
        return {"accuracy": model.score(rows[scored], truth[scored])}
    return {"auc": metrics.roc_auc_score(truth[scored], model.predict_proba(rows[scored])[:, 1])}


def both(folder: Path, spec: dict[str, Any]) -> tuple[str, float, float]:
    """Return the metric's name, Nighttrain's score and that of the trees."""
    result, finished = run(folder, spec, until="export")
    metric, theirs = next(iter(trees(examples_of(finished)).items()))
    # A model that does not beat the trivial one is not exported.
    return metric, (result.metrics.tflite or result.metrics.candidate)[metric], theirs


def folds(folder: Path, spec: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the spec itself, or one spec for each fold of a small table."""
    source = Path(spec["data"]["source"])
    lines = source.read_bytes().splitlines() if source.is_file() else []
    if not 0 < len(lines) < SMALL_TABLE_ROWS:
        yield spec
        return
    header, *rows = lines
    # Equal rows go to the same fold.
    fold_of = dict(zip(rows, np.random.default_rng(0).integers(5, size=len(rows)), strict=True))
    for fold in range(FOLDS):
        for name, held_out in (("train.csv", False), ("test.csv", True)):
            kept = [row for row in rows if (fold_of[row] == fold) == held_out]
            (folder / name).write_bytes(b"\n".join([header, *kept, b""]))
        yield spec | {"data": spec["data"] | {"source": "train.csv", "test_source": "test.csv"}}


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    differences = []
    for spec in public_tables(data):
        started = time.perf_counter()
        names, ours, theirs = zip(*(both(folder, fold) for fold in folds(folder, spec)), strict=True)
        differences.append(float(np.mean(ours) - np.mean(theirs)))
        seconds = round((time.perf_counter() - started) / len(names))
        yield spec["name"], names[0], float(np.mean(ours)), float(np.mean(theirs)), differences[-1], seconds
    yield "mean", "", "", "", float(np.mean(differences)), ""


if __name__ == "__main__":
    with scratch() as folder:
        header = ["data", "metric", "Nighttrain", "boosted trees", "difference", "seconds for both"]
        show(header, measurements(public_data(), folder))
