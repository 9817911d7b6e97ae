"""How a task's answers are judged."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import pyarrow as pa

from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.reference import ReferenceModel
from nighttrain.tasks.base.metric import Metric
from nighttrain.tasks.base.outputs import Outputs, finite
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class PredictionInterval:
    metric: str
    """The metric that gives the share of the values that lie within their interval."""
    promised: float
    is_discrete: bool
    """An interval of whole numbers includes its ends, and so rightly covers more than it promises."""


@dataclass(frozen=True)
class Scoring(ABC, Generic[T]):
    task: T
    detects_exchanged_classes: ClassVar[bool] = False
    """Whether the task implements `exchanged_classes`."""
    trivial_rule: ClassVar[str] = "ignores its inputs"
    """It completes "the trivial model, which ..."."""
    trivial_is_useful: ClassVar[bool] = False
    """If so, a model that is only as good does no harm, and any gain over it is enough."""
    daily_variation: ClassVar[float] = 0
    """The share of its value by which one day's score varies by chance, however many rows the day has."""

    @staticmethod
    def labels(column: Callable[[str], pa.Array], label: str) -> pa.Array:
        """Pick what the answers are judged against, given a way to get the rows' columns and the label's name."""
        return column(label)

    @abstractmethod
    def truth(self, labels: pa.Array) -> np.ndarray:
        """Convert labels to the form that the metrics take."""

    @property
    @abstractmethod
    def default_metric(self) -> str: ...

    @abstractmethod
    def metrics(self) -> dict[str, Metric]: ...

    def measure(
        self, truth: np.ndarray, outputs: Outputs, weights: np.ndarray | None = None
    ) -> dict[str, float | None]:
        """Compute every metric of the task. One that cannot be computed is None."""
        usable = len(truth) > 0 and finite(outputs)
        values = {
            name: metric.value(truth, outputs, weights) if usable else np.nan for name, metric in self.metrics().items()
        }
        return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}

    @abstractmethod
    def trivial(self, rows: int) -> Outputs:
        """Return the outputs of a model that ignores its inputs."""

    def trivial_for(self, labels: pa.Array) -> Outputs:
        """Return the trivial model's outputs for the rows with these labels."""
        return self.trivial(len(labels))

    @property
    def interval(self) -> PredictionInterval | None:
        """What the model's intervals promise, if it gives any."""
        return None

    @abstractmethod
    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        """Return each row's share of answers on which a model agrees with its copy that has `bits`-bit weights."""

    def reference_outputs(self, model: ReferenceModel, training_truth: np.ndarray) -> Outputs | None:
        """Fit the reference model, and return its answers for its test rows. None says that the task has none."""
        return None

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        """Say why these outputs are of no use whatever they score, and what to do about it."""
        return []

    def extreme_labels(self, truth: np.ndarray) -> np.ndarray:
        """Mark the few rows whose label is so extreme that they would decide a metric alone."""
        return np.zeros(len(truth), bool)

    def extreme_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """Mark the few rows whose answer is so wrong that they would decide a metric alone."""
        return np.zeros(len(truth), bool)

    # The remaining methods compare two models that may have different classes.

    def shared_with(self, other: T) -> Self:
        """Return the scoring for the part of the task that both models have."""
        return self

    def narrowed(self, outputs: Outputs, of: T) -> Outputs:
        """Express the outputs of a model of the task `of` in the terms of this task, which is a part of that one."""
        return outputs

    def knows(self, truth: np.ndarray) -> np.ndarray:
        """Mark the rows whose label this task has a class for."""
        return np.ones(len(truth), bool)

    def can_compare(self, truth: np.ndarray) -> bool:
        """Return whether rows with these labels can tell a good model from a bad one."""
        return bool(self.knows(truth).any())

    def exchanged_classes(self, truth: np.ndarray, outputs: Outputs) -> dict[str, str]:
        """Map each label that seems to stand for another class to the model's name for that class."""
        return {}
