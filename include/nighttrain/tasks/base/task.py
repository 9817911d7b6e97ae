"""The part of a task that is stored with each model."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from nighttrain.features.inputs import Shapes, inputs_for
from nighttrain.features.schema import Input, PixelRange, Schema
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.store import Record
from nighttrain.tasks.base.outputs import OutputInfo, Outputs


class Task(Record):
    """A task as one model has it, such as with its classes. It says what the model takes and what its outputs mean."""

    kind: str

    @property
    def name_in_spec(self) -> str:
        """The value of the spec's `task` that leads to this kind."""
        return self.kind

    @property
    def label_type(self) -> str:
        return TASK_KEYS[self.kind].label_type

    @property
    def class_names(self) -> Sequence[str]:
        return ()

    @property
    def answers_with_one_class(self) -> bool:
        return bool(self.class_names)

    @property
    def labels_text(self) -> str:
        """Return the content of labels.txt."""
        return "".join(f"{' '.join(name.splitlines())}\n" for name in self.class_names)

    @property
    def picture_shape(self) -> tuple[int, ...]:
        """Return the shape of the images that the model generates, or an empty tuple if it generates none."""
        return ()

    @property
    def picture_range(self) -> PixelRange | None:
        """Return the values for which a generated 0 and 255 stand, if the real images have more than 8 bits."""
        return None

    @property
    def days_ahead(self) -> int:
        """Return the number of days that one answer reaches into the future, or 0 if it is about its own row."""
        return 0

    @property
    def output_scale(self) -> float:
        """Return the size of a large difference in a float output."""
        return 1.0

    @property
    def display_threshold(self) -> float:
        """Return the score from which something that the model has found is worth showing."""
        return 0.0

    @property
    def warnings(self) -> Sequence[str]:
        """What the user should know about a new model of this task."""
        return ()

    @property
    def fitted_settings(self) -> dict[str, str]:
        """What was fitted after training, for the report to list among the training's settings."""
        return {}

    def inputs(self, schema: Schema, shapes: Shapes) -> tuple[Input, ...]:
        return inputs_for(schema.features, shapes)

    def mismatches(self, schema: Schema) -> list[str]:
        """List the task's own reasons why its model cannot be scored on rows of this schema."""
        return []

    def purpose(self, label: str) -> str:
        """Say what the model does, as a sentence without its subject and its full stop."""
        return f"Predicts {label}"

    @abstractmethod
    def describe_outputs(self) -> dict[str, OutputInfo]: ...

    @abstractmethod
    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        """Make the columns that `predict` writes, in the label's own terms. The first is "prediction".

        Bytes stand for a PNG file. Where the rows have images, `image_sizes` has each one's own width and height.
        """

    def class_probabilities(self, outputs: Outputs) -> np.ndarray | None:
        """Return each row's probability of each of `class_names`, or None if the task has no such thing."""
        return None

    def explained_values(self, outputs: Outputs, original: Outputs) -> np.ndarray | None:
        """Return the number for each row that an explanation accounts for, or None if no one number is the answer.

        `outputs` are those for changed inputs, and `original` are those for the inputs as they were.
        """
        return None
