"""What is stored with a classifier."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from nighttrain.errors import quote
from nighttrain.tasks.base.outputs import OutputInfo, Outputs, short_floats
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.classification.calibration import Calibration
from nighttrain.tasks.classification.metrics import CLASS_INDEX, PROBABILITIES, predicted

_IMBALANCED_FROM = 0.8

Aim = tuple[Literal["f1", "precision", "recall"], float]
"""A metric to fit the threshold for, and the value that is wanted of it."""


class Classification(Task):
    kind: Literal["classification"] = "classification"
    classes: tuple[str, ...]
    counts: tuple[int, ...]
    """The number of training rows of each class."""
    positive: int | None = None
    """Of two classes, the index of the one that matters."""
    aim: Aim | None = None
    """What the weights are fitted for on the validation split."""
    weights: tuple[float, ...] | None = None
    """The answer is the class with the largest probability times weight. Of two classes, this is a threshold."""
    training_weights: tuple[float, ...] | None = None
    """How much a row of each class counts in the loss, by `train.class_weights`. The mean over the rows is 1."""
    calibration: Calibration | None = None
    """The model applies this to its logits, before the weights."""

    deciding_metric: str | None = None
    """The default metric of the first release. Later ones keep it, however the classes' shares move."""

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def priors(self) -> np.ndarray:
        smoothed = np.array(self.counts) + 0.5
        return smoothed / smoothed.sum()

    @property
    def is_imbalanced(self) -> bool:
        return max(self.counts) > _IMBALANCED_FROM * sum(self.counts)

    @property
    def default_metric(self) -> str:
        if self.deciding_metric:
            return self.deciding_metric
        if not self.is_imbalanced:
            return "accuracy"
        return "pr_auc" if len(self.classes) == 2 else "f1"

    @property
    def fitted_settings(self) -> dict[str, str]:
        return {"calibration": str(self.calibration)} if self.calibration else {}

    def describe_outputs(self) -> dict[str, OutputInfo]:
        outputs = {
            PROBABILITIES: OutputInfo("float32", (len(self.classes),), "in the order of labels.txt", "class scores")
        }
        if self.weights:
            rule = "the classes may be weighted for their rarity"
            if self.positive is not None:
                rule = (
                    f"{quote(self.classes[self.positive])} needs a probability of {self.weights[1 - self.positive]:.4g}"
                )
            outputs[CLASS_INDEX] = OutputInfo("int32", (), f"the answer. Use it, not the largest probability: {rule}")
        return outputs

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        indices = predicted(outputs)
        probabilities = outputs[PROBABILITIES][np.arange(len(indices)), indices]
        return {"prediction": [self.classes[index] for index in indices], "probability": short_floats(probabilities)}

    def class_probabilities(self, outputs: Outputs) -> np.ndarray:
        return outputs[PROBABILITIES]

    def explained_values(self, outputs: Outputs, original: Outputs) -> np.ndarray:
        """Return the probability of the class that was originally predicted."""
        # In float32, a confident answer is exactly 1. The other classes' probabilities still show how it moves.
        probabilities = outputs[PROBABILITIES].astype(np.float64)
        return probabilities[np.arange(len(probabilities)), predicted(original)] / probabilities.sum(axis=1)
