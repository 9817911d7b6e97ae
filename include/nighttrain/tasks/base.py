"""What the rest of Nighttrain asks of a task."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa

from nighttrain.data.examples import ExamplesSummary
from nighttrain.data.schema import ColumnType
from nighttrain.spec import Spec
from nighttrain.store import Record

if TYPE_CHECKING:
    from nighttrain.tasks.models.heads import Head

Outputs = Mapping[str, np.ndarray]
"""A model's named outputs, each with one entry for each row."""


@dataclass(frozen=True)
class Metric:
    value: Callable[[np.ndarray, Outputs], float]
    """From the truth and the outputs. NaN where it cannot be computed."""
    influence: Callable[[np.ndarray, Outputs], np.ndarray]
    """Each row's part in the value's sampling error, which is their mean. Standard errors come from these."""
    higher_is_better: bool = True
    one_sided: bool = False
    """A model that always gives one answer can score perfectly, so it cannot tell whether a model has learnt."""


class Chart(Record):
    title: str
    kind: Literal["lines", "points", "grid"]
    x_label: str
    y_label: str
    series: dict[str, tuple[list[float], list[float]]] = {}
    diagonal: bool = False
    names: list[str] = []
    counts: list[list[int]] = []


class Table(Record):
    title: str
    header: list[str]
    rows: list[list[str | int | float | None]]


class Task(Record):
    """A task as one model has it: its classes, or the scale of its label. Stored with that model."""

    label_type: ClassVar[ColumnType]

    @classmethod
    @abstractmethod
    def fit(cls, spec: Spec, examples: ExamplesSummary, previous: "Task | None") -> Self:
        """The task of a new model. `previous` is the baseline's."""

    @property
    def class_names(self) -> Sequence[str]:
        return ()

    @property
    def labels_text(self) -> str:
        """The content of labels.txt."""
        return "".join(f"{' '.join(name.splitlines())}\n" for name in self.class_names)

    @property
    @abstractmethod
    def default_metric(self) -> str: ...

    @abstractmethod
    def metrics(self) -> dict[str, Metric]: ...

    @abstractmethod
    def head(self) -> "Head":
        """The TensorFlow side: the last layer, the loss, and the outputs."""

    @abstractmethod
    def truth(self, labels: pa.Array) -> np.ndarray:
        """Labels as the metrics take them."""

    @abstractmethod
    def trivial(self, rows: int) -> Outputs:
        """The outputs of a model that ignores its inputs."""

    @abstractmethod
    def describe(self, outputs: Outputs) -> dict[str, list]:
        """The columns that `predict` writes, in the label's own terms."""

    @abstractmethod
    def describe_outputs(self) -> dict[str, str]:
        """What each output is, for the model card."""

    @abstractmethod
    def badness(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """How wrong each row's answer is; 0 for a right one."""

    @abstractmethod
    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        """The rows on which a copy of the model with weights of so many bits answers as the model does."""

    @abstractmethod
    def details(self, truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Chart | Table]:
        """What the report shows of some named models. The first is the candidate."""

    @abstractmethod
    def interpret(self, raw: np.ndarray, logits: bool) -> Outputs:
        """The one output, of the shape (rows, units), of a model made elsewhere."""

    def for_foreign_model(self, class_names: Sequence[str]) -> Self:
        """The task as such a model has it, given its classes in its own order if they are known."""
        return self

    def tuned(self, truth: np.ndarray, outputs: Outputs) -> Self:
        """The task with whatever it fits on the validation split after training."""
        return self

    def objections(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        """Why these outputs are of no use, whatever they score."""
        return []

    def shared_with(self, other: Self) -> Self:
        """The part of the task on which two models can be compared."""
        return self

    def knows(self, truth: np.ndarray) -> np.ndarray:
        """The rows whose label this task has a place for."""
        return np.ones(len(truth), bool)

    def narrowed(self, outputs: Outputs, of: Self) -> Outputs:
        """The outputs of a model of the task `of`, in the terms of this one, which is a part of it."""
        return outputs


def take(outputs: Outputs, rows: np.ndarray | slice) -> Outputs:
    return {name: values[rows] for name, values in outputs.items()}


def concatenate(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def measure(task: Task, truth: np.ndarray, outputs: Outputs) -> dict[str, float | None]:
    """Every metric of the task; None where it cannot be computed."""
    usable = len(truth) > 0 and all(np.isfinite(values).all() for values in outputs.values())
    values = {name: metric.value(truth, outputs) if usable else np.nan for name, metric in task.metrics().items()}
    return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}
