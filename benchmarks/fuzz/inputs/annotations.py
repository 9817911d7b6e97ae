"""Three images with boxes in Pascal VOC, COCO or YOLO format. The images are sound, and one is turned by EXIF."""

import io
import json
from functools import cache
from random import Random
from xml.sax.saxutils import escape

from PIL import ExifTags, Image

from benchmarks.fuzz.inputs import Files, hostile, specs
from benchmarks.fuzz.inputs.grids import sometimes_with_spec
from benchmarks.fuzz.inputs.mutations import as_saved, replace_one, sometimes_gzipped, spoiled_json

_STEMS = ("a", "b", "c")
_OBJECT = "<object><name>cat</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>7</xmax><ymax>6</ymax></bndbox></object>"
_VOC = f"<annotation><size><width>12</width><height>8</height></size>{_OBJECT}</annotation>"
_ENCODINGS = (
    "utf-8",
    "latin-1",
    "UTF-16",
    "gbk",
    "hex",
    "rot13",
    "idna",
    "punycode",
    "undefined",
    "unicode_escape",
    "x",
)
_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
_YOLO = "0 0.5 0.5 0.4 0.4\n1 0.1 0.1 0.9 0.1 0.5 0.8\n"


def voc(random: Random) -> Files:
    text = _VOC
    for _ in range(random.choice((1, 1, 2, 3))):
        match random.randrange(12):
            case 0:
                text = f'<?xml version="1.0" encoding="{random.choice(_ENCODINGS)}"?>{text}'
            case 1 if random.random() < 0.2:
                text = f'<!DOCTYPE annotation [<!ENTITY e0 "lol">{_ENTITIES}]>' + text.replace("cat", "&e10;")
            case 2 if random.random() < 0.2:
                nest = random.choice((("<a>", "", "</a>"), (_OBJECT.removesuffix("</object>"), "", "</object>")))
                text = text.replace("<size>", hostile.nested(random, *nest)[:300_000] + "<size>", 1)
            case 3:
                text = replace_one(random, text, r"<(\w+)>[^<]*</\1>", "")
            case 4:
                text = text.replace(_OBJECT, _OBJECT * random.choice((0, *[2] * 10, 1001)), 1)
            case _:
                text = replace_one(random, text, r"(?<=>)[^<>]+(?=</)", escape(_coordinate(random)))
    files = {f"Annotations/{stem}.xml": _VOC.encode() for stem in _STEMS}
    files[f"Annotations/{random.choice(_STEMS)}.xml"] = sometimes_gzipped(random, as_saved(random, text))
    if random.random() < 0.1:
        files |= {"ImageSets/Main/train.txt": as_saved(random, "a\nb\n"), "ImageSets/Main/test.txt": b"c\n"}
    return _with_images(random, files)


def coco(random: Random) -> Files:
    numbered = list(enumerate(_STEMS))
    content = {
        "images": [{"id": n, "file_name": f"{stem}.png", "width": 12, "height": 8} for n, stem in numbered],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [1, 2, 6, 4], "iscrowd": 0} for n, _ in numbered],
        "categories": [{"id": 1, "name": "cat"}],
    }
    return _with_images(
        random, {"instances.json": sometimes_gzipped(random, as_saved(random, spoiled_json(random, content)))}
    )


def yolo(random: Random) -> Files:
    files = {f"labels/{stem}.txt": _YOLO.encode() for stem in _STEMS}
    text = _YOLO * random.choice((*[1] * 50, 600))
    for _ in range(random.choice((0, 1, 1, 3))):
        text = replace_one(random, text, r"\S+", _coordinate(random))
    files[f"labels/{random.choice(_STEMS)}.txt"] = sometimes_gzipped(random, as_saved(random, text))
    match random.randrange(5):
        case 0:
            files["classes.txt"] = as_saved(random, f"cat\n{hostile.text(random)}\n")
        case 1:
            names = random.choice((["cat", "dog"], {"0": "cat", "1": "dog"}))
            files["data.yaml"] = as_saved(random, spoiled_json(random, {"nc": 2, "names": names}))
        case 2:
            files["data.yaml"] = as_saved(random, f"names: [cat, {specs.hostile_yaml(random)}]\n")
    return _with_images(random, files)


def _coordinate(random: Random) -> str:
    return json.dumps(random.choice(hostile.FLOATS)) if random.random() < 0.3 else hostile.text(random)


def _with_images(random: Random, annotations: Files) -> Files:
    return sometimes_with_spec(random, _images() | annotations, "detection")


@cache
def _images() -> Files:
    images = {}
    for number, stem in enumerate(_STEMS):
        buffer, exif = io.BytesIO(), Image.Exif()
        exif[ExifTags.Base.Orientation] = 1 if number else 6
        Image.new("L", (12, 8), 60 * number).save(buffer, "PNG", exif=exif)
        images[f"images/{stem}.png"] = buffer.getvalue()
    return images
