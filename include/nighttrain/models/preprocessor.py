"""The start of every model: from raw, named inputs to the tensors that a network takes.

It combines the encoders of the model's feature types. `features/encoder.py` explains their two halves.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from pydantic_core import to_json

from nighttrain.features.category.layers import SharedEmbedding
from nighttrain.features.encoder import COLUMNS_BRANCH, Encoder, FittingData, Scaling, Tensors
from nighttrain.features.number.layers import NumberEncoding
from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import Input
from nighttrain.models.preprocessing_v1 import upgraded
from nighttrain.models.simple_networks import side_by_side

NUMBERS = "numbers"
CATEGORIES = "categories"

_FORMAT_VERSION = 2


def encoder_class(item: Input) -> type[Encoder]:
    return resolve_name(input_type_of(item).encoder)


@dataclass(frozen=True)
class EncodedInputs:
    inputs: dict[str, Any]
    """The Keras inputs, one for each compact tensor."""
    branches: dict[str, Any]
    """The Keras tensors that the network goes on from, by branch."""


@dataclass(frozen=True)
class Preprocessor:
    inputs: Sequence[Input]
    encoders: Mapping[str, Encoder]
    """There is one for each feature type among the inputs, by its name."""

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData, ready_made: Mapping[str, Encoder]) -> Self:
        by_type = defaultdict(list)
        for item in inputs:
            by_type[item.type].append(item)
        encoders = {
            name: ready_made.get(name) or encoder_class(items[0]).fit(items, data) for name, items in by_type.items()
        }
        return cls(inputs, encoders)

    def to_bytes(self) -> bytes:
        return to_json({"format_version": _FORMAT_VERSION, "encoders": self.encoders})

    def with_stored_encoders(self, content: bytes) -> Self:
        """Take over what an earlier model with the same inputs learnt from its data, for a warm start."""
        document = json.loads(content)
        stored = document["encoders"] if "encoders" in document else upgraded(document)
        encoders = {
            name: type(encoder).model_validate(stored[name]) if encoder.learns_from_data else encoder
            for name, encoder in self.encoders.items()
        }
        return replace(self, encoders=encoders)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Tensors]:
        """Make the first half. Its lookup tables are added to `resources`, since a SavedModel must own them."""
        halves = [encoder.compact(resources) for encoder in self._in_order_of_indices]
        scalings = self._scalings
        first_indices = np.cumsum([0, *self._vocabulary_sizes[:-1]], dtype=np.int32)

        def compact(raw: Tensors) -> Tensors:
            parts = [half(raw) for half in halves]
            tensors = {name: tensor for part in parts for name, tensor in part.tensors.items()}
            if scalings:
                numbers = {name: tensor for part in parts for name, tensor in part.numbers.items()}
                stacked = tf.stack([numbers[scaling.input] for scaling in scalings], axis=1)
                centres, scales = np.array([(scaling.centre, scaling.scale) for scaling in scalings], np.float32).T
                tensors[NUMBERS] = (stacked - centres) / scales
            if indices := [index for part in parts for index in part.indices]:
                tensors[CATEGORIES] = tf.stack(indices, axis=1) + first_indices
            return tensors

        return compact

    def expand(self) -> EncodedInputs:
        """Make the second half, as Keras layers."""
        inputs: dict[str, Any] = {}
        branches = defaultdict(list)
        if scalings := self._scalings:
            inputs[NUMBERS] = keras.Input((len(scalings),), name=NUMBERS)
            encoding = NumberEncoding(scalings, dtype="float32", name="prepare_numbers")
            branches[COLUMNS_BRANCH].append(encoding(inputs[NUMBERS]))
        if sizes := self._vocabulary_sizes:
            inputs[CATEGORIES] = keras.Input((len(sizes),), dtype="int32", name=CATEGORIES)
            embedding = SharedEmbedding(sum(sizes), dtype="float32", name="prepare_categories")
            branches[COLUMNS_BRANCH].append(embedding(inputs[CATEGORIES]))
        for encoder in self.encoders.values():
            inputs |= encoder.keras_inputs()
            for features in encoder.expand(inputs):
                branches[encoder.branch].append(features)
        joined = {name: side_by_side(parts, f"prepare_{name}", "float32") for name, parts in branches.items()}
        return EncodedInputs(inputs, joined)

    def augment(self, inputs: Tensors, seed: tf.Tensor) -> Tensors:
        for encoder in self.encoders.values():
            inputs = encoder.augment(inputs, seed)
        return inputs

    # Stored weights rely on the order of the stacked numbers and indices, so the next three must never change it.

    @property
    def _scalings(self) -> list[Scaling]:
        position = {item.name: index for index, item in enumerate(self.inputs)}
        scalings = [scaling for encoder in self.encoders.values() for scaling in encoder.scalings()]
        return sorted(scalings, key=lambda scaling: position[scaling.input])

    @property
    def _vocabulary_sizes(self) -> list[int]:
        return [size for encoder in self._in_order_of_indices for size in encoder.vocabulary_sizes()]

    @property
    def _in_order_of_indices(self) -> list[Encoder]:
        return [self.encoders[name] for name in sorted(self.encoders)]
