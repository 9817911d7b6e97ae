"""A task's TensorFlow side: its network and loss, its targets, and how a raw output becomes the named outputs."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.inputs import Input
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor, Rows
from nighttrain.models.recipe import Recipe
from nighttrain.models.simple_networks import ImageFront
from nighttrain.tasks.signature import Signature


class UnsuitableModel(Exception):
    """Its text completes the sentence "The user's model ..."."""


class Head(ABC):
    target: Input | None = None
    """What the targets are made from, if not from the label as the records hold it."""
    target_bytes = 4
    """Of one row."""

    def front(self, signature: Signature, recipe: Recipe) -> Preprocessor | None:
        """None for a table, whose front is fitted on its rows."""
        image = signature.image
        return ImageFront(input=image.name, shape=image.shape, augment=recipe.augment) if image else None

    @abstractmethod
    def network(self, inputs: dict[str, Any], features: Any, recipe: Recipe, backbone: Path | None) -> Network:
        """The default one, on what the front has prepared."""

    @abstractmethod
    def around(self, inputs: dict[str, Any], raw: Any, own: keras.Model) -> Network:
        """One with the user's model, which has made `raw` of what the front has prepared."""

    @abstractmethod
    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        """The records' labels as the loss takes them."""

    @abstractmethod
    def truth(self, rows: Rows) -> np.ndarray:
        """Those again as the metrics take them."""

    @abstractmethod
    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]: ...

    def varies(self, recipe: Recipe) -> bool:
        """Whether `varied` changes anything."""
        return bool(recipe.augment)

    def varied(self, front: Preprocessor, rows: Rows, seed: tf.Tensor) -> Rows:
        """A training batch, with all that is random in it. It depends on the seed alone."""
        return front.augmented(rows[0], seed), rows[1]

    def pictures(self, rows: Rows) -> tf.Tensor | None:
        """The images among the rows."""
        return rows[0].get("pixels")
