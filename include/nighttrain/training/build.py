"""Putting the Keras model together: the front, then the task's network, or its ending around the user's."""

from pathlib import Path

import keras

from nighttrain import user_code
from nighttrain.errors import SpecError
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.head import Head, UnsuitableModel


def build_network(spec: Spec, recipe: Recipe, front: Preprocessor, head: Head, backbone: Path | None) -> Network:
    inputs, features = front.prepared()
    if not spec.model.function:
        return head.network(inputs, features, recipe, backbone)

    own = user_code.load(spec.model.function)(keras.Input(features.shape[1:], name="inputs"), spec)
    where = f"{spec.file.name}: model.function {spec.model.function}"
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
    try:
        return head.around(inputs, raw, own)
    except UnsuitableModel as error:
        raise SpecError(f"{where} {error}") from None
