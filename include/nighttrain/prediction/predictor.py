"""Predicting with a release on raw rows, which are read in the same way as ingest reads them."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from nighttrain import progress
from nighttrain.errors import DataError, SpecError, listing, quote, suggestion
from nighttrain.evaluation.test_set import Runner
from nighttrain.features.category.class_names import merge_spellings
from nighttrain.features.cells import as_text, count_values
from nighttrain.features.image.traits import original_sizes
from nighttrain.features.registry import MEDIA_TYPES, type_of
from nighttrain.features.schema import Column, by_folded, fold
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.ingest.inference.profiling import SourceProfile, profile_source
from nighttrain.ingest.readers import Source
from nighttrain.ingest.readers.base import RawBatch
from nighttrain.ingest.readers.nesting import is_part
from nighttrain.ingest.row_parser import RowParser
from nighttrain.prediction.classes import probability_columns
from nighttrain.prediction.explainer import Explainer
from nighttrain.prediction.reading import InputReader
from nighttrain.prediction.signals import in_pieces, locating_columns
from nighttrain.spec import Spec
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.signature import Signature

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Row = dict[str, Any]

_IMAGES_IN_BATCH, _CELLS_IN_BATCH = 64, 400_000


class Predictor:
    """Predicts for the rows of `given`, a path or a DataFrame. For a generator, the path may be a number of images.

    `explain` is the number of features to name for each row. `every_class` asks for each class's probability, however
    many classes there are.
    """

    def __init__(
        self,
        spec: Spec,
        signature: Signature,
        run: Runner,
        trained_on: ExamplesSummary | None,
        given: "Path | pd.DataFrame",
        prepared: bool = False,
        *,
        explain: int = 0,
        every_class: bool = False,
    ) -> None:
        self._signature, self._run, self._trained_on = signature, run, trained_on
        bulky = signature.bulky_input
        self._file_column = bulky.column if bulky and bulky.type in MEDIA_TYPES else None
        """The column of the predictions that names each row's image or sound, if the model takes one."""
        self._input = InputReader(spec, signature, trained_on, prepared)
        self._settings = self._input.settings
        self._locating_columns = locating_columns(self._settings, bulky)
        self._explainer = Explainer(signature, run, trained_on, explain) if explain else None
        self._every_class, self._expects_id = every_class, not prepared
        self._warned: set[str] = set()
        self._class_columns = [column.name for column in signature.columns if column.name == signature.label]
        """For a conditional generator, this holds the column that names each row's class. Otherwise it is empty."""
        self._done = 0
        self._is_frame = not isinstance(given, Path)
        self._count = _count_asked_for(signature, given) if isinstance(given, Path) else 0
        self._id = None if self._count else spec.data.id
        if self._id in self._answer_columns():
            raise SpecError(
                f"{spec.file.name}: data.id is {quote(self._id)}, and predictions have a column of their own with "
                "that name. Rename the id column in the data."
            )
        self._sources = [] if self._count else self._input.sources(given)

    @property
    def columns(self) -> list[str]:
        identifying = filter(None, [self._id, self._file_column or self._key_column])
        return list(dict.fromkeys([*identifying, *self._locating_columns, *self._answer_columns()]))

    @property
    def _key_column(self) -> str | None:
        """Return the name of the column that holds a generator's class, or else the split key."""
        key = None if self._count or self._file_column else self._settings.data.split.key
        return next(iter(self._class_columns), key)

    def _answer_columns(self) -> list[str]:
        """The later columns follow `error`, because programs may read the earlier ones by position."""
        task = self._signature.task
        no_rows = scoring_of(task).trivial(0)
        return [
            *task.prediction_columns(no_rows),
            "error",
            *probability_columns(task, no_rows, self._every_class),
            *(self._explainer.columns if self._explainer else ()),
        ]

    def rows(self) -> Iterator[Row]:
        """Yield one row of predictions for each row of the input, or for each piece of a long signal, in order."""
        yield from self._generate()
        for whole in self._sources:
            source = in_pieces(self._settings, self._signature.bulky_input, self._input.prepared(whole))
            parser = self._parser(source)
            for batch in source.batches(keep_empty_rows=True):
                yield from self._predict_batch(source, parser, batch)
                self._done += len(batch) + len(batch.unread)
                progress.report("Predicting", self._done)

    def _generate(self) -> Iterator[Row]:
        """Generate the requested number of images, cycling through the classes."""
        task = self._signature.task
        for first in range(0, self._count, _IMAGES_IN_BATCH):
            numbers = np.arange(first, min(first + _IMAGES_IN_BATCH, self._count))
            classes = {
                name: [task.class_names[n % len(task.class_names)] for n in numbers.tolist()]
                for name in self._class_columns
            }
            outputs = self._run(self._signature.feed(pa.record_batch(classes), numbers))
            columns = classes | task.prediction_columns(outputs)
            yield from (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
            progress.report("Predicting", first + len(numbers), self._count)

    def _parser(self, source: Source) -> RowParser:
        columns, label = self._signature.columns, next(iter(self._class_columns), None)
        found = profile_source(self._settings, source, None, label)
        absent = [c.name for c in columns if not (found.evidence(c.name) or self._may_be_absent(c, source, found))]
        if found.columns and absent:
            raise DataError(
                f"{source.name}: the model needs {listing(absent)}, which this input does not have. "
                f"The columns are {listing(found.columns, 30)}."
            )
        if source.windowing:
            self._warn_of_unused_readings(source, found)
        if self._id and self._expects_id and found.columns and not found.evidence(self._id):
            log.warning("%s has no column %s, so its predictions have no id.", source.name, quote(self._id))
        key = by_folded(found.columns).get(fold(self._settings.data.split.key or ""))
        spellings = self._input.spellings(columns, found)
        renamed = merge_spellings(found.labels, self._signature.task.class_names)
        return RowParser(self._settings, columns, spellings, label, renamed, key)

    def _warn_of_unused_readings(self, source: Source, found: SourceProfile) -> None:
        if not found.rows:
            log.warning("%s: %s", source.name, found.notes[-1])
        remarks = [remark for remark in next(source.batches()).remarks if not remark.is_routine]
        for remark in {remark.kind: remark for remark in reversed(remarks)}.values():
            log.warning("There are %s. The first: %s", remark.kind, remark.message)

    def _statistics(self, column: Column) -> ColumnStatistics:
        return (self._trained_on.train.columns if self._trained_on else {}).get(column.name, ColumnStatistics())

    def _may_be_absent(self, column: Column, source: Source, found: SourceProfile) -> bool:
        """Return whether the column was sometimes missing in training, and these rows may merely all lack it."""
        # A DataFrame's dicts have no schema, so they show only the keys that these rows have.
        parents = [*found.nesting.parents, *found.columns] if self._is_frame else []
        may_lack = found.may_lack(source, column.name) or any(is_part(column.name, parent) for parent in parents)
        return may_lack and self._statistics(column).missing > 0

    def _warn_of_unseen(self, rows: pa.RecordBatch) -> None:
        for column in (column for column in self._signature.columns if column.name not in self._class_columns):
            seen = self._statistics(column)
            complete = seen.repeats > seen.count / 2 and sum(seen.categories.values()) == seen.count
            if type_of(column).is_categorical and complete and column.name not in self._warned:
                unseen = [value for value in count_values(rows[column.name]) if value not in seen.categories]
                if unseen:
                    self._warned.add(column.name)
                    log.warning(
                        "The model never saw %s in column %s, and treats that as unknown.%s",
                        listing(unseen, 3),
                        quote(column.name),
                        suggestion(unseen[0], seen.categories),
                    )

    def _predict_batch(self, source: Source, parser: RowParser, batch: RawBatch) -> Iterator[Row]:
        parsed = parser.parse(source, batch)
        rows: dict[int, Row] = {position: {} for position in batch.positions.tolist()}
        keys = parsed.rows[self._class_columns[0]] if self._class_columns else parsed.keys
        if keys is not None and self._key_column:
            rows = {position: {self._key_column: key} for position, key in zip(rows, keys.to_pylist(), strict=True)}
        known = self._signature.task.class_names
        for row, name in enumerate(parsed.rows[self._class_columns[0]].to_pylist() if self._class_columns else ()):
            if name not in known:
                problem = f"expected one of {listing(known)}, got {quote(name)}.{suggestion(name or '', known)}"
                parsed.problems.setdefault(row, f"{source.place(batch.positions[row])}: {problem}")
        self._warn_of_unseen(parsed.rows)
        usable = np.flatnonzero(parsed.usable)
        size = max(64, _CELLS_IN_BATCH // self._signature.cells_in_a_row)
        size = _IMAGES_IN_BATCH if self._signature.image_shape else size
        for first in range(0, len(usable), size):
            chosen = usable[first : first + size]
            sizes = original_sizes(parsed.extras, chosen)
            for name, values in self._answers(parsed.rows.take(chosen), self._done + chosen, sizes).items():
                for position, value in zip(batch.positions[chosen].tolist(), values, strict=True):
                    rows[position][name] = value
        for position, message in parsed.skips(source, batch):
            rows.setdefault(position, {})["error"] = message
        if self._id:
            for position, value in _ids(batch, self._id).items():
                rows[position][self._id] = value
        for name in self._locating_columns:
            for position, value in zip(batch.positions.tolist(), batch.column(name).to_pylist(), strict=True):
                rows[position][name] = value
        for position in sorted(rows):
            yield rows[position] | ({self._file_column: source.place(position)} if self._file_column else {})

    def _answers(self, rows: pa.RecordBatch, numbers: np.ndarray, sizes: Sequence[tuple[int, int]]) -> dict[str, list]:
        task, feed = self._signature.task, self._signature.feed(rows, numbers)
        outputs = self._run(feed)
        answers = task.prediction_columns(outputs, sizes) | probability_columns(task, outputs, self._every_class)
        return answers | (self._explainer.explain(rows, feed, outputs) if self._explainer else {})


def _ids(batch: RawBatch, column: str) -> dict[int, str | None]:
    """Return the id at each position as it is written, so that 007 and NA stay as they are."""
    ids = dict(zip(batch.positions.tolist(), as_text(batch.column(column)).to_pylist(), strict=True))
    for row in batch.unread:
        ids[row.position] = next((cell for name, cell in row.cells.items() if fold(name) == fold(column)), None)
    return ids


def _count_asked_for(signature: Signature, path: Path) -> int:
    """Return the number of images to generate if `path` is a number and the model takes noise, and otherwise 0."""
    if all(item.column for item in signature.inputs):
        return 0
    count = int(str(path)) if str(path).isdecimal() and not path.is_file() else 0
    if not (count or signature.columns):
        raise SpecError(
            f"The model takes only noise. Expected the number of images to generate, such as 20, got {path}."
        )
    return count
