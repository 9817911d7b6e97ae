"""A batch of training rows."""

import math
from dataclasses import dataclass

import tensorflow as tf

from nighttrain.features.encoder import Tensors


@dataclass(frozen=True)
class Batch:
    inputs: Tensors
    """The compact inputs, as the preprocessor's first half gives them."""
    targets: tf.Tensor
    weights: tf.Tensor | None = None
    """Each row's weight in the training loss, if the rows do not all count the same."""

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(*tf.nest.map_structure(lambda tensor: tensor[rows], self.as_tuple()))

    def as_tuple(self) -> tuple:
        """Return the tuple that tf.data, Keras and the user's `train.dataset` work with. `Batch(*it)` undoes this."""
        return (self.inputs, self.targets) if self.weights is None else (self.inputs, self.targets, self.weights)

    def thinned(self, most: int) -> "Batch":
        """Keep at most so many rows, evenly spread."""
        return self[:: math.ceil(len(self) / most)]
