"""The default recipe for numbers, categories and dates."""

import math

import numpy as np

from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.defaults.base import Defaults
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec


class TableDefaults(Defaults):
    description = "a table"

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        rows = examples.rows["train"]
        batch_size = spec.train.batch_size or int(np.clip(rows // 32, 16, 256 if rows < 1_000_000 else 1024))
        hidden = (128, 64) if spec.model.hidden is None else spec.model.hidden
        return Recipe.of(
            spec,
            "mlp",
            epochs=spec.train.epochs or int(np.clip(30_000_000 // rows, 3, 100)),
            steps=max(math.ceil(rows / batch_size), 32),
            batch_size=batch_size,
            schedule="plateau",
            hidden=hidden,
            dropout=0.1 if min(hidden, default=0) >= 32 else 0.0,
        )
