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
        """Its inputs and its outputs."""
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
    sides = dict(zip(argument_names(function), function.inputs, strict=False)), function.structured_outputs
    inputs, outputs = (
        [TensorInfo(name=name, dtype=t.dtype.name, shape=list(t.shape)) for name, t in side.items()] for side in sides
    )
    return inputs, outputs


def _run(folder: Path, feed: Feed) -> Outputs:
    import tensorflow as tf

    outputs = _loaded(folder).signatures["serving_default"](
        **{name: tf.constant(value) for name, value in feed.items()}
    )
    return {name: value.numpy() for name, value in outputs.items()}
