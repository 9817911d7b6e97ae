"""A sample of the rows that are newer than all of the baseline's data.

The baseline has trained on none of these rows, so it can be scored on them whichever split they are in tonight.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.evaluation.comparison import LabelledRows, Pairing, Predictions, trivial_predictions
from nighttrain.evaluation.test_set import Runner
from nighttrain.ingest.examples import BULKY_ROWS_IN_BATCH, ExamplesArtifact
from nighttrain.ingest.records.decode import read_rows
from nighttrain.ingest.splits import SPLITS
from nighttrain.tasks.base.outputs import concatenate
from nighttrain.tasks.signature import Signature

SAMPLE_ROWS = 500


@dataclass(frozen=True)
class NewDays:
    examples: ExamplesArtifact
    after: date | None
    """The date of the baseline's newest row. Data without dates has no new days."""
    signature: Signature
    run: Runner
    """The baseline's signature and model."""

    def score_sample(self, baseline: Predictions) -> Pairing | None:
        """Score the baseline and the trivial model on about SAMPLE_ROWS rows. Return None if there are no new rows."""
        batches = [batch for batch in self._sample() if len(batch)]
        if not batches:
            return None
        table = pa.concat_batches(batches)
        labels = baseline.scoring.labels(table.column, self.examples.summary.columns.label.name)
        rows = LabelledRows(labels, groups=np.arange(len(table)))
        outputs = concatenate([self.run(self.signature.feed(batch)) for batch in batches])
        answers = Predictions(baseline.name, baseline.scoring, outputs, seen=None)
        return Pairing(rows, answers, trivial_predictions(baseline.scoring, rows))

    def _sample(self) -> Iterator[pa.RecordBatch]:
        """Yield rows that are evenly spread over the new days, in batches that may be empty."""
        if self.after is None:
            return
        shards, is_new = [], []
        for shard in self._shards_of_sources_after(self.after):
            new_in_shard = np.load(shard.with_suffix(".ids.npy"))["day"] > self.after.toordinal()
            if new_in_shard.any():
                shards.append(shard)
                is_new.append(new_in_shard)
        if not shards:
            return
        is_new_row = np.concatenate(is_new)
        step = math.ceil(is_new_row.sum() / SAMPLE_ROWS)
        wanted, first = is_new_row[::step], 0
        columns = self.examples.summary.columns.columns
        for batch in read_rows(shards, columns, columns, BULKY_ROWS_IN_BATCH, step):
            yield batch.filter(wanted[first : first + len(batch)])
            first += len(batch)

    def _shards_of_sources_after(self, day: date) -> list[Path]:
        """Fetch the shards of the sources that have a later day. A shard's name starts with its source's number."""
        origins = self.examples.summary.origins
        numbers = [number for number, origin in enumerate(origins) if origin.last_day and origin.last_day > day]
        prefixes = tuple(f"{split}/{number:05d}-" for split in SPLITS for number in numbers)
        names = [name for name in sorted(self.examples.files) if name.startswith(prefixes)]
        if not names:
            return []
        folder = self.examples.verify(only=set(names))
        return [folder / name for name in names if name.endswith(".tfrecord")]
