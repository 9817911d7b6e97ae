"""What the rest of Nighttrain asks of a task."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from PIL.Image import Image

from nighttrain.features.category.class_names import in_natural_order, is_among
from nighttrain.features.inputs import Feed, Input, inputs_for
from nighttrain.features.schema import ColumnType, Schema
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.models.recipe import Recipe, check_keys, choose_recipe
from nighttrain.spec import Spec
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.store import Record
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.metric import Metric, Outputs

if TYPE_CHECKING:
    from nighttrain.tasks.base.head import Head


@dataclass(frozen=True)
class OutputInfo:
    """One of a model's outputs, as the model card and the TFLite metadata describe it."""

    dtype: str
    shape: tuple[int, ...]
    """Of one row."""
    meaning: str
    holds: Literal["values", "class scores", "class indices", "boxes", "pixels"] = "values"

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(['rows', *map(str, self.shape)])}], {self.meaning}"


class Task(Record):
    """A task as one model has it: its classes, or the scale of its label. Stored with that model."""

    adoptable: ClassVar[bool] = False
    """Whether `interpret` can make sense of a model made elsewhere."""
    curves: ClassVar[dict[str, dict[str, str]]] = {"Loss in training": {"training": "loss", "validation": "val_loss"}}
    """The report's charts of a training: for each line, its key in the history."""

    kind: str

    @classmethod
    def check(cls, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        """Refuse what training would, as far as a first look at the data tells."""
        check_keys(spec, schema.has_images)

    @classmethod
    def recipe(cls, spec: Spec, examples: ExamplesSummary, shape_before: tuple[int, ...]) -> Recipe:
        """`shape_before` is that of the baseline's images. An app relies on it staying what it was."""
        return choose_recipe(spec, examples, shape_before)

    @classmethod
    @abstractmethod
    def fit(cls, spec: Spec, examples: ExamplesArtifact, previous: "Task | None", image_shape: tuple[int, ...]) -> Self:
        """The task of a new model. `previous` is the baseline's."""

    @staticmethod
    def labels(column: Callable[[str], pa.Array], label: str) -> pa.Array:
        """What the answers for some rows are judged against, given the rows' columns and the label's name."""
        return column(label)

    def inputs(self, schema: Schema, image_shape: tuple[int, ...]) -> tuple[Input, ...]:
        return inputs_for(schema.features, image_shape)

    def purpose(self, label: str) -> str:
        """What the model does, as a sentence without its subject and its full stop."""
        return f"Predicts {label}"

    @property
    def label_type(self) -> ColumnType:
        return TASK_KEYS[self.kind].label_type

    @property
    def picture_shape(self) -> tuple[int, ...]:
        """Of the images that the model makes, if it makes any."""
        return ()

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
        """The TensorFlow side: the network, the loss, and the outputs."""

    @abstractmethod
    def truth(self, labels: pa.Array) -> np.ndarray:
        """Labels as the metrics take them."""

    @abstractmethod
    def trivial(self, rows: int) -> Outputs:
        """The outputs of a model that ignores its inputs."""

    @abstractmethod
    def describe(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        """The columns that `predict` writes, "prediction" first, in the label's own terms. Bytes stand for a PNG file.

        Where the rows are images, each one's own width and height are given.
        """

    @abstractmethod
    def describe_outputs(self) -> dict[str, OutputInfo]: ...

    @abstractmethod
    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        """For each row, the share of its answers that a copy of the model with weights of so many bits repeats."""

    @abstractmethod
    def details(self, truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Detail]:
        """What the report shows of some named models. The first is the candidate."""

    def badness(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """How wrong each row's answer is; 0 for a right one, and where no single answer can be called wrong."""
        return np.zeros(len(truth))

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        """For each row, what is wrong with its answer."""
        actual = [self.class_names[value] if self.class_names else f"{value:g}" for value in truth]
        said = [f"{value:g}" if isinstance(value, float) else value for value in self.describe(outputs)["prediction"]]
        return [f"{right}, taken for {wrong}" for right, wrong in zip(actual, said, strict=True)]

    def illustrated(self, images: Sequence[Image], truth: np.ndarray, outputs: Outputs | None) -> Sequence[Image]:
        """The rows' images, with whatever can be drawn of their labels and of a model's answers."""
        return images

    def showcase(self, run: Callable[[Feed], Outputs]) -> Image | None:
        """A picture of what a model makes of inputs that are the same in every epoch and on every night."""
        return None

    def interpret(self, raw: np.ndarray, logits: bool) -> Outputs:
        """The one output, of the shape (rows, units), of a model made elsewhere."""
        raise NotImplementedError

    def for_foreign_model(self, class_names: Sequence[str]) -> Self:
        """The task as such a model has it, given its classes in its own order if they are known."""
        return self

    def tuned(self, truth: np.ndarray, outputs: Outputs) -> Self:
        """The task with whatever it fits on the validation split after training."""
        return self

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        """Why these outputs are of no use, whatever they score, and what to do."""
        return []

    def shared_with(self, other: Self) -> Self:
        """The part of the task on which two models can be compared."""
        return self

    def knows(self, truth: np.ndarray) -> np.ndarray:
        """The rows whose label this task has a place for."""
        return np.ones(len(truth), bool)

    def can_compare(self, truth: np.ndarray) -> bool:
        """Whether rows with these labels can tell a good model from a bad one."""
        return bool(self.knows(truth).any())

    def extreme_labels(self, truth: np.ndarray) -> np.ndarray:
        """Marks the few rows whose label is so extreme that they would decide a metric alone."""
        return np.zeros(len(truth), bool)

    def extreme_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """Marks the few rows whose answer is so wrong that they would decide a metric alone."""
        return np.zeros(len(truth), bool)

    def exchanged_classes(self, truth: np.ndarray, outputs: Outputs) -> dict[str, str]:
        """For each label that seems to stand for another class, the name that the model has for that class."""
        return {}

    def narrowed(self, outputs: Outputs, of: Self) -> Outputs:
        """The outputs of a model of the task `of`, in the terms of this one, which is a part of it."""
        return outputs


def grown_classes(spec: Spec, previous: Task | None, present: Collection[str]) -> tuple[str, ...]:
    """The baseline's classes keep their order, unless they are retired or the data has none of them."""
    known = previous.class_names if previous and previous.kind == spec.task else ()
    known = [name for name in known if not is_among(name, spec.data.retired_classes)]
    if set(known).isdisjoint(present):
        known = ()
    return (*known, *in_natural_order(set(present) - set(known)))


def take(outputs: Outputs, rows: np.ndarray | slice) -> Outputs:
    return {name: values[rows] for name, values in outputs.items()}


def concatenate(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def finite(outputs: Outputs) -> bool:
    return all(np.isfinite(values).all() for values in outputs.values())


def measure(task: Task, truth: np.ndarray, outputs: Outputs) -> dict[str, float | None]:
    """Every metric of the task; None where it cannot be computed."""
    usable = len(truth) > 0 and finite(outputs)
    values = {name: metric.value(truth, outputs) if usable else np.nan for name, metric in task.metrics().items()}
    return {name: float(value) if np.isfinite(value) else None for name, value in values.items()}


def worst_rows(task: Task, truth: np.ndarray, outputs: Outputs, most: int) -> np.ndarray:
    """The indices of the rows that are answered worst, and of none that is answered right."""
    badness = np.nan_to_num(task.badness(truth, outputs))
    return np.argsort(-badness, kind="stable")[: min(most, np.count_nonzero(badness))]
