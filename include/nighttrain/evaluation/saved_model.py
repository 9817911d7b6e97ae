"""Running a SavedModel, in the TensorFlow worker."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from nighttrain.tasks import Outputs
from nighttrain.tasks.signature import Feed
from nighttrain.worker import TENSORFLOW


@dataclass(frozen=True)
class SavedModel:
    folder: Path

    def __call__(self, feed: Feed) -> Outputs:
        return TENSORFLOW.call(_run, self.folder, feed)


@lru_cache(maxsize=3)
def _loaded(folder: Path) -> Any:
    import tensorflow as tf

    return tf.saved_model.load(str(folder))


def _run(folder: Path, feed: Feed) -> Outputs:
    import tensorflow as tf

    outputs = _loaded(folder).signatures["serving_default"](
        **{name: tf.constant(value) for name, value in feed.items()}
    )
    return {name: value.numpy() for name, value in outputs.items()}
