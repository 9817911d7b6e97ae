"""The parts of the models that are checked without a pipeline around them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file

from nighttrain.features.image import image_input
from nighttrain.features.image.encoder import ImageEncoder
from nighttrain.tasks.model_files import PREPROCESSING
from tests.project import customers, summary_of, text


def test_augmentation_varies_with_the_seed_and_only_with_it():
    encoder = ImageEncoder(input=image_input((24, 24, 3)), augmentations=("shift", "flip", "light"))
    batch = {"pixels": tf.constant(np.random.default_rng(0).integers(0, 255, (8, 24, 24, 3), np.uint8))}
    first, again, other = (encoder.augment(batch, tf.constant([seed, 0], tf.int64))["pixels"] for seed in (1, 1, 2))
    assert (np.array_equal(first, again), np.array_equal(first, other), first.dtype) == (True, False, tf.uint8)
    assert np.array_equal(
        encoder.compact([])({"image": batch["pixels"]}).tensors["pixels"], batch["pixels"]
    )  # What ships has none.


def small_resnet(path):
    """Random weights under timm's names, with one block in each stage."""
    random, tensors = np.random.default_rng(0), {}

    def add(conv, norm, outputs, inputs, size):
        tensors[f"{conv}.weight"] = random.normal(0, (inputs * size**2) ** -0.5, (outputs, inputs, size, size))
        tensors.update({f"{norm}.{part}": np.ones(outputs) for part in ("weight", "running_var")})
        tensors.update({f"{norm}.{part}": np.zeros(outputs) for part in ("bias", "running_mean")})

    add("conv1", "bn1", 64, 3, 7)
    for stage, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        add(f"layer{stage}.0.conv1", f"layer{stage}.0.bn1", outputs, inputs, 3)
        add(f"layer{stage}.0.conv2", f"layer{stage}.0.bn2", outputs, outputs, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", outputs, inputs, 1)
    path.parent.mkdir()
    save_file({name: values.astype(np.float16).astype(np.float32) for name, values in tensors.items()}, path)
    first_and_last = tensors["conv1.weight"], tensors["layer4.0.conv2.weight"]
    return [kernel.astype(np.float16).transpose(2, 3, 1, 0) for kernel in first_and_last]


def largest_change(result, kernel):
    with np.load(Path(result["stages"]["train"]["path"]) / "training/weights.npz") as stored:
        return next(np.abs(weights - kernel).max() for weights in stored.values() if weights.shape == kernel.shape)


@pytest.mark.slow
def test_photos_get_a_backbone_that_is_frozen_first_then_fine_tuned(project):
    project.pictures(size=64, ending="jpg")
    first, last = small_resnet(project.folder / "weights/model.safetensors")
    frozen = project.run("--set", "model.backbone=weights", "--set", "train.epochs=1", "--until", "train")
    assert largest_change(frozen, last) == 0
    tuned = project.run("--set", "model.backbone=weights", "--set", "train.epochs=4")
    assert tuned["outcome"] == "pushed", text(tuned)
    assert largest_change(tuned, first) == 0 < largest_change(tuned, last) < 0.02
    assert [round(epoch["learning_rate"], 6) for epoch in summary_of(tuned, "train")["history"]][:2] == [0.003, 0.0003]


def test_weights_that_cannot_be_had_name_the_ways_out(project):
    project.pictures(size=64, ending="jpg")
    reasons = text(project.run("--set", "model.backbone=nobody/absent", status=1))
    assert 'Could not download the backbone "nobody/absent"' in reasons
    assert "set model.backbone to its folder" in reasons
    project.write("weights/model.safetensors", b"something else")
    assert "expected the weights of a plain ResNet" in text(project.run("--set", "model.backbone=weights", status=2))


def test_an_image_setting_on_a_table_is_refused(project):
    project.customers(model={"kind": "cnn"})
    assert "kind cnn is for images" in text(project.run(status=2))


TWO_DEVICES = """
import sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from nighttrain import cli, worker
from nighttrain.training import machines
machines.devices = lambda: tf.config.list_logical_devices("CPU")
worker.TENSORFLOW.call_within = lambda seconds, function, *arguments: function(*arguments)
cli.main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "images"])
def test_several_devices_train_one_model(project, kind):
    project.customers() if kind == "table" else project.pictures()
    done = subprocess.run(
        [sys.executable, "-c", TWO_DEVICES, "run", "spec.yaml", "--json"],
        cwd=project.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Training on 2 devices" in done.stderr
    assert json.loads(done.stdout)["metrics"]["tflite"]["accuracy"] > 0.85


def test_the_spec_can_say_among_how_many_quantiles_a_number_is_placed(project):
    def edges(quantiles):
        project.write_spec(model={"hidden": [8], "quantiles": quantiles})
        folder = Path(project("run", "--until", "train", "--json").json["stages"]["train"]["path"])
        encoders = json.loads((folder / PREPROCESSING).read_text())["encoders"]
        return {len(number["edges"]) for number in encoders["number"]["numbers"]}

    project.write("data.csv", customers())
    assert (edges(0), edges(4)) == ({0}, {5})
