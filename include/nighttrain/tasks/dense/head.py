"""Networks that end in one dense layer, with one answer for each row: classification and regression."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Rows
from nighttrain.models.recipe import Recipe
from nighttrain.models.resnet import resnet
from nighttrain.models.simple_networks import cnn
from nighttrain.tasks.base.head import Head, UnsuitableModel
from nighttrain.tasks.classification.metrics import CLASS_INDEX, PROBABILITIES
from nighttrain.tasks.models.table import mlp


class DenseHead(Head):
    widths: tuple[int, ...]
    """The sizes of a last layer that it can make sense of."""

    @abstractmethod
    def layer(self) -> keras.layers.Layer: ...

    @abstractmethod
    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        """`activated` says that the network ends in a softmax or a sigmoid."""

    def network(self, inputs: dict[str, Any], features: Any, recipe: Recipe, backbone: Path | None) -> Network:
        if recipe.kind == "cnn":
            features = cnn(features)
        elif recipe.kind == "resnet":
            features = resnet(features, backbone)
        elif recipe.image_shape:
            features = keras.layers.Flatten(name="flatten")(features)
        if recipe.kind != "mlp" and recipe.dropout:
            features = keras.layers.Dropout(recipe.dropout, name="dropout")(features)
        raw = self.layer()(mlp(features, recipe.hidden, recipe.dropout or 0))
        return Network(keras.Model(inputs, raw, name="network"), self.loss(raw.shape[-1], activated=False))

    def around(self, inputs: dict[str, Any], raw: Any, own: keras.Model) -> Network:
        if not isinstance(raw, keras.KerasTensor) or len(raw.shape) != 2:
            raise UnsuitableModel(
                f"must give one output of the shape (rows, units), and gives {raw}. End it with Flatten or Dense."
            )
        loss = own.loss if own.compiled else None
        activated = _ends_activated(own)
        if raw.shape[-1] in self.widths:
            raw = keras.layers.Identity(dtype="float32", name="head")(keras.ops.cast(raw, "float32"))
        elif loss is None and not activated:
            raw = self.layer()(raw)
        else:
            raise UnsuitableModel(
                f"ends in {raw.shape[-1]} units, and this data needs {self.widths[0]}. Change its last layer, or "
                "leave out both that layer and the loss, and Nighttrain adds the right ones."
            )
        return Network(
            keras.Model(inputs, raw, name="network"),
            _taking_indices(keras.losses.get(loss), raw.shape[-1]) if loss else self.loss(raw.shape[-1], activated),
            activated,
            own.optimizer if own.compiled else None,
        )


class ClassificationHead(DenseHead):
    def __init__(self, classes: Sequence[str], priors: np.ndarray, weights: Sequence[float] | None) -> None:
        self.widths = (len(classes), 1) if len(classes) == 2 else (len(classes),)
        self._priors, self._weights = priors, weights
        indices = tf.lookup.KeyValueTensorInitializer(list(classes), tf.range(len(classes), dtype=tf.int32))
        self._indices = tf.lookup.StaticHashTable(indices, -1)

    def layer(self) -> keras.layers.Layer:
        # Starting from each class's share spares a rare class the first epochs of being pushed towards zero.
        bias = np.log(self._priors).astype(np.float32)
        return keras.layers.Dense(
            len(bias), bias_initializer=keras.initializers.Constant(bias), dtype="float32", name="head"
        )

    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        kind = keras.losses.BinaryCrossentropy if width == 1 else keras.losses.SparseCategoricalCrossentropy
        return kind(from_logits=not activated)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return self._indices.lookup(labels)

    def truth(self, rows: Rows) -> np.ndarray:
        return rows[1].numpy()

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        if raw.shape[-1] == 1:
            second = raw if activated else tf.sigmoid(raw)
            probabilities = tf.concat([1 - second, second], axis=1)
        else:
            probabilities = raw if activated else tf.nn.softmax(raw)
        if self._weights is None:
            return {PROBABILITIES: probabilities}
        answer = tf.argmax(probabilities * tf.constant(self._weights, tf.float32), axis=1, output_type=tf.int32)
        return {PROBABILITIES: probabilities, CLASS_INDEX: answer}


class RegressionHead(DenseHead):
    """The network predicts the label in standard deviations from its mean."""

    widths = (1,)

    def __init__(self, mean: float, deviation: float, output: str) -> None:
        self._mean, self._deviation, self._output = mean, deviation, output

    def layer(self) -> keras.layers.Layer:
        return keras.layers.Dense(1, dtype="float32", name="head")

    def loss(self, width: int, activated: bool) -> keras.losses.Loss:
        return keras.losses.MeanSquaredError()

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.cast((tf.cast(labels, tf.float64) - self._mean) / self._deviation, tf.float32)[:, None]

    def truth(self, rows: Rows) -> np.ndarray:
        return rows[1].numpy()[:, 0].astype(np.float64) * self._deviation + self._mean

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        # The clip keeps the converter from folding the scale into the last weights, where float16 could not hold it.
        standard = tf.clip_by_value(tf.reshape(raw, [-1]), -1e6, 1e6)
        return {self._output: standard * self._deviation + self._mean}


def _ends_activated(model: keras.layers.Layer) -> bool:
    while isinstance(model, keras.Model) and model.layers:
        model = model.layers[-1]
    activation = getattr(model, "activation", None)
    return isinstance(model, keras.layers.Softmax) or activation in (
        keras.activations.softmax,
        keras.activations.sigmoid,
    )


def _taking_indices(loss: Any, width: int) -> Any:
    """Labels come as class indices, and Keras's categorical losses want them one-hot."""
    name = getattr(loss, "name", None) or getattr(loss, "__name__", "")
    if width == 1 or not name.startswith(("categorical_", "binary_")):
        return loss
    return lambda truth, raw: loss(
        keras.ops.one_hot(keras.ops.cast(keras.ops.reshape(truth, [-1]), "int32"), width), raw
    )
