"""The features that matter most for each row's prediction."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np
import pyarrow as pa

from nighttrain.errors import SpecError, quote
from nighttrain.evaluation.explanations.changes import outputs_after
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.base import Feed
from nighttrain.features.inputs import from_values
from nighttrain.features.registry import COLUMN_TYPES
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.signature import Signature

_REPLACEMENTS = 10


class Explainer:
    """A feature's effect is the row's answer, minus its mean answer with training values in place of that feature.

    The training values come from the release's statistics, so a row's explanation does not depend on the other rows.
    """

    def __init__(self, signature: Signature, run: Runner, trained_on: ExamplesSummary | None, count: int) -> None:
        if not isinstance(count, int) or count < 0:
            raise SpecError(f"explain: expected the number of features to name, such as 3, got {quote(count)}.")
        if not signature.table_inputs:
            raise SpecError(
                "Explanations name the columns of a table, and this model takes none. Predict without them. "
                "The run's report shows the model's worst mistakes."
            )
        if trained_on is None:
            raise SpecError(
                "Explanations need the statistics of the training data, and this release has none. "
                "Predict without them, or with another release."
            )
        self._signature, self._run, self._features = signature, run, signature.table_inputs
        self._count = min(count, len(self._features))
        self._replacements = [
            Counter(trained_on.train.columns.get(item.column, ColumnStatistics()).representatives(_REPLACEMENTS))
            for item in self._features
        ]

    @property
    def columns(self) -> list[str]:
        ranks = range(1, self._count + 1)
        return [f"{part}_{rank}" for rank, part in product(ranks, ("feature", "value", "effect"))]

    def explain(self, rows: pa.RecordBatch, feed: Feed, outputs: Outputs) -> dict[str, list]:
        """Return the columns for these parsed rows, of which the model has made `outputs`."""
        effects = self._effects(feed, outputs, len(rows))
        cells: list[list] = []
        for ranked in np.argsort(-np.abs(effects), axis=0, kind="stable")[: self._count]:
            chosen = [self._features[index] for index in ranked]
            cells.append([item.column for item in chosen])
            cells.append([self._text(item.type, rows[item.column][row].as_py()) for row, item in enumerate(chosen)])
            cells.append([float(f"{effect:.4g}") for effect in effects[ranked, np.arange(len(rows))]])
        return dict(zip(self.columns, cells, strict=True))

    def _effects(self, feed: Feed, outputs: Outputs, rows: int) -> np.ndarray:
        """Return an array of the shape (features, rows)."""
        task = self._signature.task
        answers = task.explained_values(outputs, outputs)
        assert answers is not None, "Each task that takes the columns of a table answers with one number."
        changed = outputs_after(self._changes(rows), feed, self._run)
        effects = np.zeros((len(self._features), rows))
        for index, replacements in enumerate(self._replacements):
            for times in replacements.values():
                effects[index] += (answers - task.explained_values(next(changed), outputs)) * times / _REPLACEMENTS
        return effects

    def _changes(self, rows: int) -> Iterator[Feed]:
        for item, replacements in zip(self._features, self._replacements, strict=True):
            values = from_values(item, list(replacements))
            yield from ({item.name: values[[index]].repeat(rows, axis=0)} for index in range(len(values)))

    def _text(self, type_name: str, value: object) -> str | None:
        return None if value is None else COLUMN_TYPES[type_name].to_text(value, self._signature.timezone)
