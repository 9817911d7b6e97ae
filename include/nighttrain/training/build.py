"""Putting the Keras model together: the preprocessor, and then the task's default network or the user's own."""

from pathlib import Path
from typing import Any

import keras

from nighttrain import user_code
from nighttrain.errors import SpecError
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import EncodedInputs, Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.head import Head, UnsuitableModel

# Nighttrain wraps the user's model in a larger one and trains that, so these methods would never be called.
_NEVER_CALLED = ("train_step", "compute_loss")


def build_network(spec: Spec, recipe: Recipe, preprocessor: Preprocessor, head: Head, backbone: Path | None) -> Network:
    encoded = preprocessor.expand()
    if not spec.model.function:
        return head.default_network(encoded, recipe, backbone)
    try:
        return _wrap_user_model(spec, spec.model.function, encoded, head)
    except UnsuitableModel as error:
        raise SpecError(f"{spec.file.name}: model.function {spec.model.function} {error}") from None


def _wrap_user_model(spec: Spec, function: str, encoded: EncodedInputs, head: Head) -> Network:
    """Call the user's model function, and wrap the model that it returns.

    The function gets one tensor or, if an image comes with other columns, a dictionary of the two branches.
    """
    features: Any = encoded.branches
    inputs: Any = {name: keras.Input(tensor.shape[1:], name=name) for name, tensor in features.items()}
    if len(features) == 1:
        (features,) = features.values()
        inputs = keras.Input(features.shape[1:], name="inputs")

    user_model = user_code.load(function)(inputs, spec)
    if not isinstance(user_model, keras.Model):
        raise UnsuitableModel(
            f"must return a keras.Model, as in keras.Model(inputs, outputs), but returned {type(user_model).__name__}."
        )
    for method in _NEVER_CALLED:
        if getattr(type(user_model), method) is not getattr(keras.Model, method):
            raise UnsuitableModel(
                f"returns a model with its own {method}, which Nighttrain would not call. Remove it. To change the "
                "loss, compile the model with one or call add_loss in a layer. To change the batches, use "
                "train.dataset."
            )
    try:
        raw = user_model(features)
    except ValueError as error:
        shape = keras.tree.map_structure(lambda tensor: str(tensor.shape), features)
        raise UnsuitableModel(
            f"must return a model that takes the given inputs, which have the shape {shape}. {error}"
        ) from None
    return head.network_around(encoded, raw, user_model)
