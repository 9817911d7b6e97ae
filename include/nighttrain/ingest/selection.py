"""Some of a run's rows, such as those of one split or of certain days, ready to be read from the records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from nighttrain.features.schema import Column
from nighttrain.ingest.examples import ExamplesArtifact, rows_in_batch, shards
from nighttrain.ingest.records.decode import read_rows
from nighttrain.ingest.splits import IDENTITY, SPLITS


@dataclass(frozen=True)
class Selection:
    examples: ExamplesArtifact
    shards: Sequence[Path]
    wanted: np.ndarray | None = None
    """This marks the selected rows among all the rows of the shards. None selects them all."""
    step: int = 1
    """Only every `step`th row of the shards is looked at."""

    @classmethod
    def of_split(cls, examples: ExamplesArtifact, split: str) -> Self:
        return cls(examples, shards(examples, split))

    @classmethod
    def of_days(cls, examples: ExamplesArtifact, first: date, last: date, most_rows: float = math.inf) -> Self:
        """Select the rows of these days from all splits, or an even sample of about `most_rows` of them."""
        paths, masks = [], []
        for shard in _shards_that_may_have(examples, first, last):
            days = _identities_in(shard)["day"]
            in_range = (days >= first.toordinal()) & (days <= last.toordinal())
            if in_range.any():
                paths.append(shard)
                masks.append(in_range)
        if not paths:
            return cls(examples, [])
        wanted = np.concatenate(masks)
        return cls(examples, paths, wanted, max(1, math.ceil(wanted.sum() / most_rows)))

    def __len__(self) -> int:
        return len(self.identities)

    @cached_property
    def identities(self) -> np.ndarray:
        """One value of the type IDENTITY for each selected row, in order."""
        return np.concatenate([np.empty(0, IDENTITY), *map(_identities_in, self.shards)])[self._positions]

    @property
    def days(self) -> list[date]:
        """The days of the selected rows, in order. All of these rows must have a date."""
        return [date.fromordinal(day) for day in np.unique(self.identities["day"]).tolist()]

    def batches(self, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        stored = self.examples.summary.columns.columns
        batches = read_rows(self.shards, stored, columns, rows_in_batch(stored), self.step)
        if self.wanted is None:
            yield from batches
            return
        wanted, first = self.wanted[:: self.step], 0
        for batch in batches:
            keep = wanted[first : first + len(batch)]
            first += len(batch)
            if keep.any():
                yield batch.filter(keep)

    def table(self, columns: Sequence[Column]) -> pa.RecordBatch:
        return pa.concat_batches(list(self.batches(columns)))

    def source_of(self, row: int) -> str:
        """Return the name of a selected row's source. A shard's name starts with the number of its source."""
        ends = np.cumsum([len(_identities_in(shard)) for shard in self.shards])
        position = np.arange(ends[-1])[self._positions][row]
        shard = self.shards[int(np.searchsorted(ends, position, side="right"))]
        return self.examples.summary.origins[int(shard.name.partition("-")[0])].name

    @property
    def _positions(self) -> np.ndarray | slice:
        return slice(None) if self.wanted is None else np.flatnonzero(self.wanted[:: self.step]) * self.step


def _identities_in(shard: Path) -> np.ndarray:
    return np.load(shard.with_suffix(".ids.npy"))


def _shards_that_may_have(examples: ExamplesArtifact, first: date, last: date) -> list[Path]:
    """Fetch the shards of the sources whose days overlap these."""
    numbers = [
        number
        for number, origin in enumerate(examples.summary.origins)
        if origin.first_day and origin.last_day and origin.first_day <= last and origin.last_day >= first
    ]
    prefixes = tuple(f"{split}/{number:05d}-" for split in SPLITS for number in numbers)
    names = [name for name in sorted(examples.files) if name.startswith(prefixes)]
    if not names:
        return []
    folder = examples.verify(only=set(names))
    return [folder / name for name in names if name.endswith(".tfrecord")]
