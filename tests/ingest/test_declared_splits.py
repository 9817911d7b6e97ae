"""Splits that a data set declares in lists or in its file names."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nighttrain.cloud import DEFAULT_ACCESS
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.partitions.merge import build_examples
from nighttrain.ingest.settings import IngestSettings
from nighttrain.spec.dates import Window
from nighttrain.stages.ingest import expectations
from tests.project import customers, picture, rows_in, text
from tests.scenes import as_yolo, scenes, write_scenes

MADE = scenes(18)
NAMES = list(MADE)
PARTS = {"train": NAMES[:9], "val": NAMES[9:13], "test": NAMES[13:]}
ROWS = {"train": 9, "validation": 4, "test": 5, "skipped": 0}


def lists(file, line, end="\n"):
    return {file.format(split): "".join(line.format(name) + end for name in names) for split, names in PARTS.items()}


def png(number):
    content = io.BytesIO()
    picture("across", np.random.default_rng(number)).save(content, "PNG")
    return content.getvalue()


def images_in(examples, split):
    return {row["image"] for row in rows_in(examples, split)}


@pytest.mark.parametrize("source", ["scenes", "scenes/images"])
@pytest.mark.parametrize(
    ("file", "line", "end"),
    [
        ("{}.txt", "./images/{}.png", "\n"),
        ("autosplit_{}.txt", "./images/{}.png", "\n"),
        ("{}_list.txt", "C:\\data\\obj\\{}.png", "\r\n"),
        ("splits/{}.txt", "{}", "\n"),
    ],
)
def test_lists_of_images_are_the_splits_and_are_not_taken_for_labels(project, source, file, line, end):
    write_scenes(project, as_yolo(MADE) | lists(file, line, end), source=source)
    examples = project.ingest()
    assert (examples.summary.rows, examples.summary.warnings) == (ROWS, [])
    assert images_in(examples, "test") == {MADE[name].encoded() for name in PARTS["test"]}


def test_data_yaml_may_name_any_list_or_folder(project):
    files = as_yolo(MADE)
    for name in PARTS["val"]:
        files[f"images/night/{name}.png"] = files.pop(f"images/{name}.png")
    files["data.yaml"] += "path: /content/set\ntrain: [/content/set/a.txt]\nval: images/night\ntest: b.txt\n"
    written = lists("{}", "images/{}.png")
    write_scenes(project, files | {"a.txt": written["train"], "b.txt": written["test"]})
    assert project.ingest().summary.rows == ROWS


def test_lists_are_read_from_a_bucket(project, gcs):
    bucket = gcs.new_bucket()
    for name, content in (as_yolo(MADE) | lists("{}.txt", "images/{}.png")).items():
        gcs.put(f"{bucket}/set/{name}", content.encode() if isinstance(content, str) else content)
    write_scenes(project, {}, source=f"{bucket}/set")
    assert project.ingest().summary.rows == ROWS


def test_an_image_in_two_lists_or_in_none_is_reported(project):
    files = lists("{}.txt", "images/{}.png")
    files["train.txt"] = files["train.txt"].replace(NAMES[0], NAMES[-1])
    write_scenes(project, as_yolo(MADE) | files)
    summary = project.ingest().summary
    assert summary.rows == ROWS
    assert f"{NAMES[-1]}.png. They are only tested on" in summary.warnings[0]
    assert f"No list of a split has 1 image, such as scenes/images/{NAMES[0]}.png" in summary.warnings[1]


@pytest.mark.parametrize(
    "layout", ["{kind}/{split}_{n}.png", "{kind}/{split}/{n}.png", "seg_{split}/{kind}/{n}.png", "{kind}/{n}.png"]
)
def test_class_folders_keep_the_splits_in_their_names_or_lists(project, layout):
    held_out, listed = set(), {"train": "", "test": ""}
    for index in range(24):
        kind, n = ("cat", "dog")[index % 2], index // 2
        split = "test" if index < 5 else "train"
        project.write("photos/" + layout.format(kind=kind, split=split, n=n), png(index))
        listed[split] += f"{kind}/{n} {index % 2}\n"
        held_out |= {png(index)} if split == "test" else set()
    if "split" not in layout:
        for split, lines in listed.items():
            project.write(f"meta/{split}.txt", lines)
    project.write_spec({"source": "photos", "label": None})
    examples = project.ingest()
    assert (images_in(examples, "test"), examples.summary.classes) == (held_out, {"cat": 12, "dog": 12})


def test_classes_of_trains_and_test_tubes_are_no_splits(project):
    for index in range(60):
        kind = ("train", "test_tube")[index % 2]
        project.write(f"photos/{kind}/{kind}_{index}.png", png(index))
    project.write_spec({"source": "photos", "label": None, "split": {"test": 0.4}})
    examples = project.ingest()
    assert {row["label"] for row in rows_in(examples, "test")} == {"train", "test_tube"}
    assert examples.summary.warnings == []


def write_tables(project, train="train.csv", test="test.csv", **data):
    project.write(f"tables/{train}", customers(300))
    project.write(f"tables/{test}", customers(77, seed=1))
    project.write_spec({"source": "tables"} | data)


@pytest.mark.parametrize("names", [("train.csv", "test.csv"), ("train-00000-of-00001.csv", "Churn_Test.csv")])
def test_tables_keep_the_splits_in_their_names(project, names):
    write_tables(project, *names)
    assert project.ingest().summary.rows["test"] == 77
    write_tables(project, *names, split={"declared": False})
    assert project.ingest().summary.rows["test"] < 60


def test_a_name_or_a_column_that_only_suggests_a_split_gets_a_warning(project):
    write_tables(project, "urine.csv", "blood_test.csv")
    summary = project.ingest().summary
    assert summary.rows["test"] < 60
    assert "blood_test.csv" in summary.warnings[0]
    project.write("data.csv", customers(300).assign(part=["train", "Test"] * 150))
    project.write_spec()
    assert 'Column "part" seems to give each row\'s split' in project.ingest().summary.warnings[0]


def test_a_table_that_lists_training_and_test_images_gets_a_warning(project):
    paths = [f"{'train' if index % 3 else 'test'}/{index}.png" for index in range(40)]
    for index, path in enumerate(paths):
        project.write(path, png(index))
    project.write("data.csv", pd.DataFrame({"file": paths, "left": ["a", "b"] * 20}))
    project.write_spec({"split": {"test": 0.3}})
    assert "from both a train and a test folder" in project.ingest().summary.warnings[0]


def test_a_pipeline_that_pooled_its_splits_is_offered_them(project):
    write_tables(project)
    expected = replace(expectations(project.spec, None), keeps_declared_splits=False)
    summary = build_examples(
        Ingestion(IngestSettings.of(project.spec, DEFAULT_ACCESS), Window(), expected, project.store)
    ).summary
    assert summary.rows["test"] < 60
    assert "set data.split.declared: true" in summary.warnings[0]


@pytest.mark.slow
def test_a_release_passes_on_how_it_was_split(project):
    write_tables(project, split={"declared": False, "test": 0.3})
    first = project.run("--date", "2024-03-01")
    write_tables(project, split={"test": 0.3})
    second = project.run("--date", "2024-03-02", "--until", "ingest")
    assert (first["outcome"], second["rows"]) == ("pushed", first["rows"])
    assert "They are pooled, as for the current release" in text(second)
    assert project.run("--set", "data.split.declared=true", "--until", "ingest")["rows"]["test"] == 77
