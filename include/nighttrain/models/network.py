"""A Keras model, with what it takes to train it."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.models.backbones import BACKBONE
from nighttrain.models.batch import Batch
from nighttrain.models.private_apis import layers_of, own_weights


@dataclass(frozen=True)
class Network:
    model: keras.Model
    """This is the model that ships."""
    loss: Any
    """It is None where no loss tells how good the model is. The task's metric then chooses the best epoch."""
    activated: bool = False
    """Whether it ends in a softmax or a sigmoid."""
    optimizer: keras.optimizers.Optimizer | None = None
    """This is the user's optimizer, if their model came compiled."""
    trainer: keras.Model | None = None
    """A larger model that holds the one that ships, as a GAN does. It has a `train_step` and an `own_loss`."""
    adam_betas: tuple[float, float] = (0.9, 0.999)
    never_tuned: tuple[str, ...] = ()
    """The layers of a pretrained backbone whose names start with one of these stay frozen."""

    @property
    def trained(self) -> keras.Model:
        return self.model if self.trainer is None else self.trainer

    def mean_loss(self, batch: Batch, raw: tf.Tensor) -> tf.Tensor:
        """Return the mean of the rows' losses, each multiplied by its row's weight."""
        targets = tf.reshape(batch.targets, [-1, 1]) if raw.shape[-1] == 1 else batch.targets
        if isinstance(self.loss, keras.losses.Loss):
            return tf.reduce_mean(self.loss(targets, raw, sample_weight=batch.weights))
        losses = self.loss(tf.cast(targets, raw.dtype), raw)
        return tf.reduce_mean(losses if batch.weights is None else tf.reshape(losses, [-1]) * batch.weights)

    def freeze_backbone(self, frozen: bool) -> None:
        """Freeze or unfreeze the backbone. BatchNorm always stays frozen, as a few new batches would only spoil it."""
        for layer in self.model.get_layer(BACKBONE).layers:
            fixed = isinstance(layer, keras.layers.BatchNormalization) or layer.name.startswith(self.never_tuned)
            layer.trainable = not (frozen or fixed)

    def weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.variables()]

    def variables(self) -> list[keras.Variable]:
        """List the variables in an order that freezing does not change."""
        return [v for layer in layers_of(self.trained) for v in sorted(own_weights(layer), key=lambda v: v.name)]

    def assign(self, weights: list[np.ndarray]) -> None:
        for variable, value in zip(self.variables(), weights, strict=True):
            variable.assign(value)
