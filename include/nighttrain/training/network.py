"""Putting the Keras model together: the front, then a default network or the user's, then the task's head."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from nighttrain.errors import SpecError
from nighttrain.spec import Spec
from nighttrain.tasks.models.front import Front
from nighttrain.tasks.models.heads import Head
from nighttrain.tasks.models.image import cnn
from nighttrain.tasks.models.resnet import BACKBONE, resnet
from nighttrain.tasks.models.table import mlp
from nighttrain.training import user_code
from nighttrain.training.recipe import Recipe


@dataclass(frozen=True)
class Network:
    model: keras.Model
    loss: Any
    activated: bool = False
    """Whether it ends in a softmax or a sigmoid."""
    optimizer: keras.optimizers.Optimizer | None = None
    """The user's, if their model came compiled."""

    def freeze_backbone(self, frozen: bool) -> None:
        """Its batch statistics stay frozen in any case: a few batches of new data would only spoil them."""
        for layer in self.model.get_layer(BACKBONE).layers:
            layer.trainable = not frozen and not isinstance(layer, keras.layers.BatchNormalization)

    def weights(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self.variables()]

    def variables(self) -> list[keras.Variable]:
        """In an order that freezing does not change."""
        return [v for layer in layers_of(self.model) for v in sorted(_own_weights(layer), key=lambda v: v.name)]

    def assign(self, weights: list[np.ndarray]) -> None:
        for variable, value in zip(self.variables(), weights, strict=True):
            variable.assign(value)


def build_network(spec: Spec, recipe: Recipe, front: Front, head: Head, backbone: Path | None) -> Network:
    inputs, features = front.prepared()
    if spec.model.function:
        return _around_own_model(spec, spec.model.function, inputs, features, head)
    if recipe.kind == "cnn":
        features = cnn(features)
    elif recipe.kind == "resnet":
        features = resnet(features, backbone)
    elif recipe.image_shape:
        features = keras.layers.Flatten(name="flatten")(features)
    if recipe.kind != "mlp" and recipe.dropout:
        features = keras.layers.Dropout(recipe.dropout, name="dropout")(features)
    raw = head.layer()(mlp(features, recipe.hidden, recipe.dropout))
    return Network(keras.Model(inputs, raw, name="network"), head.loss(raw.shape[-1], activated=False))


def layers_of(model: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The model and all layers within it, at any depth."""
    return list(model._flatten_layers())


def _own_weights(layer: keras.layers.Layer) -> list[keras.Variable]:
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def _around_own_model(spec: Spec, function: str, inputs: dict[str, Any], features: Any, head: Head) -> Network:
    own = user_code.load(function)(keras.Input(features.shape[1:], name="inputs"), spec)
    where = f"{spec.file.name}: model.function {function}"
    if not isinstance(own, keras.Model):
        raise SpecError(
            f"{where} must return a keras.Model, as in keras.Model(inputs, outputs), and returned {type(own).__name__}."
        )
    try:
        raw = own(features)
    except ValueError as error:
        raise SpecError(
            f"{where} must return a model of the inputs that it is given, of the shape {features.shape}. {error}"
        ) from None
    if not isinstance(raw, keras.KerasTensor) or len(raw.shape) != 2:
        raise SpecError(
            f"{where} must give one output of the shape (rows, units), and gives {raw}. End it with Flatten or Dense."
        )

    loss = own.loss if own.compiled else None
    activated = _ends_activated(own)
    if raw.shape[-1] in head.widths:
        raw = keras.layers.Identity(dtype="float32", name="head")(keras.ops.cast(raw, "float32"))
    elif loss is None and not activated:
        raw = head.layer()(raw)
    else:
        raise SpecError(
            f"{where} ends in {raw.shape[-1]} units, and this data needs {head.widths[0]}. Change its last layer, or "
            "leave out both that layer and the loss, and Nighttrain adds the right ones."
        )
    return Network(
        keras.Model(inputs, raw, name="network"),
        _taking_indices(keras.losses.get(loss), raw.shape[-1]) if loss else head.loss(raw.shape[-1], activated),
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


def _taking_indices(loss: Any, width: int) -> Any:
    """Labels come as class indices, and Keras's categorical losses want them one-hot."""
    name = getattr(loss, "name", None) or getattr(loss, "__name__", "")
    if width == 1 or not name.startswith(("categorical_", "binary_")):
        return loss
    return lambda truth, raw: loss(
        keras.ops.one_hot(keras.ops.cast(keras.ops.reshape(truth, [-1]), "int32"), width), raw
    )
