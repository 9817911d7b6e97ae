"""What is stored with a classifier that gives several labels a row."""

from collections.abc import Sequence
from itertools import compress
from typing import Literal

import numpy as np

from nighttrain.features.labels import LabelsType
from nighttrain.tasks.base.outputs import OutputInfo, Outputs
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.classification.metrics import PROBABILITIES

SELECTED = "selected"


class MultiLabel(Task):
    kind: Literal["multilabel"] = "multilabel"
    classes: tuple[str, ...]
    shares: tuple[float, ...]
    """The share of the training rows that have each class."""
    thresholds: tuple[float, ...]
    """A class is selected from this probability on."""
    aim: tuple[Literal["micro_f1", "f1", "precision", "recall"], float] | None = None
    """The metric that the thresholds are fitted for on the validation split, and the value that is wanted of it."""
    separator: str = ";"
    """What `predict` writes between a row's labels."""

    @property
    def name_in_spec(self) -> str:
        return "classification"

    @property
    def label_type(self) -> str:
        return LabelsType.name

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def answers_with_one_class(self) -> bool:
        return False

    def describe_outputs(self) -> dict[str, OutputInfo]:
        shape = (len(self.classes),)
        meaning = "the answer: 1 for each class whose probability reaches its own threshold, and 0 for the others"
        return {
            PROBABILITIES: OutputInfo("float32", shape, "each class's own, in the order of labels.txt", "class scores"),
            SELECTED: OutputInfo("int32", shape, meaning, "class flags"),
        }

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        return {"prediction": [self.separator.join(compress(self.classes, row)) for row in outputs[SELECTED].tolist()]}

    def class_probabilities(self, outputs: Outputs) -> np.ndarray:
        return outputs[PROBABILITIES]

    def explained_values(self, outputs: Outputs, original: Outputs) -> np.ndarray:
        """Return the probability of the class that was originally the likeliest."""
        likeliest = original[PROBABILITIES].argmax(axis=1)
        return outputs[PROBABILITIES][np.arange(len(likeliest)), likeliest].astype(np.float64)
