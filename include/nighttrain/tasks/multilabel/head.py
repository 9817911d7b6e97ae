"""The loss and the outputs of a classifier that gives several labels a row."""

from functools import partial

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from nighttrain.models.batch import Batch
from nighttrain.models.ensemble import RowLoss
from nighttrain.tasks.classification.metrics import PROBABILITIES
from nighttrain.tasks.dense.head import DenseHead
from nighttrain.tasks.multilabel.scoring import MultiLabelScoring
from nighttrain.tasks.multilabel.task import SELECTED, MultiLabel


class MultiLabelHead(DenseHead[MultiLabel]):
    def __init__(self, task: MultiLabel) -> None:
        super().__init__(task)
        self.widths, self.target_bytes = (len(task.classes),), len(task.classes)

    def starting_bias(self) -> np.ndarray:
        shares = np.clip(self.task.shares, 1e-4, 1 - 1e-4)
        return np.log(shares / (1 - shares)).astype(np.float32)

    def loss(self, width: int, activated: bool) -> RowLoss:
        return partial(keras.losses.binary_crossentropy, from_logits=not activated)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        def flags(cells: np.ndarray) -> np.ndarray:
            return MultiLabelScoring(self.task).truth(pa.array(cells, pa.string())).astype(np.uint8)

        return tf.ensure_shape(tf.numpy_function(flags, [labels], tf.uint8, stateful=False), [None, *self.widths])

    def truth(self, batch: Batch) -> np.ndarray:
        return batch.targets.numpy().astype(bool)

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        probabilities = raw if activated else tf.sigmoid(raw)
        selected = probabilities >= tf.constant(self.task.thresholds, tf.float32)
        return {PROBABILITIES: probabilities, SELECTED: tf.cast(selected, tf.int32)}
