"""A task's TensorFlow side: the end of its network, its loss, its targets and its named outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Encoder
from nighttrain.features.image.encoder import PIXELS
from nighttrain.features.schema import Input
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import EncodedInputs, Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


class UnsuitableModel(Exception):
    """Its text completes the sentence "The user's model ..."."""


class Head(ABC, Generic[T]):
    target: Input | None = None
    """What the targets are made from, if that is not the label as the records hold it."""
    target_bytes = 4
    """The size of one row's target."""

    def __init__(self, task: T) -> None:
        self.task = task

    def own_encoders(self, inputs: Sequence[Input]) -> dict[str, Encoder]:
        """Return the encoders that replace the usual ones, by the name of the feature type."""
        return {}

    @abstractmethod
    def default_network(self, encoded: EncodedInputs, recipe: Recipe, backbone: Path | None) -> Network: ...

    @abstractmethod
    def network_around(self, encoded: EncodedInputs, raw: Any, own: keras.Model) -> Network:
        """Complete the user's model, which has made `raw` of the encoded inputs."""

    @abstractmethod
    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        """Convert the records' labels to the form that the loss takes."""

    @abstractmethod
    def truth(self, batch: Batch) -> np.ndarray:
        """Convert a batch's targets to the form that the metrics take."""

    @abstractmethod
    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        """Make the named outputs. `activated` says that the network ends in a softmax or a sigmoid."""

    def needs_augmentation(self, recipe: Recipe) -> bool:
        return bool(recipe.augment)

    def augment(self, batch: Batch, preprocessor: Preprocessor, recipe: Recipe, seed: tf.Tensor) -> Batch:
        """Add all that is random to a training batch. The result must depend only on the seed."""
        return replace(batch, inputs=preprocessor.augment(batch.inputs, seed))

    def pictures(self, batch: Batch) -> tf.Tensor | None:
        """Return the images in a batch, or None if it has none."""
        return batch.inputs.get(PIXELS)
