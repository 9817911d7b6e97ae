from pathlib import Path

import keras
import numpy as np
import pytest

from nighttrain.features.image import decoding
from nighttrain.lite.rewriting import float_ops
from nighttrain.models.backbones.catalogue import MOBILE_NETWORKS, RESNET_PARAMETERS
from nighttrain.models.backbones.resnet import resnet
from tests.project import summary_of

PHOTOS = {"source": "photos", "label": None}


@pytest.mark.parametrize("blocks", RESNET_PARAMETERS)
def test_the_catalogue_has_the_size_of_each_cut_resnet(blocks):
    pixels = keras.Input((64, 64, 3))

    assert keras.Model(pixels, resnet(pixels, None, blocks=blocks)).count_params() == RESNET_PARAMETERS[blocks]


@pytest.mark.slow
@pytest.mark.parametrize("name", MOBILE_NETWORKS)
def test_the_catalogue_has_the_size_and_the_pixel_range_of_each_mobile_network(name):
    network = getattr(keras.applications, name)(weights=None, include_top=False, input_shape=(96, 96, 3))

    assert network.count_params() == MOBILE_NETWORKS[name].parameters
    rescales = any(isinstance(layer, keras.layers.Rescaling) for layer in network.layers)
    assert rescales == MOBILE_NETWORKS[name].takes_raw_pixels


@pytest.mark.slow
def test_a_resnet_is_cut_to_fit_and_ships_in_8_bits(project):
    project.pictures(40, 64)
    project.write_spec(PHOTOS, model={"pretrained": False}, train={"epochs": 8}, export={"max_size_mb": 0.5})

    result = project.run()

    assert summary_of(result, "train")["settings"]["blocks"] == 3
    assert 380_000 < Path(result["release"]["tflite"]).stat().st_size <= 500_000


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (
            {"export": {"max_size_mb": 0.1}},
            "the smallest pretrained model needs about 0.204 MB. Either raise it to 0.206",
        ),
        ({"export": {"max_size_mb": 0.3, "quantization": "float16"}}, "add int8 to export.quantization"),
        ({"export": {"max_size_mb": 2}, "model": {"backbone": "mobilenet_v2"}}, 'to one of "MobileNetV3Small"'),
    ],
)
def test_check_refuses_what_cannot_fit_and_names_what_can(project, settings, advice):
    project.pictures(10, 64)
    project.write_spec(PHOTOS, **settings)

    said = project("check")

    assert said.status == 2
    assert advice in " ".join(said.err.split())


@pytest.mark.slow
def test_a_mobile_network_takes_its_weights_from_a_file(project):
    project.pictures(20, 64)
    network = keras.applications.MobileNetV3Small(weights=None, include_top=False, input_shape=(64, 64, 3))
    network.save_weights(project.folder / "own.weights.h5")
    model = {"backbone": "MobileNetV3Small", "weights": "own.weights.h5"}
    project.write_spec(PHOTOS, model=model, train={"epochs": 1})

    result = project.run("--until", "train")

    with np.load(Path(result["stages"]["train"]["path"], "training/weights.npz")) as stored:
        first = network.get_weights()[0].astype(np.float16)
        assert any(np.array_equal(stored[name], first) for name in stored.files)
    said = project("run", "--set", "model.backbone=MobileNetV2")
    assert (said.status, "expected the weights of MobileNetV2" in " ".join(said.err.split())) == (2, True)


def test_an_integer_file_for_images_takes_the_same_pixels_and_has_no_float_op(project):
    project.pictures()
    project.write_spec(PHOTOS, train={"epochs": 6}, evaluate={"threshold": 0.4}, export={"quantization": "integer"})

    result = project.run()

    assert float_ops(Path(result["release"]["tflite"]).read_bytes()) == []
    assert result["metrics"]["tflite"]["accuracy"] == result["metrics"]["candidate"]["accuracy"]


def test_a_table_cannot_be_asked_for_in_integers(project):
    project.customers(export={"quantization": "integer"})

    assert "Use int8" in project("check").err


def test_a_large_photo_is_decoded_once_and_a_damaged_cache_is_ignored(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    photo = decoding.encode_png(np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8))
    decoded, decode = [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda *arguments: decoded.append(1) or decode(*arguments))

    first, again = (decoding.pixels(photo, (32, 32, 3)) for _ in range(2))
    assert len(decoded) == 1
    (stored,) = tmp_path.glob("**/pixels/*/*")
    stored.write_bytes(stored.read_bytes()[:-1] + b"?")

    np.testing.assert_array_equal([again, decoding.pixels(photo, (32, 32, 3))], [first, first])
    assert len(decoded) == 2
