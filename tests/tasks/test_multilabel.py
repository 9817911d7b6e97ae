import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

from nighttrain.features.labels import SEPARATOR
from nighttrain.tasks.multilabel.metrics import label_metrics
from tests.project import command, rows_in, summary_of, text
from tests.texts import KEYWORDS, tagged_tickets


def scored_rows(rows=400, seed=0):
    random = np.random.default_rng(seed)
    truth = random.random((rows, 4)) < [0.5, 0.3, 0.2, 0.1]
    probabilities = 1 / (1 + np.exp(1 - 2 * truth - random.normal(size=truth.shape)))
    return truth, {"probabilities": probabilities, "selected": (probabilities > 0.5).astype(np.int32)}


def with_separator(rows, mark=";"):
    return rows.assign(tags=rows["tags"].map(mark.join))


def labels_in(examples):
    return {row["message"]: row[examples.summary.columns.label.name] for row in rows_in(examples)}


def test_the_metrics_are_those_of_scikit_learn_with_weights():
    truth, outputs = scored_rows()
    weights = np.random.default_rng(1).integers(0, 4, len(truth))
    selected, scores, options = outputs["selected"], outputs["probabilities"], {"sample_weight": weights}

    ours = {name: metric.value(truth, outputs, weights) for name, metric in label_metrics().items()}

    assert ours == pytest.approx(
        {
            "micro_f1": metrics.f1_score(truth, selected, average="micro", **options),
            "accuracy": metrics.accuracy_score(truth, selected, **options),
            "auc": metrics.roc_auc_score(truth, scores, **options),
            "pr_auc": metrics.average_precision_score(truth, scores, **options),
            "f1": metrics.f1_score(truth, selected, average="macro", **options),
            "precision": metrics.precision_score(truth, selected, average="macro", **options),
            "recall": metrics.recall_score(truth, selected, average="macro", **options),
            "log_loss": metrics.log_loss(truth.ravel(), scores.ravel(), sample_weight=weights.repeat(4)),
        }
    )


@pytest.mark.parametrize("name", list(label_metrics()))
def test_the_standard_error_is_the_spread_between_samples(name):
    metric = label_metrics()[name]
    spread = np.std([metric.value(*scored_rows(seed=seed)) for seed in range(150)])

    influence = metric.influence(*scored_rows())

    assert np.sqrt(np.square(influence).sum()) / len(influence) == pytest.approx(spread, rel=0.3)


@pytest.mark.parametrize("form", ["separator", "json list", "parquet list", "columns"])
def test_each_way_of_saving_labels_gives_the_same_rows(project, form):
    rows = tagged_tickets(200)
    if form == "separator":
        project.write("data.csv", with_separator(rows, " | "))
        project.write_spec({"label": "tags", "label_separator": "|"})
    elif form == "columns":
        flags = {name: [int(name in tags) for tags in rows["tags"]] for name in KEYWORDS}
        project.write("data.csv", rows.drop(columns="tags").assign(**flags))
        project.write_spec({"label": list(KEYWORDS)})
    else:
        name = "data.jsonl" if form == "json list" else "data.parquet"
        project.write(name, rows.to_json(orient="records", lines=True) if form == "json list" else rows.to_parquet())
        project.write_spec({"source": name, "label": "tags"})

    examples = project.ingest()

    assert labels_in(examples) == dict(zip(rows["message"], rows["tags"].map(SEPARATOR.join), strict=True))
    assert [column.name for column in examples.summary.columns.features] == ["message"]


def test_a_list_of_flags_names_its_classes_by_position(project):
    rows = tagged_tickets(200)
    flags = [[int(name in tags) for name in KEYWORDS] for tags in rows["tags"]]
    project.write("data.jsonl", rows.assign(tags=flags).to_json(orient="records", lines=True))
    project.write_spec({"source": "data.jsonl", "label": "tags"})

    assert project.ingest().summary.classes == dict(zip("012", np.sum(flags, axis=0).tolist(), strict=True))


def test_a_flag_that_is_neither_yes_nor_no_costs_its_row(project):
    rows = (
        tagged_tickets(200).drop(columns="tags").assign(a=["yes", "no"] * 100, b=["maybe", *["1", "0", ""] * 66, "1"])
    )
    project.write("data.csv", rows)
    project.write_spec({"label": ["a", "b"]})

    summary = project.ingest().summary

    assert summary.rows["skipped"] == 1
    assert 'line 2: expected yes or no, such as 1 or 0, in column "b", got "maybe"' in " ".join(summary.warnings)


def test_init_finds_the_separator(project):
    path = project.write("data.csv", with_separator(tagged_tickets()))

    assert command("init", path, "--output", project.spec_path).status == 0

    assert (project.spec.data.label, project.spec.data.label_separator) == ("tags", ";")


def test_nights_with_several_labels_release_gain_a_label_and_reject_a_worse_model(project):
    rows = tagged_tickets()
    project.write("2024-03-01.csv", with_separator(rows))
    data = {"source": "{date}.csv", "label": "tags", "label_separator": ";"}
    project.write_spec(data, train={"epochs": 15}, evaluate={"reference": True, "slices": ["tags"]})

    first = project.run("--date", "2024-03-01")

    assert first["metrics"]["tflite"]["micro_f1"] > 0.9
    assert summary_of(first, "evaluate")["reference"]["theirs"] > 0.8
    project.write("new.csv", "message\nplease help me with the parcel and my password\nhello why is it not today\n")
    assert [row["prediction"] for row in project.predict("new.csv")] == ["delivery;login", ""]

    later = tagged_tickets(seed=1)
    later["tags"] = [[*tags, "polite"] if "thanks" in message else tags for message, tags in later.to_numpy()]
    project.write("2024-03-02.csv", with_separator(later))
    second = project.run("--date", "2024-03-02")
    assert (second["outcome"], second["contract"]) == ("pushed", 1), text(second)
    assert project.history.current.manifest.contract.classes == (*KEYWORDS, "polite")

    worse = project.run("--date", "2024-03-02", "--set", "train.learning_rate=0.00001", "--set", "train.epochs=1")
    assert worse["outcome"] == "rejected"


def test_images_with_several_labels_get_a_threshold_for_each(project):
    random, rows = np.random.default_rng(0), []
    for number in range(300):
        has = random.random(3) < 0.5
        pixels = random.integers(0, 60, (8, 8, 3)) + 150 * has
        Image.fromarray(pixels.astype(np.uint8)).save(project.write(f"photos/{number}.png", b""))
        rows.append({"file": f"photos/{number}.png", "colours": " ".join(np.array(["red", "green", "blue"])[has])})
    project.write("data.csv", pd.DataFrame(rows))
    project.write_spec({"label": "colours", "label_separator": " "}, evaluate={"metric": "f1"})

    result = project.run()

    assert result["metrics"]["tflite"]["f1"] > 0.9
    assert len(set(project.history.current.manifest.model.signature.task.thresholds)) == 3


def test_micro_f1_is_refused_for_one_label_a_row(project):
    project.customers(evaluate={"metric": "micro_f1"})

    assert "set data.label_separator" in project("check").err


def test_a_day_without_labels_or_with_another_separator_stops_the_run(project):
    project.write("days/2024-03-01.csv", with_separator(tagged_tickets(600)))
    project.write_spec({"source": "days/{date}.csv", "label": "tags", "label_separator": ";"}, train={"epochs": 8})
    assert project.run("--date", "2024-03-01")["outcome"] == "pushed"
    tonight, reasons = tagged_tickets(200), []

    for rows in (tonight.assign(tags=None), with_separator(tonight, ",")):
        project.write("days/2024-03-02.csv", rows)
        reasons.append(text(project.run("--date", "2024-03-02", status=3), "reasons"))

    assert "data.label_delay_days" in reasons[0]
    assert "look like lists of known ones" in reasons[1]
