"""Writing the trained model as a SavedModel that takes raw, named inputs."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nighttrain.features.registry import input_type_of
from nighttrain.models.builtin_ops import builtin_ops
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor, encoder_class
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


def save_model(
    folder: Path, signature: Signature, preprocessor: Preprocessor, network: Network, portable: bool
) -> None:
    """Save the model. A portable one takes one row at a time, in the tensors that iOS and the web have."""
    resources: list[Any] = []
    compact, head = preprocessor.compact(resources), head_class_of(signature.task)(signature.task)

    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = {
            item.name: encoder_class(item).from_portable(tensor) if portable else tensor
            for item, tensor in zip(signature.all_inputs, tensors, strict=True)
        }
        return head.outputs(network.model(compact(inputs), training=False), network.activated)

    specs = []
    for item in signature.all_inputs:
        form = input_type_of(item).tensor(item, portable)
        specs.append(tf.TensorSpec([1 if portable else None, *form.shape], form.dtype, name=item.name))
    module = tf.Module()
    # A portable model uses no lookup table. If it owned one, the converter would still add the ops that fill it.
    module.state = [*([] if portable else resources), *(variable.value for variable in network.model.variables)]
    module.serve = tf.function(serve, input_signature=specs, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with builtin_ops(network.model):
        tf.saved_model.save(module, str(folder), signatures={"serving_default": module.serve}, options=options)
