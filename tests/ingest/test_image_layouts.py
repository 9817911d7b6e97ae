"""Images meet their labels in the layouts that competitions, Hugging Face and labelling tools export."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nighttrain.errors import DataError
from tests.ingest.test_declared_splits import png
from tests.project import command, customers, rows_in, text
from tests.scenes import coco_content, scenes, write_scenes

LABELS = ["a", "b"] * 15
EXPECTED = {(png(index), label) for index, label in enumerate(LABELS)}


def write_table(project, file, cell, column="id", table="labels.csv", **data):
    for index in range(len(LABELS)):
        project.write(file.format(n=index, half=index % 2), png(index))
    project.write(table, pd.DataFrame({column: [cell.format(n=n) for n in range(len(LABELS))], "left": LABELS}))
    project.write_spec({"source": table, "split": {"test": 0.3}} | data)


def pairs(project):
    return {(row["image"], row["left"]) for row in rows_in(project.ingest())}


@pytest.mark.parametrize(
    ("file", "cell", "column", "table"),
    [
        ("train/x{n}.png", "x{n}", "code", "labels.csv"),
        ("train/x{n}.png", "x{n}.png", "file", "labels.csv"),
        ("train/train/{n}.PNG", "{n}", "id", "labels.csv"),
        ("train_images/00{n}.png", "00{n}", "image_id", "train.csv"),
        ("part_{half}/scan.{n}.png", "scan.{n}", "ImageID", "labels.csv"),
        ("images/x{n}.png", "x{n}", "id", "annotations/labels.csv"),
        ("photos/x{n}.png", "/kaggle/input/photos/x{n}.png", "path", "labels.csv"),
    ],
)
def test_a_table_finds_its_images(project, file, cell, column, table):
    write_table(project, file, cell, column, table)
    assert pairs(project) == EXPECTED


def test_equal_ids_in_two_folders_are_settled_by_the_tables_name_or_the_spec(project):
    for index in range(len(LABELS)):
        project.write(f"test/{index}.png", png(100 + index))
    write_table(project, "train/{n}.png", "{n}", table="train.csv")
    assert pairs(project) == EXPECTED
    write_table(project, "train/{n}.png", "{n}")
    with pytest.raises(DataError, match=r"could be .*test/0.png or .*train/0.png. Name their folder in data.images"):
        project.ingest()
    write_table(project, "train/{n}.png", "{n}", images="train")
    assert pairs(project) == EXPECTED


def test_numbers_that_happen_to_match_files_stay_numbers(project):
    for age in range(100):
        project.write(f"plots/{age}.png", png(0))
    project.customers()
    assert [column.name for column in project.ingest().summary.columns.features] == ["age", "plan", "spend"]


def test_an_id_alone_stops_the_run_before_training_until_its_images_arrive(project):
    project.write("labels.csv", pd.DataFrame({"id": [f"x{n}" for n in range(30)], "left": LABELS}))
    project.write_spec({"source": "labels.csv", "split": {"test": 0.3}})
    result = project.run(status=3)
    assert 'would see only "id", which looks like an id' in text(result, "reasons")
    refused = command("init", project.folder / "labels.csv", "--output", project.folder / "new.yaml")
    assert (refused.status, (project.folder / "new.yaml").exists()) == (3, False)
    write_table(project, "train/x{n}.png", "x{n}")
    assert pairs(project) == EXPECTED


def test_a_released_table_model_is_offered_the_images(released):
    rows = customers(60).assign(photo=[f"x{n}" for n in range(60)])
    for index in range(60):
        released.write(f"images/x{index}.png", png(index))
    released.write("data.csv", rows)
    summary = released.ingest("2024-03-02").summary
    assert [column.name for column in summary.columns.features] == ["age", "plan", "spend"]
    assert 'column "photo" names image files, which the current release does not see' in summary.warnings[0]
    assert len(released.predict("data.csv", "--runtime", "tflite")) == 60
    released.write_spec({"images": "images"})
    assert [column.name for column in released.ingest("2024-03-02").summary.columns.features] == ["image"]


def test_image_bytes_win_over_a_stale_path(project):
    images = [{"bytes": png(index), "path": f"/home/someone/{index}.png"} for index in range(len(LABELS))]
    pq.write_table(pa.table({"img": images, "left": LABELS}), project.folder / "data.parquet")
    project.write_spec({"source": "data.parquet", "split": {"test": 0.3}})
    assert (pairs(project), project.ingest().summary.warnings) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("cell", "in_bucket", "names_folder"),
    [
        ("train/x{n}.png", True, False),
        ("x{n}.png", True, False),
        ("{bucket}/set/train/x{n}.png", False, False),
        ("x{n}", False, True),
    ],
)
def test_the_images_may_be_in_a_bucket(project, gcs, cell, in_bucket, names_folder):
    bucket = gcs.new_bucket()
    for index in range(len(LABELS)):
        gcs.put(f"{bucket}/set/train/x{index}.png", png(index))
    table = pd.DataFrame({"file": [cell.format(n=n, bucket=bucket) for n in range(len(LABELS))], "left": LABELS})
    gcs.put(f"{bucket}/set/labels.csv", project.write("labels.csv", table).read_bytes())
    source = f"{bucket}/set/labels.csv" if in_bucket else "labels.csv"
    project.write_spec({"source": source, "images": f"{bucket}/set" if names_folder else None, "split": {"test": 0.3}})
    assert pairs(project) == EXPECTED
    gcs.put(f"{bucket}/set/train/x0.png", png(99))
    assert pairs(project) == EXPECTED - {(png(0), "a")} | {(png(99), "a")}


@pytest.mark.parametrize(
    ("listed", "stored"),
    [
        ("..\\..\\label-studio\\media\\upload\\4\\", "images/"),
        ("/data/upload/12/", "images/07/"),
        ("images/1/", "images/"),
        ("uploads/2024/03/01/", ""),
        ("2024-03-01/", "images/"),
    ],
)
def test_a_labelling_tools_numbered_folders_are_no_days(project, listed, stored):
    made = scenes(20)
    content = coco_content(made)
    for image in content["images"]:
        image["file_name"] = listed + image["file_name"]
    files = {f"{stored}{name}.png": scene.encoded() for name, scene in made.items()}
    write_scenes(project, files | {"result.json": json.dumps(content)})
    assert len(rows_in(project.ingest())) == 20


def test_init_refuses_labels_that_it_cannot_read_and_data_that_a_run_would_stop_on(project):
    for index in range(30):
        project.write(f"export/images/{index}.png", png(index))
    project.write("export/result.json", json.dumps([{"data": {"image": "0.png"}, "annotations": []}]))
    said = command("init", project.folder / "export", "--output", project.spec_path)
    assert (said.status, "result.json" in said.err) == (3, True)
    project.write("days/one.csv", customers(100))
    project.write("days/two.csv", customers(100).drop(columns="age"))
    said = command("init", project.folder / "days", "--output", project.spec_path)
    assert (said.status, project.spec_path.exists()) == (3, False)
    assert 'expected the column "age"' in " ".join(said.err.split())


def test_init_finds_the_labels_and_images_in_a_competitions_folder(project):
    for index in range(80):
        project.write(f"set/train/x{index}.png", png(index))
    project.write("set/train.csv", pd.DataFrame({"id": [f"x{n}" for n in range(80)], "left": ["a", "b"] * 40}))
    project.write("set/sample_submission.csv", "id,left\ny0,a\n")
    assert command("init", project.folder / "set", "--output", project.spec_path).status == 0
    assert len(pairs(project)) == 80
