"""The start of a model: from raw, named inputs to the one tensor that a network takes.

It has two halves. `compact` is cheap to store, so training applies it once and caches the result; `prepared` widens
that inside the Keras model. The SavedModel holds both, so no caller has to repeat either.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from nighttrain.store import Record

Tensors = Mapping[str, tf.Tensor]
Rows = tuple[Tensors, tf.Tensor]
"""Compact inputs, and targets."""


class Preprocessor(Record):
    """Its fields are all that was fitted on the training rows."""

    @abstractmethod
    def compact(self, resources: list[Any]) -> Callable[[Tensors], Tensors]:
        """The first half. Lookup tables, which a SavedModel must own, are added to `resources`."""

    @abstractmethod
    def prepared(self) -> tuple[dict[str, Any], Any]:
        """The second half: Keras inputs for what `compact` gives, and the tensor made from them."""

    def augmented(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        """A training batch of compact rows, varied at random."""
        return batch
