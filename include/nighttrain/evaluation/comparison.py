"""Comparing two models on the same rows: the difference in a metric, and its standard error."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from nighttrain.evaluation.standard_errors import FEW_GROUPS, standard_error
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.store import Record
from nighttrain.tasks.base.outputs import Outputs, finite, take
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.base.task import Task

Metrics = dict[str, float | None]

TRIVIAL_MODEL = "the trivial model"

# A true loss must lie this many standard errors past the limit to be detected with 80% power.
_Z_FOR_POWER = 0.84


def _describe_by_number(row: int) -> str:
    return f"test row {row + 1}"


@dataclass(frozen=True)
class LabelledRows:
    labels: pa.Array
    groups: np.ndarray
    """Each row's group, such as its split key, in one or several groupings. See `standard_errors`."""
    slices: Mapping[str, np.ndarray] = field(default_factory=dict)
    examples: ExamplesArtifact | None = None
    """These rows are the test split of this artifact."""
    describe: Callable[[int], str] = _describe_by_number
    """This describes a row well enough for a person to find it."""
    weights: np.ndarray | None = None
    """The values of `data.weight`, or None if all rows count the same."""
    usual_groups: int = FEW_GROUPS // 3
    """A verdict remarks on a grouping with fewer groups than this."""

    def weights_of(self, chosen: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[chosen]

    def truth(self, scoring: Scoring) -> np.ndarray:
        """Return the labels in the task's encoding. They are cached, because encoding can mean decoding every image."""
        key = scoring.task.model_dump_json()
        if key not in self._truths:
            self._truths[key] = scoring.truth(self.labels)
        return self._truths[key]

    @cached_property
    def _truths(self) -> dict[str, np.ndarray]:
        return {}


@dataclass(frozen=True)
class Predictions:
    name: str
    scoring: Scoring
    outputs: Outputs
    seen: np.ndarray | None
    """This marks the rows that the model trained on. It is None if they are unknown."""
    recorded_metrics: Metrics = field(default_factory=dict)
    recorded_rows: int = 0
    """For a release, these two fields are its scores when it was made and the number of test rows behind them."""

    @property
    def task(self) -> Task:
        return self.scoring.task

    @property
    def unseen(self) -> np.ndarray:
        rows = len(next(iter(self.outputs.values())))
        return np.ones(rows, bool) if self.seen is None else ~self.seen


class Comparison(Record):
    metric: str
    against: str
    slice: str | None = None
    rows: int
    ours: float | None = None
    theirs: float | None = None
    gain: float | None = None
    """The gain is positive if ours is better, whichever way the metric runs, and None if it cannot be computed."""
    standard_error: float = 0
    row_effect: float = 0
    """This is roughly how far one more wrong row would move the metric."""

    @property
    def margin(self) -> float:
        """Return half the width of the 95% interval. If the models agree on every row, the rule of three applies."""
        return math.hypot(1.96 * self.standard_error, 3 * self.row_effect)

    def detectable_loss(self, errors: float, tolerance: float) -> float:
        """Return the smallest true loss that a limit of `errors` standard errors would detect with 80% power.

        The observed standard error alone would promise too much, because it is near zero whenever the two models happen
        to agree. A model that is really worse differs on more rows, and each of those adds to the variance.
        """
        loss = max(tolerance, errors * self.standard_error, self.row_effect)
        for _ in range(20):
            standard_error = math.sqrt(max(self.standard_error**2, loss * self.row_effect))
            loss = max(errors * standard_error, tolerance) + _Z_FOR_POWER * standard_error
        return loss


class Pairing:
    """The rows on which two models can be compared fairly.

    A row is fair if neither model trained on it, both know its class, and its label is not an extreme outlier.
    """

    def __init__(self, rows: LabelledRows, ours: Predictions, theirs: Predictions) -> None:
        self.rows, self.against = rows, theirs.name
        self.scoring = ours.scoring.shared_with(theirs.task)
        self.truth = rows.truth(self.scoring)
        self.outputs = [self.scoring.narrowed(model.outputs, model.task) for model in (ours, theirs)]
        usable = self.scoring.knows(self.truth) & ours.unseen & ~self.scoring.extreme_labels(self.truth)
        self.fair = usable & theirs.unseen
        self.seen_by_theirs = int(usable.sum() - self.fair.sum())

    def compare(self, metric_name: str, slice_name: str | None = None, among: np.ndarray | None = None) -> Comparison:
        """Compare on all fair rows, or only on those of a slice or of a mask."""
        among = self.rows.slices[slice_name] if slice_name else among
        chosen = np.flatnonzero(self.fair if among is None else self.fair & among)
        comparison = Comparison(metric=metric_name, against=self.against, slice=slice_name, rows=len(chosen))
        metric, truth = self.scoring.metrics()[metric_name], self.truth[chosen]
        both = [take(outputs, chosen) for outputs in self.outputs]
        weights = self.rows.weights_of(chosen)
        values = [metric.value(truth, outputs, weights) if finite(outputs) else math.nan for outputs in both]
        ours, theirs = (float(value) if math.isfinite(value) else None for value in values)
        if ours is None or theirs is None:
            return comparison.model_copy(update={"ours": ours, "theirs": theirs})
        difference = metric.influence(truth, both[0], weights) - metric.influence(truth, both[1], weights)
        return comparison.model_copy(
            update={
                "ours": ours,
                "theirs": theirs,
                "gain": metric.gain(ours, over=theirs),
                "standard_error": standard_error(difference, self.rows.groups[chosen]),
                "row_effect": metric.row_effect(theirs, truth, weights),
            }
        )

    def their_metrics(self) -> Metrics:
        chosen = np.flatnonzero(self.fair)
        return self.scoring.measure(self.truth[chosen], take(self.outputs[1], chosen), self.rows.weights_of(chosen))

    def extreme_errors(self) -> np.ndarray:
        """Mark the few fair rows on which either model's error is large enough to swamp the standard error."""
        extreme, chosen = np.zeros(len(self.truth), bool), np.flatnonzero(self.fair)
        for outputs in self.outputs:
            extreme[chosen] |= self.scoring.extreme_errors(self.truth[chosen], take(outputs, chosen))
        return extreme


def trivial_predictions(scoring: Scoring, rows: LabelledRows) -> Predictions:
    return Predictions(TRIVIAL_MODEL, scoring, scoring.trivial_for(rows.labels), None)
