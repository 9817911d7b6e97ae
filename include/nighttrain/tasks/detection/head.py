"""A one-stage detector without anchors, in the manner of YOLOX: each cell of one grid gives one box and its scores."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from nighttrain.features.image.encoder import IMAGE_BRANCH, PIXELS, augment_pixels
from nighttrain.models.backbones.resnet import resnet
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import EncodedInputs, Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.tasks.base.head import Head, UnsuitableModel
from nighttrain.tasks.detection.box_ops import boxes_and_logits, cells_of, iou_and_slack, nms, shift_and_flip
from nighttrain.tasks.detection.matching import CLASS, CROWD
from nighttrain.tasks.detection.scoring import DetectionScoring
from nighttrain.tasks.detection.task import LOWEST_SCORE, Detection

_WIDTH = 64
_FIRST_SCORE = 0.02
_REACH = 1.5  # In cells, from an object's centre to the farthest cell that answers for it.
_BOX_WEIGHT = 2.0
_MOST_CLASS_WEIGHT = 5.0


class DetectionHead(Head[Detection]):
    def __init__(self, task: Detection) -> None:
        super().__init__(task)
        self.target_bytes = 24 * task.most_objects
        shares = (np.array(task.counts) + 1) / (sum(task.counts) + len(task.counts))
        self._class_weights = np.minimum(shares**-0.5 / np.sqrt(shares).sum(), _MOST_CLASS_WEIGHT).astype(np.float32)

    def default_network(self, encoded: EncodedInputs, recipe: Recipe, backbone: Path | None) -> Network:
        """Build the detector. Its feature map at stride 16 sees large objects, and that at stride 8 small ones."""
        pixels = encoded.branches[IMAGE_BRANCH]
        fine, coarse = _small_backbone(pixels) if recipe.kind == "cnn" else resnet(pixels, backbone, stages=(2, 3))
        enlarged = keras.layers.UpSampling2D(interpolation="bilinear", name="enlarge")(_block(coarse, "coarse", size=1))
        merged = keras.layers.Add(name="merge")([_block(fine, "fine", size=1), enlarged])
        return self._ending(encoded.inputs, _block(_block(merged, "neck_1"), "neck_2"))

    def network_around(self, encoded: EncodedInputs, raw: Any, own: keras.Model) -> Network:
        if not isinstance(raw, keras.KerasTensor) or len(raw.shape) != 4 or own.compiled:
            raise UnsuitableModel(
                f"must give one map of features, of the shape (rows, down, across, units), and not be compiled. It "
                f"{'is compiled' if own.compiled else f'gives {raw}'}. Nighttrain adds the last layers and the loss."
            )
        return self._ending(encoded.inputs, raw)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        def read(cells: Sequence[bytes]) -> np.ndarray:
            return DetectionScoring(self.task).truth(pa.array(cells, pa.string())).astype(np.float32)

        targets = tf.numpy_function(read, [labels], tf.float32, stateful=False)
        return tf.ensure_shape(targets, [None, self.task.most_objects, 6])

    def truth(self, batch: Batch) -> np.ndarray:
        return batch.targets.numpy().astype(np.float64)

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        boxes, logits = boxes_and_logits(raw)
        return nms(boxes, tf.sigmoid(logits), self.task.slots, LOWEST_SCORE)

    def augment(self, batch: Batch, preprocessor: Preprocessor, recipe: Recipe, seed: tf.Tensor) -> Batch:
        """Augment the images together with their boxes. The encoder's own augmentation changes only the lighting."""
        for_window, for_light = tf.unstack(tf.random.split(seed))
        shift, flip = "shift" in recipe.augment, "flip" in recipe.augment
        pixels, boxes = shift_and_flip(batch.inputs[PIXELS], batch.targets, for_window, shift, flip)
        pixels = augment_pixels(pixels, set(recipe.augment) & {"light"}, for_light)
        return replace(batch, inputs={PIXELS: pixels}, targets=boxes)

    def loss(self, truth: tf.Tensor, raw: tf.Tensor) -> tf.Tensor:
        """Return the generalised IoU loss of the boxes plus a varifocal loss, which makes better boxes score higher.

        Small objects have fewer cells and rare classes fewer objects. Both are weighted up, or they are learnt last.
        """
        boxes, logits = boxes_and_logits(raw)
        objects, share, in_crowd = _assigned(truth, *cells_of(raw))
        is_class = tf.one_hot(tf.cast(objects[..., CLASS], tf.int32), logits.shape[-1]) * tf.sign(share)[..., None]
        weights = tf.sqrt((2 * _REACH) ** 2 * share) * tf.reduce_sum(is_class * self._class_weights, axis=-1)

        overlap, slack = iou_and_slack(boxes, objects)
        wanted = is_class * (1 + tf.stop_gradient(overlap))[..., None] / 2
        background = (1 - is_class) * (1 - in_crowd)[..., None] * tf.square(tf.sigmoid(logits))
        of_scores = tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits) * (
            is_class * weights[..., None] + background
        )
        total = tf.reduce_sum(of_scores) + _BOX_WEIGHT * tf.reduce_sum((1 - overlap + slack) * weights)
        return total / tf.maximum(tf.reduce_sum(weights), 1.0)

    def _ending(self, inputs: dict[str, Any], features: Any) -> Network:
        def last(units: int, bias: float, name: str) -> Any:
            start = keras.initializers.RandomNormal(stddev=0.01), keras.initializers.Constant(bias)
            layer = keras.layers.Conv2D(
                units, 1, kernel_initializer=start[0], bias_initializer=start[1], dtype="float32", name=name
            )
            return layer(features)

        parts = [last(4, 0, "places"), last(len(self.task.classes), math.log(_FIRST_SCORE), "head")]
        raw = keras.layers.Concatenate(dtype="float32", name="grid")(parts)
        # Tuning the first layers, whose maps are the largest, would take half of the time and gain little.
        return Network(keras.Model(inputs, raw, name="network"), self.loss, never_tuned=("conv1", "layer1_"))


def _assigned(truth: tf.Tensor, centres: np.ndarray, cell: np.ndarray) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Give each cell its object, its share of that object (0 if it has none), and a 1 if it lies in a crowd.

    An object has the cells near its centre that lie within it, and at least the nearest. A cell that several objects
    could have goes to the one whose centre is nearest.
    """
    middle, half = (truth[..., 2:4] + truth[..., :2]) / 2 / cell, (truth[..., 2:4] - truth[..., :2]) / 2 / cell
    away = tf.abs((centres / cell)[None, :, None] - middle[:, None])
    present, crowd = truth[:, None, :, CLASS] >= 0, truth[:, None, :, CROWD] > 0
    near = tf.reduce_all(away <= tf.clip_by_value(half, 0.501, _REACH)[:, None], axis=-1) & present & ~crowd
    in_crowd = tf.reduce_any(tf.reduce_all(away <= half[:, None], axis=-1) & present & crowd, axis=-1)

    chosen = tf.argmin(tf.where(near, tf.reduce_sum(tf.square(away), axis=-1), np.inf), axis=-1)
    owned = tf.one_hot(chosen, tf.shape(truth)[1]) * tf.cast(near, tf.float32)
    share = tf.reduce_sum(owned / tf.maximum(tf.reduce_sum(owned, axis=1, keepdims=True), 1.0), axis=-1)
    return tf.gather(truth, chosen, batch_dims=1), share, tf.cast(in_crowd, tf.float32)


def _small_backbone(pixels: Any) -> tuple[Any, Any]:
    fine = _block(_block(_block(pixels, "conv_1", 16, stride=2), "conv_2", 32, stride=2), "conv_3", stride=2)
    return fine, _block(_block(fine, "conv_4", stride=2), "conv_5")


def _block(features: Any, name: str, filters: int = _WIDTH, size: int = 3, stride: int = 1) -> Any:
    features = keras.layers.Conv2D(filters, size, stride, "same", use_bias=False, name=name)(features)
    features = keras.layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(features)
    return keras.layers.ReLU(name=f"{name}_relu")(features)
