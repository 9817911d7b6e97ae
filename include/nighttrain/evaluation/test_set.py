"""The test rows, and each model's predictions for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain import progress
from nighttrain.errors import quote
from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.slices import slice_masks
from nighttrain.features.base import Feed
from nighttrain.features.image import IMAGE_COLUMN
from nighttrain.features.registry import any_bulky, input_type_of, type_of, without_bulky
from nighttrain.features.schema import Column, Input, fold
from nighttrain.ingest.examples import BULKY_ROWS_IN_BATCH, ExamplesArtifact, sample_of
from nighttrain.ingest.selection import Selection
from nighttrain.ingest.splits import BLANK_KEY, hash_rows, keyed_ids
from nighttrain.ingest.weights import row_weights
from nighttrain.spec import Spec
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.outputs import Outputs, concatenate
from nighttrain.tasks.model_files import TRAINED_ROWS
from nighttrain.tasks.registry import parts_for, scoring_of
from nighttrain.tasks.signature import ModelSummary, Signature

Runner = Callable[[Feed], Outputs]

_COLUMNS_DESCRIBED = 3
_CHARACTERS_SHOWN = 400
_MAX_CACHED_BYTES = 500_000_000
_MOST_CELLS_IN_MEMORY = 4_000_000
"""A larger table is read from the records again for each model. Only its labels and the outputs stay in memory."""
# A model expands each cell to dozens of values, and slows down once those no longer fit in the CPU's cache.
_CELLS_IN_BATCH = 70_000


@dataclass(frozen=True)
class ScoredModel:
    name: str
    """This is the name that a verdict uses, such as "the baseline (release 6)"."""
    model: ModelSummary
    folder: Path
    run: Runner


class TestSet:
    __test__ = False  # This keeps pytest from collecting the class.

    def __init__(self, spec: Spec, examples: ExamplesArtifact, selection: Selection | None = None) -> None:
        """The rows are those of the test split, unless `selection` has others."""
        self._spec, self.examples, self._schema = spec, examples, examples.summary.columns
        self._selection = Selection.of_split(examples, "test") if selection is None else selection
        self._identities = self._selection.identities
        self._feeds: dict[tuple[tuple[Input, ...], ...], list[Feed]] = {}

    def after(self, day: date | None, most_rows: int) -> "TestSet":
        """Return the run's rows that are dated after `day`, from all splits, or a sample of about `most_rows`.

        A model whose data ends on that day has trained on none of them. Data without dates has no such rows.
        """
        if day is None:
            return type(self)(self._spec, self.examples, Selection(self.examples, []))
        selection = Selection.of_days(self.examples, day + timedelta(1), date.max, most_rows)
        return type(self)(self._spec, self.examples, selection)

    def __len__(self) -> int:
        return len(self._identities)

    def table(self, columns: Sequence[Column]) -> pa.RecordBatch:
        """Return these columns of all the rows. Ask for few, since the rows may be many."""
        if not columns:
            return pa.record_batch({"": pa.nulls(len(self))})
        if self._in_memory is None or any_bulky(columns):
            return self._selection.table(columns)
        return self._in_memory.select([column.name for column in columns])

    @cached_property
    def rows(self) -> LabelledRows:
        schema, sliced = self._schema, (each.column for each in self._spec.evaluate.slices)
        needed = {fold(name) for name in (schema.label.name, schema.weight or "", *schema.grouped_by, *sliced)}
        table = self.table([column for column in without_bulky(schema.columns) if fold(column.name) in needed])

        def column(name: str) -> pa.Array:
            return (table if name in table.schema.names else self.table(schema.features))[name]

        labels = parts_for(self._spec.task, schema).scoring.labels(column, schema.label.name)
        slices = slice_masks(self._spec, schema, table)
        groupings = [pc.rank(column(name), tiebreaker="dense").to_numpy() for name in schema.grouped_by]
        # Rows with one key are not independent, but blank rows share theirs without being copies of each other.
        keys = self._identities["key"]
        keys = np.where(keys == BLANK_KEY, np.arange(len(keys), dtype=keys.dtype), keys)
        groups = np.column_stack([keys, *groupings])
        return LabelledRows(labels, groups, slices, self.examples, self._describe, row_weights(schema, table))

    def rows_after(self, day: date | None) -> np.ndarray:
        """Mark the rows that are dated after `day`. Rows without dates are never marked."""
        return self._identities["day"] > (day or date.max).toordinal()

    def cells(self, rows: np.ndarray) -> list[dict[str, str]]:
        """Return the values of a few rows as text for a person to read, without the bulky ones."""

        def as_text(column: Column, value: object) -> str:
            return "" if value is None else type_of(column).to_text(value, self._spec.timezone)[:_CHARACTERS_SHOWN]

        columns = without_bulky(self._schema.columns)
        values = self._take(columns, len(columns), rows).to_pylist()
        return [{column.name: as_text(column, row[column.name]) for column in columns} for row in values]

    def predictions(self, scored: ScoredModel) -> Predictions:
        signature, parts, done = scored.model.signature, [], 0
        for feed in self.feeds(signature):
            parts.append(scored.run(feed))
            done = done + len(next(iter(feed.values())))
            progress.report(f"Scoring {scored.name}", done, len(self))
        return Predictions(scored.name, scoring_of(signature.task), concatenate(parts), self._seen_by(scored))

    def feeds(self, signature: Signature) -> Iterator[Feed]:
        """Yield the rows as batches of model inputs. Small ones are cached for the next model with the same inputs."""
        feeds = self._make_feeds(signature)
        size = len(self) * sum(4 * np.prod(item.shape, dtype=int) for item in signature.inputs)
        if size > _MAX_CACHED_BYTES or self._is_large:
            return feeds
        key = signature.inputs, signature.ignored
        if key not in self._feeds:
            self._feeds[key] = list(feeds)
        return iter(self._feeds[key])

    def feed_of(self, signature: Signature, rows: np.ndarray) -> Feed:
        """Return the model inputs for these rows, in this order. Only their own images are decoded."""
        return signature.feed(self._take(signature.columns, signature.cells_in_a_row, rows), rows)

    def runner_for_rows(self, model: ScoredModel) -> Runner:
        """Return a function that takes what `feed_of` gives, and has one answer for each of those rows."""
        return model.run

    def training_feed(self, signature: Signature, size: int) -> Feed:
        """Return the model inputs for about `size` training rows."""
        return signature.feed(sample_of(self.examples, "train", self._schema.columns, size))

    def illustrations(self, predictions: Predictions) -> list[Detail]:
        """Return the charts for the report that need more than the rows' labels."""
        return []

    def images(self, rows: Sequence[int]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        first = 0
        for batch in self._selection.batches([IMAGE_COLUMN]):
            found |= {row: batch[0][row - first].as_py() for row in rows if first <= row < first + len(batch)}
            first += len(batch)
        return found

    def _describe(self, row: int) -> str:
        """Describe a row, as in `price 99999 in sales/2024-03-01.csv (where age is 34, plan is pro)`."""
        label, (cells,) = self._schema.label.name, self.cells(np.array([row]))
        others = [name for name in cells if name != label][:_COLUMNS_DESCRIBED]
        values = ", ".join(f"{name} is {quote(cells[name])}" for name in others)
        found = f"{label} {cells[label]} in {self._selection.source_of(row)}"
        return f"{found} (where {values})" if values else found

    @property
    def _is_large(self) -> bool:
        return len(self) * len(self._schema.columns) > _MOST_CELLS_IN_MEMORY

    @cached_property
    def _in_memory(self) -> pa.RecordBatch | None:
        """The rows without their bulky columns, such as images, unless they are too many."""
        columns = without_bulky(self._schema.columns)
        return self._selection.table(columns) if columns and not self._is_large else None

    def _take(self, columns: Sequence[Column], cells_in_a_row: int, rows: np.ndarray) -> pa.RecordBatch:
        wanted, parts, first = np.unique(rows), [], 0
        for batch in self._batches(columns, cells_in_a_row):
            parts.append(batch.take(wanted[(wanted >= first) & (wanted < first + len(batch))] - first))
            first += len(batch)
        return pa.concat_batches(parts).take(np.searchsorted(wanted, rows))

    def _make_feeds(self, signature: Signature) -> Iterator[Feed]:
        first = 0
        for rows in self._batches(signature.columns, signature.cells_in_a_row):
            yield signature.feed(rows, np.arange(first, first + len(rows)))
            first += len(rows)

    def _batches(self, columns: Sequence[Column], cells_in_a_row: int) -> Iterator[pa.RecordBatch]:
        stored = [column for column in (self._schema.column(each.name) for each in columns) if column]
        if any_bulky(columns):
            return self._selection.batches(stored)
        size = BULKY_ROWS_IN_BATCH if any_bulky(self._schema.columns) else max(64, _CELLS_IN_BATCH // cells_in_a_row)
        tables = self._selection.batches(stored) if self._is_large and stored else [self.table(stored)]
        return (table[first : first + size] for table in tables for first in range(0, len(table), size))

    def _was_erased(self, column: Column, last_day: date | None) -> bool:
        """Return whether a dropped column has gone even from rows that are old enough to have been trained on."""
        stored, is_old = self._schema.column(column.name), ~self.rows_after(last_day)
        if not (stored and stored.lenient and is_old.any()):
            return False
        return not self.table([stored])[0].is_valid().to_numpy(zero_copy_only=False)[is_old].any()

    def _seen_by(self, scored: ScoredModel) -> np.ndarray | None:
        """Mark the rows that a model trained on, going by its own features. Return None if that cannot be known."""
        model, key = scored.model, self.examples.summary.split_key
        dated = any(input_type_of(item).depends_on_timezone for item in model.signature.inputs)
        other_zone = dated and model.signature.timezone != self._spec.timezone
        if not model.knows_its_rows or other_zone or model.split_key not in (None, key):
            return None
        if any(self._was_erased(column, model.last_day) for column in model.signature.columns):
            return None
        # A generator takes no feature as an input. Its rows are identified by the images that it trained on.
        columns = [c for c in model.signature.columns if c.name != model.signature.label] or list(self._schema.features)
        if model.split_key == key and {c.name for c in columns} == {c.name for c in self._schema.features}:
            ids = self._identities["id"]
        else:
            ids = np.concatenate([hash_rows(rows, columns) for rows in self._batches(columns, len(columns))])
            ids = keyed_ids(ids, self._identities["key"]) if model.split_key else ids
        trained = np.load(scored.folder / TRAINED_ROWS, mmap_mode="r")
        seen = trained[np.searchsorted(trained, ids).clip(max=len(trained) - 1)] == ids
        # The same values on a day that the model never saw are a new row.
        seen &= ~self.rows_after(model.last_day)
        if model.remembers_from:
            days = self._identities["day"]
            seen |= (days > 0) & (days < model.remembers_from.toordinal())
        return seen
