"""The default recipe for numbers, categories and dates."""

import math

import numpy as np

from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.defaults.base import Defaults
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec

# The more rows there are, the less an ensemble gains and the more it costs.
_MOST_MEMBERS, _FEWEST_MEMBERS = 8, 2
_MEMBERS_TIMES_ROWS = 200_000


class TableDefaults(Defaults):
    description = "a table"

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        rows, hidden = examples.rows["train"], spec.model.hidden
        members = int(np.clip(_MEMBERS_TIMES_ROWS // rows, _FEWEST_MEMBERS, _MOST_MEMBERS)) if hidden is None else None
        smallest_batch, largest_batch = 32 if members else 16, 256 if rows < 1_000_000 else 1024
        batch_size = spec.train.batch_size or int(np.clip(rows // 32, smallest_batch, largest_batch))
        return Recipe.of(
            spec,
            "mlp",
            epochs=spec.train.epochs or int(np.clip(30_000_000 // rows, 3, 100)),
            steps=max(math.ceil(rows / batch_size), 32),
            batch_size=batch_size,
            schedule="plateau",
            hidden=hidden or (),
            members=members,
            dropout=0.1 if hidden is None or min(hidden, default=0) >= 32 else 0.0,
        )
