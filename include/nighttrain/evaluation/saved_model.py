"""Running a SavedModel, in the TensorFlow worker."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from nighttrain.errors import SpecError
from nighttrain.features.base import Feed
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.foreign import TensorInfo
from nighttrain.worker import TENSORFLOW


@dataclass(frozen=True)
class SavedModel:
    folder: Path

    def __call__(self, feed: Feed) -> Outputs:
        return TENSORFLOW.call(_run, self.folder, feed)

    def tensors(self) -> tuple[list[TensorInfo], list[TensorInfo]]:
        """Return the model's inputs and outputs."""
        return TENSORFLOW.call(_tensors, self.folder)


@lru_cache(maxsize=3)
def _loaded(folder: Path) -> Any:
    import tensorflow as tf

    return tf.saved_model.load(str(folder))


def _tensors(folder: Path) -> tuple[list[TensorInfo], list[TensorInfo]]:
    from nighttrain.models.private_apis import argument_names

    function = _loaded(folder).signatures.get("serving_default")
    if function is None:
        raise SpecError(f"{folder} has no signature named serving_default. Save the model with one.")
    inputs = dict(zip(argument_names(function), function.inputs, strict=False))
    return _describe(inputs), _describe(function.structured_outputs)


def _describe(tensors: dict[str, Any]) -> list[TensorInfo]:
    return [
        TensorInfo(name=name, dtype=tensor.dtype.name, shape=list(tensor.shape)) for name, tensor in tensors.items()
    ]


def _run(folder: Path, feed: Feed) -> Outputs:
    import tensorflow as tf

    function = _loaded(folder).signatures["serving_default"]
    outputs = function(**{name: tf.constant(value) for name, value in feed.items()})
    return {name: value.numpy() for name, value in outputs.items()}
