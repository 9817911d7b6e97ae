"""Reading a classifier that was made elsewhere."""

from collections.abc import Sequence

import numpy as np

from nighttrain.errors import SpecError, listing
from nighttrain.features.category.class_names import class_key
from nighttrain.tasks.base.adoption import Adoption
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.classification.metrics import PROBABILITIES
from nighttrain.tasks.classification.task import Classification


class ClassificationAdoption(Adoption[Classification]):
    def task_of(self, fitted: Classification, class_names: Sequence[str]) -> Classification:
        in_data = {class_key(name): name for name in fitted.classes}
        classes = tuple(in_data.get(class_key(name), name) for name in class_names if name.strip()) or fitted.classes
        if len(set(classes)) < len(classes) or not set(classes) >= set(fitted.classes):
            raise SpecError(
                f"The model's classes are {listing(classes)}, and must name each of the data's once: "
                f"{listing(fitted.classes)}. Give them, in the model's order, with --classes."
            )
        counts, positive = dict(zip(fitted.classes, fitted.counts, strict=True)), None
        if fitted.positive is not None and len(classes) == 2:
            positive = classes.index(fitted.classes[fitted.positive])
        return Classification(classes=classes, counts=tuple(counts.get(name, 0) for name in classes), positive=positive)

    def interpret(self, task: Classification, raw: np.ndarray, logits: bool) -> Outputs:
        if raw.shape[1] == 1 and len(task.classes) == 2:
            raw = np.concatenate([np.zeros_like(raw) if logits else 1 - raw, raw], axis=1)
        if raw.shape[1] != len(task.classes):
            raise SpecError(
                f"The model gives {raw.shape[1]} values for each row, and there are {len(task.classes)} classes: "
                f"{listing(task.classes)}. Name the model's own, in its order, with --classes."
            )
        scores = np.exp(raw - raw.max(axis=1, keepdims=True)) if logits else raw + 1e-30
        return {PROBABILITIES: scores / scores.sum(axis=1, keepdims=True)}
