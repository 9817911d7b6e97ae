import gzip
import io
import shutil
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from nighttrain.errors import DataError
from nighttrain.features.image.decoding import UnreadableImage, pixels
from tests.project import rows_in, text

register_heif_opener()

ACROSS, DOWN = np.meshgrid(np.linspace(0, 255, 48), np.linspace(0, 255, 32))
SCENE = Image.fromarray(np.stack([ACROSS, DOWN, 255 - ACROSS], -1).astype(np.uint8))
GREY = SCENE.convert("L")


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(SCENE.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        *(
            pytest.param(encoded(SCENE, name), SCENE, id=name)
            for name in ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "HEIF")
        ),
        pytest.param(encoded(SCENE, "JPEG", progressive=True), SCENE, id="progressive"),
        pytest.param(encoded(SCENE.convert("CMYK"), "JPEG"), SCENE, id="CMYK"),
        pytest.param(encoded(GREY, "JPEG"), GREY, id="grey"),
        pytest.param(turned(), SCENE, id="EXIF rotation"),
        pytest.param(encoded(SCENE.quantize(), "PNG"), SCENE, id="palette"),
        pytest.param(encoded(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PNG"), GREY, id="16 bit"),
        pytest.param(encoded(Image.new("RGBA", SCENE.size), "PNG"), Image.new("RGB", SCENE.size, "white"), id="alpha"),
    ],
)
def test_each_kind_of_image_gives_the_picture_that_a_person_sees(content, expected):
    assert np.abs(pixels(content, (32, 48, 3)).astype(int) - np.asarray(expected.convert("RGB"))).mean() < 6


def test_an_image_of_too_many_pixels_is_refused_before_it_is_decoded():
    with pytest.raises(UnreadableImage, match="more than 120,000,000 pixels"):
        pixels(encoded(Image.new("1", (11_000, 11_000)), "PNG"), (8, 8, 1))


def test_clutter_is_ignored_a_corrupt_image_counted_and_the_rest_stay_encoded(project):
    project.pictures(each=40, size=64, ending="JPG")
    files = {path.read_bytes() for path in project.folder.rglob("*.JPG")}
    for name in (".DS_Store", "across/Thumbs.db", "down/._001.JPG", "__MACOSX/down/001.JPG"):
        project.write(f"photos/{name}", b"clutter")
    project.write("photos/down/cut.jpg", min(files)[:700])
    examples = project.ingest()
    assert {row["image"] for row in rows_in(examples)} == files
    assert (examples.summary.classes, examples.summary.rows["skipped"]) == ({"across": 40, "down": 40}, 1)
    assert "photos/down/cut.jpg: expected an image, and it is damaged" in examples.summary.warnings[0]
    assert sum(file.size for name, file in examples.files.items() if name.endswith(".tfrecord")) < 1.1 * sum(
        map(len, files)
    )


def test_train_and_test_folders_above_the_classes_are_the_splits(project):
    project.pictures(each=30, under="photos/train")
    project.pictures(each=7, size=24, under="photos/Test")
    summary = project.ingest().summary
    assert (summary.rows["test"], summary.classes) == (14, {"across": 37, "down": 37})


def test_a_class_may_be_named_train(project):
    project.pictures(each=30)
    (project.folder / "photos/down").rename(project.folder / "photos/train")
    assert project.ingest().summary.classes == {"across": 30, "train": 30}


def test_a_table_of_paths_reads_the_files_and_notices_when_one_changes(project):
    project.pictures(each=30)
    paths = sorted(project.folder.rglob("*.png"))
    names = [str(path.relative_to(project.folder)).replace("/", "\\") for path in paths]
    project.write(
        "data.csv",
        pd.DataFrame({"file": [*names, "photos/gone.png"], "left": [*(p.parent.name for p in paths), "down"]}),
    )
    project.write_spec()
    examples = project.ingest()
    assert {(row["image"], row["left"]) for row in rows_in(examples)} == {
        (p.read_bytes(), p.parent.name) for p in paths
    }
    assert "data.csv, line 62: expected an image, and there is no file" in examples.summary.warnings[0]
    assert project.ingest().cached
    SCENE.save(paths[0])
    assert paths[0].read_bytes() in {row["image"] for row in rows_in(project.ingest())}


def test_idx_files_are_images_with_their_labels(project):
    images = np.random.default_rng(0).integers(0, 256, (50, 6, 5), np.uint8)
    for prefix, part in (("train", slice(0, 40)), ("t10k", slice(40, 50))):
        count = len(images[part])
        project.write(
            f"idx/{prefix}-images-idx3-ubyte.gz",
            gzip.compress(struct.pack(">4I", 0x803, count, 6, 5) + images[part].tobytes()),
        )
        project.write(
            f"idx/{prefix}-labels-idx1-ubyte.gz",
            gzip.compress(struct.pack(">2I", 0x801, count) + bytes(range(50))[part]),
        )
    project.write_spec({"source": "idx", "label": None})
    rows = rows_in(project.ingest(), "test")
    assert [row["label"] for row in rows] == [str(number) for number in range(40, 50)]
    assert np.array_equal([pixels(row["image"], (6, 5, 1))[..., 0] for row in rows], images[40:])


def test_a_pattern_on_the_file_name_keeps_related_images_together(project):
    project.pictures(each=100)
    project.write_spec({"source": "photos", "label": None, "split": {"key": r"^(\d\d)", "test": 0.4}})
    examples = project.ingest()
    group = {path.read_bytes(): path.name[:2] for path in project.folder.glob("photos/*/*")}
    assert {group[row["image"]] for row in rows_in(examples, "test")}.isdisjoint(
        group[row["image"]] for row in rows_in(examples, "train")
    )
    project.write_spec({"source": "photos", "label": None, "split": {"key": "^patient"}})
    with pytest.raises(DataError, match="no row has one"):
        project.ingest()


def test_near_copies_in_two_splits_are_pointed_out(project):
    project.pictures(size=32)
    assert "near duplicate" not in text(project.run("--until", "validate"))
    for path in project.folder.glob("photos/*/*.png"):
        Image.open(path).save(path.with_suffix(".jpg"), quality=95)
    assert "of the test images have a near duplicate" in text(project.run("--until", "validate"))


def test_images_without_class_folders_are_explained(project):
    project.pictures()
    shutil.rmtree(project.folder / "photos/down")
    project.write_spec({"source": "photos/across", "label": None})
    with pytest.raises(DataError, match="belongs in a folder named for its class"):
        project.ingest()
