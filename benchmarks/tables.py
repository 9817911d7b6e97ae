"""The default table model beside scikit-learn's boosted trees, on the same rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks import datasets
from benchmarks.harness import examples_of, public_data, run, scratch, show
from nighttrain.ingest.examples import ExamplesArtifact, identities, table_of


def trees(examples: ExamplesArtifact) -> dict[str, float]:
    """They get the validation rows too, and are scored on the test rows that the training rows do not hold."""
    schema = examples.summary.columns
    parts = [table_of(examples, split, schema.columns).to_pandas() for split in ("train", "validation", "test")]
    rows = pd.concat(parts, ignore_index=True)
    truth = rows.pop(schema.label.name)
    for column in schema.features:
        if column.type == "category":
            rows[column.name] = (
                rows[column.name]
                .where(rows[column.name].isin(rows[column.name].value_counts().index[:250]))
                .astype("category")
            )
    fitted = np.arange(len(rows)) < len(rows) - len(parts[2])
    scored = ~fitted
    scored[scored] = ~np.isin(identities(examples, "test")["id"], identities(examples, "train", "validation")["id"])
    if schema.label.type == "number":
        model = HistGradientBoostingRegressor(random_state=0).fit(rows[fitted], truth[fitted])
        return {"r2": model.score(rows[scored], truth[scored])}
    model = HistGradientBoostingClassifier(random_state=0).fit(rows[fitted], truth[fitted])
    probabilities = model.predict_proba(rows[scored])
    auc = metrics.roc_auc_score(
        truth[scored], probabilities[:, 1] if len(model.classes_) == 2 else probabilities, multi_class="ovr"
    )
    return {"accuracy": model.score(rows[scored], truth[scored]), "auc": auc}


def both(folder: Path, spec: dict[str, Any]) -> tuple[dict[str, float], dict[str, float]]:
    result, finished = run(folder, spec, until="evaluate")
    return result.metrics.candidate, trees(examples_of(finished))


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    ours, theirs = both(folder, datasets.adult(data))
    yield from (("adult", name, ours[name], theirs[name]) for name in ("accuracy", "auc"))
    ours, theirs = both(folder, datasets.bike_sharing(data))
    yield "bike_sharing", "r2", ours["r2"], theirs["r2"]

    # Ten folds: a hash split cannot be reseeded, so each fold is a test_source.
    passengers = pd.read_csv(data / "titanic/titanic.csv")
    folds, scores = np.random.default_rng(0).permutation(len(passengers)) % 10, []
    for fold in range(10):
        passengers[folds != fold].to_csv(folder / "train.csv", index=False)
        passengers[folds == fold].to_csv(folder / "test.csv", index=False)
        source = {"source": "train.csv", "test_source": "test.csv", "label": "Survived"}
        scores.append(
            [side["auc"] for side in both(folder, {"name": "titanic", "task": "classification", "data": source})]
        )
    yield "titanic", "mean auc of ten folds", *np.mean(scores, axis=0).tolist()

    source = {"source": str(data / "iris_tf/iris_training.csv"), "test_source": str(data / "iris_tf/iris_test.csv")}
    source |= {"columns": ["sepal length", "sepal width", "petal length", "petal width", "species"], "label": "species"}
    spec = {"name": "iris_tf", "task": "classification", "data": source, "model": {"hidden": [10, 20, 10]}}
    scores = [[side["accuracy"] for side in both(folder, spec | {"train": {"seed": seed}})] for seed in range(5)]
    yield "iris_tf, layers 10-20-10", "median accuracy of five seeds", *np.median(scores, axis=0).tolist()
    yield "iris_tf, layers 10-20-10", "lowest accuracy of five seeds", *np.min(scores, axis=0).tolist()


if __name__ == "__main__":
    with scratch() as folder:
        show(["data", "metric", "Nighttrain", "boosted trees"], measurements(public_data(), folder))
