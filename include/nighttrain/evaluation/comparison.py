"""Two models on the same rows: the difference in a metric, and its standard error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from nighttrain.data.examples import Examples
from nighttrain.store import Record
from nighttrain.tasks.base import Outputs, Task, finite, take


@dataclass(frozen=True)
class Rows:
    labels: pa.Array
    groups: np.ndarray
    """Rows of one split key are not independent, and count as one in a standard error."""
    slices: Mapping[str, np.ndarray] = field(default_factory=dict)
    examples: Examples | None = None
    """Those whose test split they are."""

    def truth(self, task: Task) -> np.ndarray:
        """Kept, since it can mean decoding every image."""
        key = task.model_dump_json()
        if key not in self._truths:
            self._truths[key] = task.truth(self.labels)
        return self._truths[key]

    @cached_property
    def _truths(self) -> dict[str, np.ndarray]:
        return {}


@dataclass(frozen=True)
class Answers:
    name: str
    task: Task
    outputs: Outputs
    seen: np.ndarray | None
    """The rows that the model trained on, if that is known."""


class Comparison(Record):
    metric: str
    against: str
    slice: str | None = None
    rows: int
    ours: float | None = None
    theirs: float | None = None
    gain: float | None = None
    """Above 0 where ours is better, whichever way the metric runs. None if it cannot be computed."""
    standard_error: float = 0


class Pairing:
    """The rows on which two models can fairly be compared: neither trained on them, and both know their label."""

    def __init__(self, rows: Rows, ours: Answers, theirs: Answers) -> None:
        self._rows, self._against = rows, theirs.name
        self.task = ours.task.shared_with(theirs.task)
        self.truth = rows.truth(self.task)
        self.outputs = [self.task.narrowed(answers.outputs, answers.task) for answers in (ours, theirs)]
        known = self.task.knows(self.truth) & ~_or_none(ours.seen, len(self.truth))
        self.fair = known & ~_or_none(theirs.seen, len(self.truth))
        self.seen_by_theirs = int(known.sum() - self.fair.sum())

    def compare(self, metric_name: str, slice_name: str | None = None) -> Comparison:
        chosen = np.flatnonzero(self.fair & self._rows.slices[slice_name] if slice_name else self.fair)
        comparison = Comparison(metric=metric_name, against=self._against, slice=slice_name, rows=len(chosen))
        metric, truth = self.task.metrics()[metric_name], self.truth[chosen]
        both = [take(outputs, chosen) for outputs in self.outputs]
        values = [metric.value(truth, o) if len(chosen) and finite(o) else math.nan for o in both]
        ours, theirs = (float(value) if math.isfinite(value) else None for value in values)
        if ours is None or theirs is None:
            return comparison.model_copy(update={"ours": ours, "theirs": theirs})
        difference = metric.influence(truth, both[0]) - metric.influence(truth, both[1])
        return comparison.model_copy(
            update={
                "ours": ours,
                "theirs": theirs,
                "gain": ours - theirs if metric.higher_is_better else theirs - ours,
                "standard_error": _standard_error(difference, self._rows.groups[chosen]),
            }
        )


def _standard_error(influence: np.ndarray, groups: np.ndarray) -> float:
    """By group, but never less than by row: with few groups, the estimate by group can come out near zero."""

    def of_sums(sums: np.ndarray) -> float:
        return math.sqrt(np.square(sums).sum() * len(sums) / max(len(sums) - 1, 1)) / len(influence)

    return max(of_sums(influence), of_sums(np.bincount(np.unique(groups, return_inverse=True)[1], influence)))


def _or_none(seen: np.ndarray | None, rows: int) -> np.ndarray:
    return np.zeros(rows, bool) if seen is None else seen
