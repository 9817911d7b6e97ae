"""Writing the trained model as a SavedModel that takes raw, named inputs."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nighttrain.features.registry import input_type_of
from nighttrain.models.builtin_ops import builtin_ops
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.tasks.registry import head_class_of
from nighttrain.tasks.signature import Signature

_LARGEST_FLOAT16 = 65_504


def rounded(weights: list[np.ndarray]) -> list[np.ndarray]:
    """Round the kernels to float16. That costs no accuracy, and a float16 file then loses next to nothing."""
    return [
        array.astype(np.float16).astype(array.dtype)
        if array.ndim > 1 and array.dtype.kind == "f" and np.abs(array).max() < _LARGEST_FLOAT16
        else array
        for array in weights
    ]


def save_model(folder: Path, signature: Signature, preprocessor: Preprocessor, network: Network) -> None:
    resources: list[Any] = []
    compact, head = preprocessor.compact(resources), head_class_of(signature.task)(signature.task)
    names = [item.name for item in signature.inputs]

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        raw = network.model(compact(dict(zip(names, inputs, strict=True))), training=False)
        return head.outputs(raw, network.activated)

    specs = [tf.TensorSpec([None, *item.shape], input_type_of(item).dtype, name=item.name) for item in signature.inputs]
    module = tf.Module()
    module.state = [*resources, *(variable.value for variable in network.model.variables)]
    module.serve = tf.function(serve, input_signature=specs, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with builtin_ops(network.model):
        tf.saved_model.save(module, str(folder), signatures={"serving_default": module.serve}, options=options)
