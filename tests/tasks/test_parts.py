"""The detector's and the GAN's parts, without a pipeline around them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from nighttrain.features.noise.encoder import NoiseEncoder
from nighttrain.features.schema import NO_LABEL, Schema
from nighttrain.models.batch import Batch
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.tasks.detection.box_ops import nms, shift_and_flip
from nighttrain.tasks.detection.head import DetectionHead
from nighttrain.tasks.detection.matching import iou
from nighttrain.tasks.detection.task import Detection
from nighttrain.tasks.generation.head import GenerationHead
from nighttrain.tasks.generation.task import Generation


def test_augmentation_moves_the_boxes_with_the_pixels():
    pixels, box = np.zeros((64, 40, 60, 3), np.uint8), np.array([10, 12, 22, 27])
    pixels[:, box[0] : box[2], box[1] : box[3]] = 255
    truth = np.tile([*box / [40, 60, 40, 60], 0, 0], (64, 1, 1)).astype(np.float32)
    seen, boxes = (part.numpy() for part in shift_and_flip(tf.constant(pixels), tf.constant(truth), [1, 2], True, True))
    for image, (after,) in zip(seen, boxes, strict=True):
        down, across = np.nonzero(image[..., 0] > 128)
        bright = [down.min(), across.min(), down.max() + 1, across.max() + 1]
        assert after[:4] * [40, 60, 40, 60] == pytest.approx(bright, abs=0.6)
    assert 16 < (boxes[:, 0, 1] > 0.45).sum() < 48  # About half are mirrored.
    still, same = shift_and_flip(tf.constant(pixels), tf.constant(truth), [1, 2], False, False)
    assert (np.array_equal(still, pixels), np.allclose(same, truth)) == (True, True)


def test_suppression_is_greedy_within_each_class_and_each_image():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 0.5, (3, 80, 2))
    boxes = np.dstack([corners, corners + random.uniform(0.2, 0.5, corners.shape)]).astype(np.float32)
    scores = random.random((3, 80, 2), np.float32) * np.float32([1, 0.01, 0.4])[:, None, None]
    outputs = {name: value.numpy() for name, value in nms(tf.constant(boxes), tf.constant(scores), 100, 0.05).items()}
    for image in range(3):
        best, classes, kept = scores[image].max(1), scores[image].argmax(1), []
        for cell in np.argsort(-best)[: (best > 0.05).sum()]:
            if not any(classes[k] == classes[cell] and iou(boxes[image, k], boxes[image, cell]) > 0.5 for k in kept):
                kept.append(cell)
        assert outputs["count"][image] == len(kept) < 80
        for name, values in {"boxes": boxes[image], "classes": classes, "scores": best}.items():
            assert np.array_equal(outputs[name][image, : len(kept)], values[kept])
            assert not outputs[name][image, len(kept) :].any()


def test_litert_suppresses_as_tensorflow_does_at_any_batch_size_and_with_boxes_outside_the_image(tmp_path):
    def outputs(raw):
        return DetectionHead(Detection(classes=("a", "b"), counts=(1, 1), most_objects=1)).outputs(raw, False)

    module = tf.Module()
    module.serve = tf.function(outputs, input_signature=[tf.TensorSpec([None, 4, 6, 6], name="raw")], autograph=False)
    tf.saved_model.save(module, str(tmp_path), signatures=module.serve)
    run = Interpreter(
        model_content=tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    ).get_signature_runner()
    for rows in (7, 1, 3):
        raw = np.random.default_rng(rows).normal(-1, 1, (rows, 4, 6, 6)).astype(np.float32)
        theirs = run(raw=raw)
        for name, ours in module.serve(raw).items():
            assert theirs[name] == pytest.approx(ours.numpy(), abs=1e-5), name


@pytest.mark.parametrize(
    ("entry", "pulled_up", "pushed_down"),
    [
        ([0.49, 0.51, 0.5, 0.52, 0, 0], True, True),
        ([0, 0, 0, 0, -1, 0], False, True),
        ([0, 0, 1, 1, 0, 1], False, False),
    ],
    ids=["an object smaller than a cell", "no object", "a crowd"],
)
def test_what_the_loss_asks_of_the_scores(entry, pulled_up, pushed_down):
    head, raw = (
        DetectionHead(Detection(classes=("a",), counts=(1,), most_objects=1)),
        tf.Variable(tf.fill([1, 4, 4, 5], -1.0)),
    )
    with tf.GradientTape() as tape:
        loss = head.loss(tf.constant([[entry]], tf.float32), raw)
    slopes = tape.gradient(loss, raw).numpy()
    assert np.isfinite(slopes).all()
    assert ((slopes[..., 4] < 0).any(), (slopes[..., 4] > 0).any()) == (pulled_up, pushed_down)


def gan(shape):
    task = Generation(classes=("a", "b"), shape=shape, mean_image="")
    head, inputs = GenerationHead(task), task.inputs(Schema(features=(), label=NO_LABEL), {})
    encoders = {"noise": NoiseEncoder(input=inputs[0]), **head.own_encoders(inputs)}
    return head.default_network(Preprocessor(inputs, encoders).expand(), None, None)


@pytest.mark.parametrize("shape", [(4, 4, 1), (28, 28, 1), (21, 50, 3), (128, 96, 3)])
def test_the_generator_makes_pictures_of_any_size(shape):
    assert gan(shape).model.output.shape == (None, *shape)


def test_in_a_step_each_network_follows_its_own_loss_and_batchnorm_sees_the_batch_once():
    network, random = gan((8, 8, 1)), np.random.default_rng(0)
    trainer, norm = network.trainer, network.model.get_layer("project_norm")
    inputs = {"noise": tf.constant(random.normal(size=(6, 64)), tf.float32), "classes": tf.constant([0, 1] * 3)}
    batch = inputs, tf.constant(random.integers(0, 255, (6, 8, 8, 1), np.uint8))
    start, expected = network.weights(), []
    for index, part in enumerate((trainer.generator, trainer.discriminator)):
        with tf.GradientTape() as tape:
            loss = trainer.losses_on(Batch(*batch), training=True)[index]
        slopes = tape.gradient(loss, part.trainable_variables)
        expected += [
            (v, v.numpy() - 0.1 * slope.numpy()) for v, slope in zip(part.trainable_variables, slopes, strict=True)
        ]
    network.assign(start)
    batch_mean = keras.Model(network.model.input, norm.input)(inputs).numpy().mean(axis=(0, 1, 2))

    trainer.compile(keras.optimizers.SGD(0.1))
    trainer.train_step(batch)
    for variable, value in expected:
        assert variable.numpy() == pytest.approx(value, abs=1e-5), variable.path
    assert norm.moving_mean.numpy() == pytest.approx((1 - norm.momentum) * batch_mean, abs=1e-6)
