"""The default recipes for audio and for windows of sensor readings."""

import math

import numpy as np

from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.defaults.base import Defaults
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec

_ROWS_TO_SEE = 120_000


class _SignalDefaults(Defaults):
    kinds = ("cnn",)

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        rows = examples.rows["train"]
        batch_size = spec.train.batch_size or int(np.clip(rows // 32, 16, 64))
        recipe = Recipe.of(
            spec,
            "cnn",
            epochs=spec.train.epochs or int(np.clip(_ROWS_TO_SEE // rows, 6, 30)),
            steps=max(math.ceil(rows / batch_size), 32),
            batch_size=batch_size,
            # A quantity often depends on just the strength or the speed of a signal.
            augment=self.augmentations if examples.classes else tuple({"shift"} & set(self.augmentations)),
            hidden=spec.model.hidden or (),
            dropout=0.3 if examples.classes else 0.0,
        )
        # The validation split has only a few speakers or recordings, on which an early epoch may be lucky.
        return recipe.model_copy(update={"unsettled_epochs": 0 if spec.train.patience else 3 * recipe.epochs // 4})


class AudioDefaults(_SignalDefaults):
    description = "audio"
    own_keys = ("data.sample_rate", "data.clip_seconds", "train.augment")
    augmentations = ("shift", "gain", "noise", "speed")


class WindowDefaults(_SignalDefaults):
    description = "sensor windows"
    own_keys = ("train.augment",)
    augmentations = ("gain", "noise", "speed")
