import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nighttrain.errors import DataError
from nighttrain.features.image.decoding import decode
from tests.project import Project, command, public_data, rows_in, text
from tests.scenes import Scene, as_coco, as_voc, as_yolo, coco_content, scenes, voc_text, write_scenes

MADE = scenes(40)
FIRST = next(name for name, scene in MADE.items() if scene.boxes)


def boxes_by_image(examples):
    return {row["image"]: json.loads(row["boxes"])["boxes"] for row in rows_in(examples)}


def first_boxes(examples):
    return boxes_by_image(examples)[MADE[FIRST].encoded()]


def listed(examples):
    return (examples.folder / "skipped.txt").read_text()


def test_the_three_formats_give_the_same_records(tmp_path):
    digests = set()
    for write in (as_voc, as_yolo, as_coco):
        write_scenes(project := Project(tmp_path / write.__name__), write(MADE))
        examples = project.ingest()
        assert boxes_by_image(examples) == {s.encoded(): sorted(map(list, s.boxes)) for s in MADE.values()}
        assert examples.summary.warnings == []
        digests.add(examples.digest("train/", "validation/", "test/"))
    assert len(digests) == 1
    assert any(not scene.boxes for scene in MADE.values())  # An image without objects is a row like any other.


@pytest.mark.parametrize(("write", "source"), [(as_voc, "JPEGImages"), (as_yolo, "images/*.png"), (as_coco, "photos")])
def test_annotations_are_found_beside_the_images(project, write, source):
    write_scenes(project, write(MADE), source=f"scenes/{source}")
    assert first_boxes(project.ingest()) == sorted(map(list, MADE[FIRST].boxes))


def test_annotations_elsewhere_must_be_named(project):
    write_scenes(project, {name: content for name, content in as_coco(MADE).items() if name.endswith(".png")})
    project.write("far/away/all.json", json.dumps(coco_content(MADE)))
    assert "name its file or folder in data.annotations" in text(project.run(status=3))
    assert "there is nothing at" in text(project.run("--set", "data.annotations=near", status=3))
    assert project.run("--set", "data.annotations=far/away/all.json", "--until", "ingest")["rows"]["skipped"] == 0


def test_images_and_annotations_may_be_in_a_bucket(project, gcs):
    bucket = gcs.new_bucket()
    for name, content in as_yolo(MADE).items():
        gcs.put(
            f"{bucket}/{name.replace('data.yaml', 'labels/data.yaml')}",
            content.encode() if isinstance(content, str) else content,
        )
    write_scenes(project, {}, source=f"{bucket}/images", annotations=f"{bucket}/labels")
    assert first_boxes(project.ingest()) == sorted(map(list, MADE[FIRST].boxes))


STORED_BY = dict(enumerate([0, 3, 1, 5, 2, 6, 4], 2))  # The step of Pillow's that each EXIF orientation undoes.


@pytest.mark.parametrize("orientation", STORED_BY)
@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_boxes_follow_the_exif_tag(project, orientation, drawn_on):
    upright = Image.new("L", (96, 64))
    upright.paste(255, (10, 5, 40, 20))
    stored = upright.transpose(STORED_BY[orientation])
    (tag := Image.Exif())[0x0112] = orientation
    content, seen = Scene(stored, []).encoded(exif=tag), stored if drawn_on == "stored" else upright
    assert np.array_equal(decode(content), upright)
    files = {
        "JPEGImages/turned.png": content,
        "Annotations/turned.xml": voc_text([("disc", *seen.getbbox())], seen.size),
    }
    write_scenes(project, as_voc(MADE) | files)
    if orientation < 5:  # The size that the annotation states is the same either way.
        assert "set data.boxes_drawn_on" in project.ingest().summary.warnings[0]
        write_scenes(project, {}, boxes_drawn_on=drawn_on)
    examples = project.ingest()
    assert (boxes_by_image(examples)[content], examples.summary.warnings) == ([["disc", 10, 5, 40, 20]], [])


def test_boxes_are_scaled_to_an_image_that_was_resized(project):
    write_scenes(
        project, as_voc(MADE) | {f"Annotations/{FIRST}.xml": voc_text([("disc", 40, 20, 120, 60)], (384, 256))}
    )
    examples = project.ingest()
    assert first_boxes(examples) == [["disc", 10, 5, 30, 15]]
    assert "it has 96x64 pixels and its annotation says 384x256" in examples.summary.warnings[0]


def test_faulty_boxes_are_counted_and_explained_and_their_image_is_kept(project):
    edges = [(5, 5, 5, 9), (30, 5, 10, 20), (100, 0, 120, 9), (80, 50, 110, 60), (1, 1, 9, 9), (1, 1, 9, 9)]
    files = as_voc(MADE) | {f"Annotations/{FIRST}.xml": voc_text([("disc", *box) for box in edges])}
    write_scenes(project, files, max_skipped=0.1)
    examples = project.ingest()
    assert first_boxes(examples) == [["disc", 1, 1, 9, 9], ["disc", 80, 50, 96, 60]]
    kinds = ["Empty boxes", "Inverted boxes", "Out-of-frame boxes", "Boxes cut at the frame", "Repeated boxes"]
    assert [warning.partition(": 1, ")[0] for warning in examples.summary.warnings] == kinds
    assert f"{FIRST}.xml, object 2: the box from (30, 5) to (10, 20), in a frame of 96x64, ends before" in listed(
        examples
    )
    write_scenes(project, {})
    with pytest.raises(DataError, match=r"4 of the \d+ boxes cannot be used"):
        project.ingest()


@pytest.mark.parametrize(
    ("write", "file", "content", "why"),
    [
        (as_voc, "Annotations/{}.xml", "<annotation><object>", "it is not valid XML"),
        (
            as_voc,
            "Annotations/{}.xml",
            voc_text([("disc", 1, "x", 9, 9)]),
            'object 1: expected a number as <ymin>, got "x"',
        ),
        (as_voc, "Annotations/{}.xml", voc_text([("", 1, 1, 9, 9)]), "expected its class in <name>"),
        (as_voc, "Annotations/gone.xml", voc_text([]), "gone.xml: there is no image of its name"),
        (as_voc, "JPEGImages/new.png", MADE[FIRST].encoded(), "new.png: no Pascal VOC annotation has its name"),
        (as_voc, "JPEGImages/{}.png", b"not a picture", "expected an image, and it is in no known format"),
        (as_yolo, "labels/{}.txt", "\n0 0.5 0.5 0.2\n", "line 2: expected a class number, then the centre's x"),
        (as_yolo, "labels/{}.txt", "0 40 30 20 20\n", "which looks like pixels"),
        (
            as_yolo,
            "labels/{}.txt",
            "2 0.5 0.5 0.2 0.2\n",
            'data.yaml names, counted from 0, and it has no name for "2"',
        ),
        (as_yolo, "labels/{}.txt", "0 0.5 nan 0.2 0.2\n", 'expected a number as a coordinate, got "nan"'),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_an_image_whose_annotation_cannot_be_read_is_skipped_with_the_reason(project, write, file, content, why):
    write_scenes(project, write(MADE) | {file.format(FIRST): content})
    examples = project.ingest()
    assert examples.summary.rows["skipped"] == 1
    assert why in listed(examples)


def test_a_coco_file_that_contradicts_itself_is_refused(project):
    content = coco_content(MADE)
    content["annotations"][0]["image_id"] = 999
    write_scenes(project, as_coco(MADE) | {"instances.json": json.dumps(content)})
    assert 'annotation 1: expected the id of one of the "images" as image_id, got "999"' in text(project.run(status=3))
    project.write("scenes/instances.json", json.dumps(content)[:-9])
    assert "instances.json, line 1: expected COCO JSON" in text(project.run(status=3))


def test_crowds_outlines_and_other_spellings_of_a_class_are_understood(project):
    content = coco_content({FIRST: Scene(MADE[FIRST].image, [("disc", 1, 2, 30, 40)])})
    content["annotations"][0]["iscrowd"], content["categories"][0]["name"] = 1, "Disc "
    rest = coco_content({name: scene for name, scene in MADE.items() if name != FIRST})
    write_scenes(project, as_coco(MADE) | {"instances.json": json.dumps(rest), "more.json": json.dumps(content)})
    assert first_boxes(project.ingest()) == [["disc", 1, 2, 30, 40, True]]
    outline = "\ufeff1\t0,25 0,25 0,5 0,125 0,75 0,5\r\n"
    write_scenes(project, as_yolo(MADE) | {f"labels/{FIRST}.txt": outline}, under="outlines")
    assert first_boxes(project.ingest()) == [["disc", 24, 8, 72, 32]]


@pytest.mark.parametrize("layout", ["images/train", "train/images", "voc", "coco"])
def test_a_data_sets_own_splits_are_kept_even_where_file_names_repeat(project, layout):
    parts = {name: scenes(count, seed) for seed, (name, count) in enumerate([("train", 9), ("val", 4), ("test", 5)])}
    files = {}
    for split, made in parts.items():
        if layout == "voc":
            files |= as_voc(made) | {f"ImageSets/Main/{split}.txt": "\n".join(made)}
            continue
        made = {name.partition("_")[2]: scene for name, scene in made.items()}
        for name, content in (as_coco if layout == "coco" else as_yolo)(made).items():
            if layout == "coco":
                name = name.replace("photos", f"{split}2017").replace("instances", f"annotations/instances_{split}2017")
            elif "/" in name:
                name = name.replace("/", f"/{split}/") if layout == "images/train" else f"{split}/{name}"
            files[name] = content
    write_scenes(project, files)
    examples = project.ingest()
    assert examples.summary.rows == {"train": 9, "validation": 4, "test": 5, "skipped": 0}
    assert boxes_by_image(examples) == {
        s.encoded(): sorted(map(list, s.boxes)) for m in parts.values() for s in m.values()
    }


def test_a_later_days_annotations_neither_stop_a_run_nor_make_it_read_earlier_days_again(project):
    days = {"2024-03-01": MADE, "2024-03-02": scenes(10, seed=1)}
    files = {f"{day}/{name}.png": scene.encoded() for day, made in days.items() for name, scene in made.items()}
    write_scenes(project, files, source="scenes/{date}", annotations="boxes")
    project.write("boxes/all.json", json.dumps(coco_content(MADE)))
    first = project.ingest("2024-03-01")
    project.write("boxes/all.json", json.dumps(coco_content(MADE | days["2024-03-02"])))
    project.write("boxes/2024-03-03.json", '{"images": [')
    assert project.ingest("2024-03-01").key == first.key
    assert len(rows_in(project.ingest("2024-03-02"))) == 50


def test_editing_an_annotation_is_noticed(project):
    write_scenes(project, as_voc(MADE))
    project.ingest()
    project.write(f"scenes/Annotations/{FIRST}.xml", voc_text([]))
    assert first_boxes(project.ingest()) == []


def test_init_check_and_preview_understand_a_folder_with_annotations(project):
    write_scenes(project, as_yolo(MADE))
    shown = command("preview", project.folder / "scenes", "--json", "--rows", 40).json
    assert shown["columns"] == [{"name": "image", "type": "image"}, {"name": "boxes", "type": "boxes"}]
    assert [row["boxes"] for row in shown["rows"]] == [sorted(map(list, scene.boxes)) for scene in MADE.values()]
    project.spec_path.unlink()
    assert command("init", project.folder / "scenes", "--output", project.spec_path).status == 0
    assert project.spec.task == "detection"
    assert "40 images" in project("check").out


def test_stray_text_files_do_not_turn_class_folders_into_annotated_images(project):
    project.pictures(each=10)
    project.write("photos/down/000.txt", "A bar, going down.")
    project.write("photos/notes.json", '{"a": 1}\n{"a": 2}')
    assert command("preview", project.folder / "photos", "--json").json["rows"][0]["label"] == "across"


def test_the_blood_cells_are_read_with_their_own_splits_and_their_two_empty_boxes(project):
    write_scenes(project, {}, source=str(public_data("blood_cells")))
    summary = project.ingest().summary
    assert summary.rows == {"train": 205, "validation": 87, "test": 72, "skipped": 0}
    objects = sum(path.read_text().count("<object>") for path in Path(project.spec.data.source).glob("*/*.xml"))
    assert summary.warnings[0].startswith("Empty boxes: 2, ")
    assert sum(summary.classes.values()) == objects - 2
