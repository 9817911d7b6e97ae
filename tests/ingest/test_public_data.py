"""Other people's files, as published."""

import json

import numpy as np
import pytest
from PIL import Image

from nighttrain.features.image.decoding import ENDINGS, decode, pixels
from tests.project import command, public_data

IRIS = {"columns": ["a", "b", "c", "d", "species"], "label": "species"}
ADULT = {"columns": [*"abcdefghijklmn", "income"], "label": "income"}


@pytest.mark.parametrize(
    ("source", "keys", "rows", "skipped", "types", "classes"),
    [
        ("adult/adult.data", ADULT | {"test_source": "adult/adult.test"}, 48_842, 1, {"number": 6, "category": 8}, 2),
        ("bike_sharing/hour.csv", {"label": "cnt"}, 17_379, 0, {"number": 15, "date": 1}, 0),
        ("bike_sharing/day.csv", {"label": "cnt"}, 731, 0, {"number": 14, "date": 1}, 0),
        ("chicago_taxi/data.csv", {"label": "tips"}, 15_002, 0, {"number": 14, "category": 2, "date": 1}, 0),
        ("iris_tf/iris_training.csv", IRIS | {"test_source": "iris_tf/iris_test.csv"}, 150, 2, {"number": 4}, 3),
        ("titanic/titanic.csv", {"label": "Survived"}, 891, 0, {"number": 6, "category": 4, "text": 1}, 2),
        ("wine_quality", {"label": "quality"}, 6497, 0, {"number": 11}, 7),
        ("seattle_weather/seattle-weather.csv", {"label": "weather"}, 1461, 0, {"number": 4, "date": 1}, 5),
        ("tfrecords/penguin", {"label": "species"}, 334, 0, {"number": 4}, 3),
        ("tfrecords/cifar10", {"label": "label"}, 256, 0, {"image": 1}, 10),
        ("tfrecords/mnist", {"label": "image_class"}, 1000, 0, {"number": 784}, 10),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_public_table_is_read_rightly_with_the_plain_keys(project, source, keys, rows, skipped, types, classes):
    paths = {
        key: str(public_data(name))
        for key, name in (("source", source), ("test_source", keys.get("test_source")))
        if name
    }
    project.write_spec(keys | paths, task="classification" if classes else "regression")
    summary = project.ingest().summary
    found = [column.type for column in summary.columns.features]
    assert (sum(summary.rows.values()) - skipped, summary.rows["skipped"]) == (rows, skipped)
    assert ({kind: found.count(kind) for kind in found}, len(summary.classes)) == (types, classes)


def test_csv_spectrum_matches_its_json():
    files = list(public_data("csv_spectrum/csvs").glob("*.csv"))
    for path in files:
        rows = command("preview", path, "--json").json["rows"]
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        assert [{name: "" if value is None else str(value) for name, value in row.items()} for row in rows] == expected
    assert len(files) > 10


def test_every_image_decodes_and_each_jpeg_matches_its_reference():
    files = [path for path in public_data("images").rglob("*") if path.suffix in ENDINGS]
    assert len(files) > 35
    for path in files:
        image = decode(path.read_bytes())
        assert np.ptp(np.asarray(image)) > 0, path
        if path.suffix == ".jpg" and path.with_suffix(".png").exists():
            assert (
                np.abs(
                    np.asarray(Image.open(path.with_suffix(".png")).convert(image.mode), int) - np.asarray(image)
                ).mean()
                < 3
            ), path


def test_the_three_landscapes_are_one_picture():
    upright, *others = (
        pixels(path.read_bytes(), (60, 90, 3)) for path in sorted(public_data("images/exif_orientation").glob("*.jpg"))
    )
    assert [np.abs(upright.astype(int) - other).mean() < 2 for other in others] == [True, True]


def test_records_of_jpeg_photos_are_hardly_larger_than_the_files(project):
    photos = sorted(public_data("blood_cells/JPEGImages").glob("*.jpg"))
    project.write("data.csv", "photo,left\n" + "".join(f"{path},{number % 2}\n" for number, path in enumerate(photos)))
    project.write_spec()
    size = sum(file.size for file in project.ingest().files.values())
    assert 1 <= size / sum(path.stat().st_size for path in photos) < 1.02
