import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nighttrain.tasks.detection.matching import iou
from tests.project import Project, command, summary_of, text
from tests.scenes import Scene, as_voc, scenes, voc_text, write_scenes
from tests.tasks.checks import images_in_tensorboard, resumes_as_if_unbroken, weights
from tests.tasks.reference import pycocotools_map50
from tests.training.test_networks import largest_change, small_resnet

# On one worker, so that `first_night` is trained once.
pytestmark = pytest.mark.xdist_group("detection")


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    write_scenes(project := Project(tmp_path_factory.mktemp("detector")), as_voc(scenes(160)))
    result = project.run("--date", "2024-03-01", "--set", "export.quantization=[float32, float16, int8]")
    assert result["outcome"] == "pushed", text(result)
    return project, result


def test_it_finds_the_objects_in_litert_alone_and_without_flex_ops(first_night):
    _, result = first_night
    scores = {role: metrics["map50"] for role, metrics in result["metrics"].items()}
    assert (scores["candidate"] > 0.9, scores["baseline"] < 0.2) == (True, True)
    variants = {variant["name"]: variant for variant in summary_of(result, "export")["variants"]}
    assert [variant["problems"] for variant in variants.values()] == [[], [], []]
    assert variants["float16"]["metrics"]["map50"] == pytest.approx(scores["candidate"], abs=0.01)
    found = command("inspect", result["release"]["tflite"], "--json").json
    assert (found["runs"], found["flex_ops"], found["custom_ops"], found["labels"]) == (
        True,
        [],
        [],
        ["disc", "square"],
    )
    assert "NON_MAX_SUPPRESSION_V4" in found["ops"]
    assert [(tensor["dtype"], tensor["shape"]) for tensor in found["inputs"]] == [("uint8", [None, 32, 48, 3])]
    shapes = {"boxes": [None, 100, 4], "classes": [None, 100], "scores": [None, 100], "count": [None]}
    assert {tensor["name"]: tensor["shape"] for tensor in found["outputs"]} == shapes


def test_the_reported_score_is_that_of_pycocotools(first_night):
    _, result = first_night
    folder = Path(result["stages"]["evaluate"]["path"])
    expected = pycocotools_map50(np.load(folder / "truth.npy"), dict(np.load(folder / "candidate.npz")))
    assert result["metrics"]["candidate"]["map50"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("runtime", ["savedmodel", "tflite"])
def test_predict_gives_each_images_boxes_in_its_own_upright_pixels(first_night, runtime):
    project, _ = first_night
    scene = next(scene for scene in scenes(20, seed=5).values() if len(scene.boxes) == 2)
    (tag := Image.Exif())[0x0112] = 6
    large = scene.image.resize((480, 192)).transpose(Image.Transpose.ROTATE_90)
    project.write("new/1.png", scene.encoded())
    project.write("new/2.png", Scene(large, []).encoded(exif=tag))
    project.write("new/3.png", next(scene for scene in scenes(60, seed=5).values() if not scene.boxes).encoded())
    project.write("new/4.png", "damaged")
    own, turned, empty, damaged = project.predict("new", "--runtime", runtime)
    for row, scale in ((own, [1, 1, 1, 1]), (turned, [5, 3, 5, 3])):
        for box, (name, *edges) in zip(
            sorted(json.loads(row["prediction"])[:2], key=lambda b: b["left"]), scene.boxes, strict=True
        ):
            found = np.array([box[edge] for edge in ("left", "top", "right", "bottom")])
            assert (box["class"], iou(found, np.multiply(edges, scale)) > 0.5) == (name, True)
    assert all(box["score"] < 0.4 for box in json.loads(empty["prediction"]))
    assert (damaged["prediction"], "expected an image" in damaged["error"]) == ("", True)


def test_the_report_and_tensorboard_draw_the_boxes(first_night):
    project, result = first_night
    page = Path(result["report"]).read_text()
    assert re.search(r"By class.*<td>disc</td>.*<td>square</td>", page, re.DOTALL)
    assert page.count("found (green)") == 12
    inputs, mistakes = (images_in_tensorboard(project, result, split) for split in ("train", "validation"))
    assert (inputs["inputs"][0][0] == (0x25, 0x63, 0xEB)).all(axis=-1).any()
    assert any((shown[0][0] == (0x15, 0x80, 0x3D)).all(axis=-1).any() for shown in mistakes.values())


def test_the_model_cards_python_runs(first_night, tmp_path):
    project, _ = first_night
    assert project("fetch", "--output", tmp_path).status == 0
    card = (tmp_path / "model_card.md").read_text()
    scenes(1)["s0_000"].image.save(tmp_path / "image.jpg")
    code = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    assert (
        "'count'" in subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout
    )
    assert '"boxes" to arrayOf(Array(100) { FloatArray(4) })' in card


@pytest.mark.slow
def test_a_worse_detector_is_rejected_and_a_new_class_goes_last(first_night, tmp_path):
    project = first_night[0].copy_to(tmp_path / "project")
    worse = project.run("--set", "train.epochs=1", "--set", "evaluate.slices=boxes")
    assert worse["outcome"] == "rejected"
    assert "for the baseline (release 1): a loss of" in text(worse)
    slices = [
        c["comparison"]["slice"] for c in summary_of(worse, "evaluate")["verdict"]["checks"] if c["kind"] == "slice"
    ]
    assert slices == ['with "disc"', 'with "square"']

    for name, scene in scenes(30, seed=1).items():
        scene.image.paste("yellow", (0, 0, 20, 20))
        project.write(f"scenes/JPEGImages/{name}.png", scene.encoded())
        project.write(f"scenes/Annotations/{name}.xml", voc_text([("a corner", 0, 0, 20, 20), *scene.boxes]))
    grown = project.run("--set", "train={epochs: 4, warm_start: true}", "--set", "evaluate.tolerance=0.05")
    assert (grown["outcome"], "started from scratch" in text(grown)) == ("pushed", False), text(grown)
    assert (Path(grown["release"]["path"]) / "labels.txt").read_text() == "disc\nsquare\na corner\n"


@pytest.mark.slow
def test_an_interrupted_training_ends_as_an_unbroken_one(project):
    write_scenes(project, as_voc(scenes(30)))
    resumes_as_if_unbroken(project)


@pytest.mark.slow
def test_by_default_it_is_on_a_pretrained_backbone_whose_first_layers_stay_frozen(project):
    write_scenes(project, as_voc(scenes(30)))
    first_kernel, _ = small_resnet(project.folder / "weights/model.safetensors")
    assert 'download the backbone "timm/resnet18.a1_in1k"' in text(project.run("--set", "model={}", status=1))
    result = project.run("--set", "model={backbone: weights}", "--set", "train.epochs=2", "--until", "train")
    assert largest_change(result, first_kernel) == 0
    assert len(weights(result)) < 2_000_000  # The last stage, which has most of the weights, is left out.


def test_your_own_function_can_give_the_map_of_features(project):
    write_scenes(project, as_voc(scenes(30)), image_size=[30, 45])
    assert "in multiples of 16, and it is [30, 45]. Try [32, 48]" in text(project.run(status=2))
    project.write(
        "mine.py", "import keras\ndef build(x, spec):\n    return keras.Model(x, keras.layers.Conv2D(8, 9, 6)(x))"
    )
    settings = "--set", "model={function: 'mine:build'}", "--set", "train.epochs=1", "--until", "train"
    assert project.run(*settings)["outcome"] == "partial"
    project.write("mine.py", "import keras\ndef build(x, spec):\n    return keras.Model(x, keras.layers.Flatten()(x))")
    assert "must give one map of features" in text(project.run(*settings, status=2))


def test_what_detection_cannot_do_is_refused(project):
    write_scenes(project, as_voc({name: Scene(scene.image, []) for name, scene in scenes(30).items()}))
    assert "training images has a box" in text(project.run(status=3))
    assert "model.hidden: detection does not use this key" in text(project.run("--set", "model.hidden=8", status=2))
    assert "cannot be adopted" in project("adopt", project.spec_path, "--date", "2024-03-01").err
    project.customers({"label": None}, task="detection")
    assert "detection needs image files" in text(project.run(status=3))
