"""The last layer, the loss and the outputs of a classifier."""

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.batch import Batch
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

    def last_layer(self) -> keras.layers.Layer:
        # Starting from each class's share spares a rare class the first epochs of being pushed towards zero.
        bias = np.log(self.task.priors).astype(np.float32)
        return keras.layers.Dense(
            len(bias), bias_initializer=keras.initializers.Constant(bias), dtype="float32", name="head"
        )

    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        kind = keras.losses.BinaryCrossentropy if width == 1 else keras.losses.SparseCategoricalCrossentropy
        return kind(from_logits=not activated)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return self._indices.lookup(labels)

    def truth(self, batch: Batch) -> np.ndarray:
        return batch.targets.numpy()

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        if raw.shape[-1] > 1:
            probabilities = self._calibrated(raw if activated else tf.nn.softmax(raw))
        elif activated:
            # 1 - raw has few exact digits near zero, so its logarithm would differ from one runtime to the next.
            probabilities = self._calibrated(tf.concat([1 - raw, raw], axis=1), smallest=1e-4)
        else:
            probabilities = self._calibrated(tf.sigmoid(tf.concat([-raw, raw], axis=1)))
        if self.task.weights is None:
            return {PROBABILITIES: probabilities}
        answer = tf.argmax(probabilities * tf.constant(self.task.weights, tf.float32), axis=1, output_type=tf.int32)
        return {PROBABILITIES: probabilities, CLASS_INDEX: answer}

    def _calibrated(self, probabilities: tf.Tensor, smallest: float = 1e-30) -> tf.Tensor:
        """Start from the probabilities. The converter would fold a scale of the logits into the rounded weights."""
        calibration = self.task.calibration
        if calibration is None:
            return probabilities
        logits = tf.math.log(probabilities + smallest) * calibration.scale
        return tf.nn.softmax(logits + tf.constant([0, calibration.offset]) if calibration.offset else logits)
