"""Images of more than 8 bits keep their contrast, by a rule that an app can repeat."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nighttrain.features.image import snippets
from nighttrain.features.image.decoding import pixels
from nighttrain.stages.train.planning import planned_model
from tests.project import picture, text

SENSORS = {
    "thermal": (lambda grey: (7850 + grey * 0.9).astype(np.uint16), "png"),
    "12 bits": (lambda grey: (grey * 16).astype(np.uint16), "tif"),
    "signed": (lambda grey: (grey * 4 - 1000).astype(np.int32), "tif"),
    "kelvin": (lambda grey: (290 + grey / 50).astype(np.float32), "tif"),
}


def write_images(project, convert, ending, each=20, data=None, **sections):
    random = np.random.default_rng(0)
    for kind in ("across", "down"):
        for number in range(each):
            content = io.BytesIO()
            grey = np.asarray(picture(kind, random).convert("L"), float)
            Image.fromarray(convert(grey)).save(content, {"png": "PNG", "tif": "TIFF"}[ending])
            path = project.write(f"photos/{kind}/{number}.{ending}", content.getvalue())
    project.write_spec({"source": "photos", "label": None, "split": {"test": 0.3}} | (data or {}), **sections)
    return path.read_bytes(), grey


@pytest.mark.parametrize("sensor", SENSORS)
def test_the_contrast_is_kept_and_the_model_cards_code_gives_the_same_pixels(project, sensor, monkeypatch):
    content, grey = write_images(project, *SENSORS[sensor])
    _, signature = planned_model(project.spec, project.ingest(), None)
    seen = pixels(content, (16, 16, 1), signature.pixel_range)
    assert np.ptp(seen) > 200
    assert np.corrcoef(seen.ravel(), grey.ravel())[0, 1] > 0.999

    monkeypatch.chdir(project.folder)
    Path("image.png").write_bytes(content)
    snippet, names = snippets.python((8, 12, 3), signature.pixel_range), {"np": np}
    exec(f"{snippet.imports}\n{snippet.setup}", names)
    assert np.array_equal(names["pixels"], pixels(content, (8, 12, 3), signature.pixel_range))


def test_a_generator_learns_the_same_range(project):
    write_images(project, *SENSORS["thermal"], task="generation")
    _, signature = planned_model(project.spec, project.ingest(), None)
    assert 7850 <= signature.pixel_range[0] < signature.pixel_range[1] <= 8080


def test_flat_images_that_cannot_be_stretched_get_a_warning(project):
    write_images(project, lambda grey: (30 + grey / 40).astype(np.uint8), "png")
    assert "The images are nearly flat" in text(project.run("--until", "validate"))


def test_a_release_without_a_range_keeps_its_scaling(project):
    write_images(project, lambda grey: (grey * 257).astype(np.uint16), "png")
    _, before = planned_model(project.spec, project.ingest(), None)
    write_images(project, *SENSORS["thermal"])
    assert planned_model(project.spec, project.ingest(), before)[1].pixel_range is None


@pytest.mark.slow
def test_the_range_belongs_to_the_contract(project):
    write_images(project, *SENSORS["thermal"], each=60)
    first = project.run("--date", "2024-03-01")
    assert first["metrics"]["tflite"]["accuracy"] > 0.9
    low, high = project.history.current.manifest.contract.pixel_range
    card = next(Path(first["release"]["path"]).glob("*.md")).read_text()
    assert f"from {low:g} to {high:g}" in card
    assert np.mean([row["prediction"] in row["image"] for row in project.predict("photos")]) > 0.9

    write_images(project, lambda grey: (7000 + grey * 9).astype(np.uint16), "png", each=60)
    offered = project.run("--date", "2024-03-02", "--until", "validate")
    assert f"range from {low:g} to {high:g} leaves" in text(offered)
    asked = project.run("--date", "2024-03-02", "--set", "data.pixel_range=[7000, 9300]")
    assert (asked["outcome"], project.history.current.manifest.contract_number) == ("pushed", 2), text(asked)
    assert "Scale images of more than 8 bits differently" in text(asked)
