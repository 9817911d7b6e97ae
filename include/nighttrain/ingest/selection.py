"""Some of a run's rows, such as those of one split or of certain days, ready to be read from the records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from nighttrain.features.schema import Column
from nighttrain.ingest.examples import ExamplesArtifact, rows_in_batch, shard_names
from nighttrain.ingest.records.decode import read_rows
from nighttrain.ingest.splits import IDENTITY, SPLITS


@dataclass(frozen=True)
class Selection:
    examples: ExamplesArtifact
    shards: Sequence[str]
    """The names of the TFRecord files among the files of `examples`."""
    wanted: np.ndarray | None = None
    """This marks the selected rows among all the rows of the shards. None selects them all."""
    step: int = 1
    """Only every `step`th row of the shards is looked at."""

    @classmethod
    def of_split(cls, examples: ExamplesArtifact, split: str) -> Self:
        return cls(examples, shard_names(examples, split))

    @classmethod
    def of_days(cls, examples: ExamplesArtifact, first: date, last: date, most_rows: float = math.inf) -> Self:
        """Select the rows of these days from all splits, or an even sample of about `most_rows` of them."""
        candidates = _shards_that_may_have(examples, first, last)
        names, masks = [], []
        for shard, identities in zip(candidates, _identities_in(examples, candidates), strict=True):
            in_range = (identities["day"] >= first.toordinal()) & (identities["day"] <= last.toordinal())
            if in_range.any():
                names.append(shard)
                masks.append(in_range)
        if not names:
            return cls(examples, [])
        wanted = np.concatenate(masks)
        return cls(examples, names, wanted, max(1, math.ceil(wanted.sum() / most_rows)))

    def __len__(self) -> int:
        return len(self.identities)

    @cached_property
    def identities(self) -> np.ndarray:
        """One value of the type IDENTITY for each selected row, in order."""
        return np.concatenate([np.empty(0, IDENTITY), *_identities_in(self.examples, self.shards)])[self._positions]

    @property
    def days(self) -> list[date]:
        """The days of the selected rows, in order. All of these rows must have a date."""
        return [date.fromordinal(day) for day in np.unique(self.identities["day"]).tolist()]

    def batches(self, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        stored = self.examples.summary.columns.columns
        batches = read_rows(self.examples.paths(self.shards), stored, columns, rows_in_batch(stored), self.step)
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
        """Return the name of a selected row's source."""
        ends = np.cumsum([len(identities) for identities in _identities_in(self.examples, self.shards)])
        position = np.arange(ends[-1])[self._positions][row]
        shard = self.shards[int(np.searchsorted(ends, position, side="right"))]
        return self.examples.summary.origins[_source_number(shard)].name

    @property
    def _positions(self) -> np.ndarray | slice:
        return slice(None) if self.wanted is None else np.flatnonzero(self.wanted[:: self.step]) * self.step


def _source_number(shard: str) -> int:
    return int(shard.partition("/")[2].partition("-")[0])


def _identities_in(examples: ExamplesArtifact, shards: Sequence[str]) -> Iterator[np.ndarray]:
    return map(np.load, examples.paths(shard.removesuffix(".tfrecord") + ".ids.npy" for shard in shards))


def _shards_that_may_have(examples: ExamplesArtifact, first: date, last: date) -> list[str]:
    """Return the shards of the sources whose days overlap these."""
    numbers = {
        number
        for number, origin in enumerate(examples.summary.origins)
        if origin.first_day and origin.last_day and origin.first_day <= last and origin.last_day >= first
    }
    names = sorted(name for split in SPLITS for name in shard_names(examples, split))
    return [name for name in names if _source_number(name) in numbers]
