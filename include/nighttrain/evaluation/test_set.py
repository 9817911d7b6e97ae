"""The test rows, and each model's answers on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain import progress
from nighttrain.data.examples import IMAGES_IN_BATCH, Examples, identities, rows_of, table_of
from nighttrain.data.schema import Column
from nighttrain.data.splits import hash_rows, keyed_ids
from nighttrain.evaluation.comparison import Answers, Rows
from nighttrain.evaluation.slices import slice_masks
from nighttrain.spec import Spec
from nighttrain.tasks import TASKS
from nighttrain.tasks.base import Outputs, concatenate
from nighttrain.tasks.inputs import Feed, Input
from nighttrain.tasks.model_files import TRAINED_ROWS
from nighttrain.tasks.signature import ModelSummary, Signature

Runner = Callable[[Feed], Outputs]

_KEPT_BYTES = 500_000_000
_CELLS_IN_BATCH = 70_000  # A model widens each to dozens of values, and slows down once those leave the CPU's cache.


@dataclass(frozen=True)
class Contender:
    name: str
    """As a verdict says it: "the baseline (release 6)"."""
    model: ModelSummary
    folder: Path
    run: Runner


class TestSet:
    __test__ = False  # Not for pytest to collect.

    def __init__(self, spec: Spec, examples: Examples) -> None:
        self._spec, self._examples, self._schema = spec, examples, examples.summary.columns
        self._identities = identities(examples, "test")
        self._feeds: dict[tuple[Input, ...], list[Feed]] = {}

    def __len__(self) -> int:
        return len(self._identities)

    @cached_property
    def table(self) -> pa.RecordBatch:
        """All columns but images."""
        columns = [column for column in self._schema.columns if column.type != "image"]
        return table_of(self._examples, "test", columns) if columns else pa.record_batch({"": pa.nulls(len(self))})

    @cached_property
    def rows(self) -> Rows:
        def column(name: str) -> pa.Array:
            in_table = name in self.table.schema.names
            return (self.table if in_table else table_of(self._examples, "test", self._schema.features))[name]

        labels = TASKS[self._spec.task].labels(column, self._schema.label.name)
        return Rows(labels, self._identities["key"], slice_masks(self._spec, self._schema, self.table), self._examples)

    def answers(self, contender: Contender) -> Answers:
        signature, parts, done = contender.model.signature, [], 0
        for feed in self.feeds(signature):
            parts.append(contender.run(feed))
            progress.report(f"Scoring {contender.name}", done := done + len(next(iter(feed.values()))), len(self))
        return Answers(contender.name, signature.task, concatenate(parts), self._seen_by(contender))

    def feeds(self, signature: Signature) -> Iterator[Feed]:
        """Kept, if they are small enough, for the next model that takes the same inputs."""
        feeds = self._fed(signature)
        if len(self) * sum(4 * np.prod(item.shape, dtype=int) for item in signature.inputs) > _KEPT_BYTES:
            return feeds
        if signature.inputs not in self._feeds:
            self._feeds[signature.inputs] = list(feeds)
        return iter(self._feeds[signature.inputs])

    def images(self, rows: Sequence[int]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        first = 0
        for batch in rows_of(self._examples, "test", self._schema.features):
            found |= {row: batch[0][row - first].as_py() for row in rows if first <= row < first + len(batch)}
            first += len(batch)
        return found

    def _fed(self, signature: Signature) -> Iterator[Feed]:
        first = 0
        for rows in self._batches(signature.columns):
            yield signature.feed(rows, np.arange(first, first := first + len(rows)))

    def _batches(self, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        if any(column.type == "image" for column in columns):
            return rows_of(self._examples, "test", [column for c in columns if (column := self._schema.column(c.name))])
        size = IMAGES_IN_BATCH if self._schema.has_images else max(64, _CELLS_IN_BATCH // len(columns))
        return (self.table[first : first + size] for first in range(0, len(self), size))

    def _seen_by(self, contender: Contender) -> np.ndarray | None:
        """The rows that a model trained on, found by its own features; None where that cannot be known."""
        model, key = contender.model, self._examples.summary.split_key
        dated = any(item.type == "date" for item in model.signature.inputs)
        other_zone = dated and model.signature.timezone != self._spec.timezone
        if not model.knows_its_rows or other_zone or model.split_key not in (None, key):
            return None
        columns = self._schema.features if self._schema.has_images else model.signature.columns
        if model.split_key == key and {c.name for c in columns} == {c.name for c in self._schema.features}:
            ids = self._identities["id"]
        else:
            ids = np.concatenate([hash_rows(rows, columns) for rows in self._batches(columns)])
            ids = keyed_ids(ids, self._identities["key"]) if model.split_key else ids
        trained = np.load(contender.folder / TRAINED_ROWS, mmap_mode="r")
        seen = trained[np.searchsorted(trained, ids).clip(max=len(trained) - 1)] == ids
        # The same values on a day that the model never saw are a new row.
        return seen & (self._identities["day"] <= model.last_day.toordinal()) if model.last_day else seen
