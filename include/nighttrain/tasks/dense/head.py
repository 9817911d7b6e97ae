"""Networks that end in one dense layer, and give one answer for each row."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, TypeVar

import keras
import numpy as np

from nighttrain.models.defaults.branches import BRANCH_NETWORKS
from nighttrain.models.ensemble import RowLoss, ensemble, mean_over_members
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import EncodedInputs
from nighttrain.models.recipe import Recipe
from nighttrain.models.simple_networks import mlp, side_by_side
from nighttrain.tasks.base.head import Head, UnsuitableModel
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


class DenseHead(Head[T]):
    widths: tuple[int, ...]
    """The sizes that a user's last layer may have. The first is the usual one."""

    def starting_bias(self) -> np.ndarray:
        """Return the outputs with which training begins."""
        return np.zeros(self.widths[0], np.float32)

    def last_layer(self) -> keras.layers.Layer:
        bias = self.starting_bias()
        start = keras.initializers.Constant(bias)
        return keras.layers.Dense(len(bias), bias_initializer=start, dtype="float32", name="head")

    @abstractmethod
    def loss(self, width: int, activated: bool) -> RowLoss:
        """`activated` says that the network ends in a softmax or a sigmoid."""

    def adapted_loss(self, loss: Any, width: int) -> Any:
        """Make the user's own loss take this task's targets."""
        return loss

    def default_network(self, encoded: EncodedInputs, recipe: Recipe, backbone: Path | None) -> Network:
        """Build the dense network. A branch such as an image goes through its own layers before it joins the rest."""
        vectors = [
            BRANCH_NETWORKS[branch](features, recipe, backbone) if branch in BRANCH_NETWORKS else features
            for branch, features in encoded.branches.items()
        ]
        features = side_by_side(vectors, name="join")
        loss = self.loss(self.widths[0], activated=False)
        if recipe.members:
            raw = ensemble(features, recipe.members, recipe.dropout or 0, self.starting_bias())
            loss = mean_over_members(loss, self.widths[0])
        else:
            raw = self.last_layer()(mlp(features, recipe.hidden, recipe.dropout or 0))
        return Network(keras.Model(encoded.inputs, raw, name="network"), loss, never_tuned=recipe.never_tuned)

    def network_around(self, encoded: EncodedInputs, raw: Any, own: keras.Model) -> Network:
        if not isinstance(raw, keras.KerasTensor) or len(raw.shape) != 2:
            raise UnsuitableModel(
                f"must give one output of the shape (rows, units), and gives {raw}. End it with Flatten or Dense."
            )
        loss = own.loss if own.compiled else None
        activated = _ends_activated(own)
        if raw.shape[-1] in self.widths:
            raw = keras.layers.Identity(dtype="float32", name="head")(keras.ops.cast(raw, "float32"))
        elif loss is None and not activated:
            raw = self.last_layer()(raw)
        else:
            raise UnsuitableModel(
                f"ends in {raw.shape[-1]} units, and this data needs {self.widths[0]}. Change its last layer, or "
                "leave out both that layer and the loss, and Nighttrain adds the right ones."
            )
        return Network(
            keras.Model(encoded.inputs, raw, name="network"),
            self.adapted_loss(keras.losses.get(loss), raw.shape[-1]) if loss else self.loss(raw.shape[-1], activated),
            activated,
            own.optimizer if own.compiled else None,
        )


def _ends_activated(model: keras.layers.Layer) -> bool:
    while isinstance(model, keras.Model) and model.layers:
        model = model.layers[-1]
    activation = getattr(model, "activation", None)
    return isinstance(model, keras.layers.Softmax) or activation in (
        keras.activations.softmax,
        keras.activations.sigmoid,
    )
