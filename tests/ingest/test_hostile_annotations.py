"""Annotations that are damaged or made to do harm cost their image, or are refused with the way out."""

import io
import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from nighttrain.commands.preview import preview_file
from nighttrain.errors import DataError
from nighttrain.features.image.decoding import encode_png

VOC = (
    "<annotation><object><name>cat</name>"
    "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></object></annotation>"
)
ALIASES = "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(7))


def preview(project, files):
    images = {f"images/{stem}.png": encode_png(np.zeros((8, 8), np.uint8)) for stem in "ab"}
    for name, content in (images | files).items():
        project.write(f"data/{name}", content)
    return preview_file(project.folder / "data", 10)


@pytest.mark.parametrize("images", ["[" * 5000 + "]" * 5000, "9" * 5000], ids=["deep", "long"])
def test_coco_json_that_python_cannot_hold_is_refused(project, images):
    with pytest.raises(DataError, match=r"coco\.json: expected COCO JSON, got values nested"):
        preview(project, {"coco.json": f'{{"images": {images}}}'})


def test_a_stated_size_next_to_nothing_costs_the_boxes_of_a_turned_image(project):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (12, 8)).save(turned := io.BytesIO(), "PNG", exif=exif)
    sized = VOC.replace("<object>", "<size><width>5e-324</width><height>8</height></size><object>")
    assert preview(project, {"images/a.png": turned.getvalue(), "a.xml": sized, "b.xml": VOC}).rows[0]["boxes"] == []


def test_half_a_surrogate_pair_in_a_class_name_is_spelt_out(project):
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}],
        "categories": [{"id": 1, "name": "\ud800"}],
    }
    assert preview(project, {"coco.json": json.dumps(coco)}).rows[0]["boxes"] == [["\\ud800", 1, 1, 5, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: " + "[" * 900 + "]" * 900, "nested more than 20"),
        (ALIASES + "names: [*k7]", "in the place of a name"),
    ],
    ids=["deep", "aliases"],
)
def test_yolo_class_names_cannot_blow_up(project, text, message):
    with pytest.raises(DataError, match=rf"data\.yaml: expected the classes .*{message}"):
        preview(project, {"labels/a.txt": "0 0.5 0.5 0.5 0.5", "data.yaml": text})


@pytest.mark.parametrize("encoding", ["idna", "undefined", "unicode_escape", "hex", "unheard-of"])
def test_voc_in_what_is_no_encoding_costs_its_image(project, encoding):
    shown = preview(project, {"a.xml": f'<?xml version="1.0" encoding="{encoding}"?>{VOC}', "b.xml": VOC})
    assert (shown.row_count, shown.skipped) == (1, 1)
