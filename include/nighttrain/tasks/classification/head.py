"""The last layer, the loss and the outputs of a classifier."""

from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.batch import Batch
from nighttrain.models.ensemble import RowLoss
from nighttrain.tasks.classification.metrics import CLASS_INDEX, PROBABILITIES
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.dense.head import DenseHead


class ClassificationHead(DenseHead[Classification]):
    def __init__(self, task: Classification) -> None:
        super().__init__(task)
        count = len(task.classes)
        self.widths = (count, 1) if count == 2 else (count,)
        indices = tf.lookup.KeyValueTensorInitializer(list(task.classes), tf.range(count, dtype=tf.int32))
        self._indices = tf.lookup.StaticHashTable(indices, -1)

    def starting_bias(self) -> np.ndarray:
        """Starting from each class's share spares a rare class the first epochs of being pushed towards zero."""
        return np.log(self.task.priors).astype(np.float32)

    def loss(self, width: int, activated: bool) -> RowLoss:
        if self.task.training_weights:
            return _weighted_cross_entropy(np.array(self.task.training_weights, np.float32))
        loss = keras.losses.binary_crossentropy if width == 1 else keras.losses.sparse_categorical_crossentropy
        return partial(loss, from_logits=not activated)

    def adapted_loss(self, loss: Any, width: int) -> Any:
        """The targets are class indices, and Keras's categorical losses want them one-hot."""
        name = getattr(loss, "name", None) or getattr(loss, "__name__", "")
        if width == 1 or not name.startswith(("categorical_", "binary_")):
            return loss
        row_loss = loss.call if isinstance(loss, keras.losses.Loss) else loss
        return lambda truth, raw: row_loss(tf.one_hot(tf.cast(tf.reshape(truth, [-1]), tf.int32), width), raw)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return self._indices.lookup(labels)

    def truth(self, batch: Batch) -> np.ndarray:
        return batch.targets.numpy()

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        calibration = self.task.calibration
        if raw.shape[-1] == 1:
            raw = tf.concat([1 - raw, raw] if activated else [-raw / 2, raw / 2], axis=1)
            # 1 - raw has few exact digits near zero, so its logarithm would differ from one runtime to the next.
            smallest = 1e-4
        else:
            smallest = 1e-30
        if calibration is None:
            probabilities = raw if activated else tf.nn.softmax(raw)
        else:
            # Subtracting the largest keeps the converter from folding the scale into the rounded weights.
            logits = tf.math.log(raw + smallest) if activated else raw - tf.reduce_max(raw, axis=1, keepdims=True)
            logits *= calibration.scale
            probabilities = tf.nn.softmax(
                logits + tf.constant([0, calibration.offset]) if calibration.offset else logits
            )
        if self.task.weights is None:
            return {PROBABILITIES: probabilities}
        answer = tf.argmax(probabilities * tf.constant(self.task.weights, tf.float32), axis=1, output_type=tf.int32)
        return {PROBABILITIES: probabilities, CLASS_INDEX: answer}


def _weighted_cross_entropy(class_weights: np.ndarray) -> RowLoss:
    """Weight each row by its class, and keep the network's probabilities calibrated.

    Weighting multiplies the odds that are best for the loss by each class's weight. Here the loss applies that factor
    itself, so the network has no reason to learn it.
    """

    def loss(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        classes = tf.cast(tf.reshape(targets, [-1]), tf.int32)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits + np.log(class_weights))
        return losses * tf.gather(class_weights, classes)

    return loss
