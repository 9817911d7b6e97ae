"""The ingest stage's artifact, which holds the run's records and all that later stages need to know about them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.features.registry import any_bulky
from nighttrain.features.schema import Column, Schema
from nighttrain.features.statistics import Statistics, merge
from nighttrain.ingest.readers.nesting import lists_behind
from nighttrain.ingest.records.decode import read_rows
from nighttrain.ingest.splits import IDENTITY
from nighttrain.store import Artifact, Document, Record

BULKY_ROWS_IN_BATCH = 128


class GroupedFile(Record):
    name: str
    digest: str
    last_day: date | None


class Origin(Record):
    """One source of the run."""

    name: str
    digest: str
    linked_digest: str | None = None
    """A digest of the image files that its rows name, if they name any."""
    first_day: date | None
    last_day: date | None
    rows: int
    skipped: int
    files: list[GroupedFile] | None = None
    """The single files, if this source is a group of small files that may leave the window on different days."""


def newest_row(origins: Iterable[Origin]) -> date | None:
    """Return the date of the newest row that was read from these sources, or None if they have no dates."""
    return max((origin.last_day for origin in origins if origin.last_day), default=None)


class Preparation(Record):
    function: str
    code: str
    """A digest of the function's code."""
    raw_columns: list[Column]
    derived: list[str]
    """The columns that the function made or changed."""


class ExamplesSummary(Document):
    columns: Schema
    rows: dict[str, int]
    """The number of rows in each split, and of skipped rows under "skipped"."""
    origins: list[Origin]
    split_key: str | None
    spellings: dict[str, str]
    """Each column's decimal mark or order of day and month. `predict` may get too few rows to infer them."""
    classes: dict[str, int]
    train: Statistics
    recent: dict[date, Statistics]
    """The statistics of each of the last days, without the rows of `test_source`."""
    older: Statistics
    """The statistics of all other rows, again without those of `test_source`."""
    undated: dict[str, Statistics]
    """The statistics of each source, by its digest. This is empty if the data has dates."""
    warnings: list[str]
    preparation: Preparation | None = None
    made_from: list[str] = []
    """The keys of the artifacts, several for each source, that the next night can reuse."""

    @property
    def lists_by_position(self) -> tuple[str, ...]:
        """The lists that must be read by position to give these columns."""
        if self.columns.by_position is not None:
            return self.columns.by_position
        columns = (*self.columns.columns, *(self.preparation.raw_columns if self.preparation else ()))
        return tuple(sorted(lists_behind(column.name for column in columns)))

    @cached_property
    def overall(self) -> Statistics:
        return merge([self.older, *self.recent.values()])


ExamplesArtifact = Artifact[ExamplesSummary]


def shard_names(examples: ExamplesArtifact, split: str, ending: str = ".tfrecord") -> list[str]:
    """Return the names of a split's files, such as train/00012-00000.tfrecord. The first number is the source's."""
    return [name for name in sorted(examples.files) if name.startswith(f"{split}/") and name.endswith(ending)]


def shards(examples: ExamplesArtifact, split: str, ending: str = ".tfrecord") -> list[Path]:
    """Return a split's files in order, verified. From a bucket, only these are downloaded."""
    return examples.paths(shard_names(examples, split, ending))


def rows_of(examples: ExamplesArtifact, split: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    stored = examples.summary.columns.columns
    return read_rows(shards(examples, split), stored, columns, rows_in_batch(stored))


def rows_in_batch(stored: Sequence[Column]) -> int:
    return BULKY_ROWS_IN_BATCH if any_bulky(stored) else max(64, 2_000_000 // len(stored))


def table_of(examples: ExamplesArtifact, split: str, columns: Sequence[Column]) -> pa.RecordBatch:
    return pa.concat_batches(list(rows_of(examples, split, columns)))


def sample_of(examples: ExamplesArtifact, split: str, columns: Sequence[Column], size: int) -> pa.RecordBatch:
    """Return about `size` rows, evenly spread through the split."""
    step = max(1, examples.summary.rows[split] // size)
    stored = examples.summary.columns.columns
    return pa.concat_batches(list(read_rows(shards(examples, split), stored, columns, size, step)))


def identities(examples: ExamplesArtifact, *splits: str) -> np.ndarray:
    """Return one value of the dtype IDENTITY for each row of these splits, in order."""
    parts = [np.load(path) for split in splits for path in shards(examples, split, ".ids.npy")]
    return np.concatenate([np.empty(0, IDENTITY), *parts])
