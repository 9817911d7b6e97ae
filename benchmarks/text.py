"""The default text model beside TF-IDF with a linear model, on the same rows. Nighttrain's shipped file is scored."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.harness import examples_of, exported_by, public_data, run, scratch, show
from nighttrain.features.labels import SEPARATOR
from nighttrain.ingest.examples import ExamplesArtifact, identities, table_of


def specs(data: Path) -> dict[str, dict[str, Any]]:
    banking, emotions = data / "banking77", data / "go_emotions"
    return {
        "banking77": {"source": banking / "train.csv", "test_source": banking / "test.csv", "label": "category"},
        "nsmc": {"source": data / "nsmc/reviews.csv", "label": "sentiment", "drop": ["date"]},
        "go_emotions": {
            "source": emotions / "train.tsv",
            "test_source": emotions / "test.tsv",
            "columns": ["text", "emotions", "id"],
            "label": "emotions",
            "label_separator": ",",
            "id": "id",
        },
    }


def splits_of(examples: ExamplesArtifact) -> list[pd.DataFrame]:
    """Return each split's texts and labels. The test rows that repeat a training row are left out, as the gate does."""
    schema = examples.summary.columns
    columns = [*schema.features, schema.label]
    train, validation, test = (
        table_of(examples, split, columns).to_pandas().set_axis(["text", "label"], axis=1).fillna("")
        for split in ("train", "validation", "test")
    )
    seen = np.isin(identities(examples, "test")["id"], identities(examples, "train", "validation")["id"])
    return [train, validation, test[~seen]]


def tf_idf() -> Any:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    return make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2))


def svm(examples: ExamplesArtifact) -> float:
    """It trains on the validation rows too."""
    *fitted, test = splits_of(examples)
    rows, features = pd.concat(fitted), tf_idf()
    model = LinearSVC().fit(features.fit_transform(rows["text"]), rows["label"])
    return model.score(features.transform(test["text"]), test["label"])


def one_against_rest(examples: ExamplesArtifact) -> float:
    """Fit one threshold for all labels, and one for each, on the validation rows. Return the better test score."""
    splits = splits_of(examples)
    features, binarizer = tf_idf().fit(splits[0]["text"]), MultiLabelBinarizer().fit([examples.summary.classes])
    train, validation, test = (
        (features.transform(rows["text"]), binarizer.transform(rows["label"].str.split(SEPARATOR))) for rows in splits
    )
    model = OneVsRestClassifier(LogisticRegression(solver="liblinear")).fit(*train)
    scores, levels = model.predict_proba(validation[0]), np.arange(0.05, 0.9, 0.01)
    shared = max(levels, key=lambda level: f1_score(validation[1], scores >= level, average="micro"))
    own = levels[np.argmax([f1_score(validation[1], scores >= level, average=None) for level in levels], axis=0)]
    probabilities = model.predict_proba(test[0])
    return max(f1_score(test[1], probabilities >= thresholds, average="micro") for thresholds in (shared, own))


def measured(folder: Path, name: str, data: dict[str, Any]) -> tuple[dict[str, float], list[object], ExamplesArtifact]:
    """Return the shipped file's metrics, its megabytes, milliseconds a row and seconds a run, and the rows."""
    data = {key: str(value) if isinstance(value, Path) else value for key, value in data.items()}
    started = time.perf_counter()
    result, finished = run(folder, {"name": name, "task": "classification", "data": data})
    seconds = round(time.perf_counter() - started)
    if not result.metrics.tflite:
        sys.exit("\n".join(result.reasons))
    file = exported_by(finished).chosen
    return result.metrics.tflite, [file.size_bytes / 1e6, file.latency_ms[0], seconds], examples_of(finished)


def measurements(data: Path, folder: Path) -> Iterator[tuple]:
    for name, source in specs(data).items():
        metrics, costs, examples = measured(folder, name, source)
        metric, reference = ("micro_f1", one_against_rest) if "label_separator" in source else ("accuracy", svm)
        yield name, metric, metrics[metric], reference(examples), *costs

    birds = {"source": data / "bird_strikes/birds.csv", "label": "effect", "id": "rownames", "max_skipped": 0.5}
    without, _, _ = measured(folder, "birds_without", birds | {"drop": ["remarks"]})
    metrics, costs, _ = measured(folder, "birds_with", birds)
    for metric in ("f1", "auc"):
        yield "bird_strikes, against leaving out `remarks`", metric, metrics[metric], without[metric], *costs


if __name__ == "__main__":
    with scratch() as folder:
        header = ["data", "metric", "Nighttrain", "reference", "MB", "ms a row", "seconds a run"]
        show(header, measurements(public_data(), folder))
