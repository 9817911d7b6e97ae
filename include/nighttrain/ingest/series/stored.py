"""Reading a run's records as a panel."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from nighttrain.ingest.examples import ExamplesArtifact, rows_of
from nighttrain.ingest.series.panel import Panel
from nighttrain.ingest.splits import SPLITS

BEFORE_THE_TEST = ("train", "validation")

_newest: dict[tuple, Panel] = {}
"""The stages of a run ask for the same panel one after the other, and a large one takes seconds to make."""


def stored_rows(examples: ExamplesArtifact, splits: Sequence[str] = SPLITS) -> tuple[pa.Table, np.ndarray]:
    """Return the rows of these splits, and the number of each row's split."""
    columns = examples.summary.columns.columns
    table = pa.Table.from_batches(batch for split in splits for batch in rows_of(examples, split, columns))
    counts = [examples.summary.rows[split] for split in splits]
    return table, np.repeat(np.array([SPLITS.index(split) for split in splits], np.int8), counts)


def panel_of(examples: ExamplesArtifact, timezone: str, splits: Sequence[str] = SPLITS) -> Panel:
    key = examples.store.uri(examples.key), timezone, tuple(splits)
    if key not in _newest:
        schema = examples.summary.columns
        assert schema.timeline
        _newest.clear()
        _newest[key] = Panel.of(*stored_rows(examples, splits), schema.timeline, timezone, schema.label.name)
    return _newest[key]
