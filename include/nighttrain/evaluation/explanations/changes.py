"""Running a model on many changed copies of the same rows."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from nighttrain.evaluation.test_set import Runner
from nighttrain.features.base import Feed
from nighttrain.tasks.base.outputs import Outputs, concatenate, take

_CELLS_IN_CALL = 200_000
_FEWEST_ROWS_IN_CALL = 64


def outputs_after(changes: Iterable[Feed], feed: Feed, run: Runner) -> Iterator[Outputs]:
    """Yield the outputs for each change, which replaces some inputs of the feed. Small feeds share a call."""
    rows, remaining = len(next(iter(feed.values()))), iter(changes)
    size = max(_FEWEST_ROWS_IN_CALL, _CELLS_IN_CALL // sum(values[:1].size for values in feed.values()))
    while together := list(islice(remaining, max(1, size // rows))):
        copies = {name: np.concatenate([change.get(name, feed[name]) for change in together]) for name in feed}
        total = rows * len(together)
        calls = [dict(take(copies, slice(first, first + size))) for first in range(0, total, size)]
        outputs = concatenate([run(call) for call in calls])
        yield from (take(outputs, slice(first, first + rows)) for first in range(0, total, rows))
