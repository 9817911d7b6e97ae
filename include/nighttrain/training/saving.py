"""Writing the trained model as a SavedModel that takes raw, named inputs."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nighttrain.features.inputs import DTYPES
from nighttrain.models.builtin_ops import builtin_ops
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.tasks.signature import Signature

_LARGEST_FLOAT16 = 65_504


def rounded(weights: list[np.ndarray]) -> list[np.ndarray]:
    """Kernels as float16 holds them. It costs no accuracy, and then a float16 file loses next to nothing."""
    return [
        w.astype(np.float16).astype(w.dtype)
        if w.ndim > 1 and w.dtype.kind == "f" and np.abs(w).max() < _LARGEST_FLOAT16
        else w
        for w in weights
    ]


def save_model(folder: Path, signature: Signature, front: Preprocessor, network: Network) -> None:
    resources: list[Any] = []
    compact, head = front.compact(resources), signature.task.head()
    names = [item.name for item in signature.inputs]

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        raw = network.model(compact(dict(zip(names, inputs, strict=True))), training=False)
        return head.outputs(raw, network.activated)

    specs = [tf.TensorSpec([None, *item.shape], DTYPES[item.type], name=item.name) for item in signature.inputs]
    module = tf.Module()
    module.state = [*resources, *(variable.value for variable in network.model.variables)]
    module.serve = tf.function(serve, input_signature=specs, autograph=False)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with builtin_ops(network.model):
        tf.saved_model.save(module, str(folder), signatures={"serving_default": module.serve}, options=options)
