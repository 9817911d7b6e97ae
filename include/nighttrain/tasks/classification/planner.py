"""Choosing a classifier's classes, its positive class and its threshold."""

import logging
from collections.abc import Sequence

import numpy as np

from nighttrain.errors import DataError, SpecError, listing, quote, suggestion
from nighttrain.features.category.class_names import class_key, is_among
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.planner import grown_classes
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.classification.calibration import fit_calibration
from nighttrain.tasks.classification.metrics import PROBABILITIES, class_metrics, curve
from nighttrain.tasks.classification.task import Aim, Classification
from nighttrain.tasks.dense.planner import DensePlanner

log = logging.getLogger(__name__)

_WORDS_FOR_YES = ("1", "+1", "true", "t", "yes", "y", "positive")


class ClassificationPlanner(DensePlanner[Classification]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        super().check(spec, schema, classes)
        gate = spec.evaluate
        if "micro_f1" in (gate.metric, *gate.limits):
            raise SpecError(
                f"{spec.file.name}: micro_f1 is for several labels a row, and these rows have one. Use accuracy, which "
                "is the same here. If a cell does hold several labels, set data.label_separator."
            )
        if len(classes) > 2 and (gate.positive or gate.threshold):
            raise SpecError(
                f"{spec.file.name}: evaluate.positive and evaluate.threshold are for two classes, and there are "
                f"{len(classes)}: {listing(classes)}. Remove them, or correct the labels."
            )
        if classes and gate.positive and class_key(gate.positive) not in map(class_key, classes):
            raise SpecError(
                f"{spec.file.name}: evaluate.positive is {quote(gate.positive)}, and the classes are "
                f"{listing(classes)}.{suggestion(gate.positive, classes)}"
            )
        weights = spec.train.class_weights
        for name in weights if classes and isinstance(weights, dict) else ():
            if not is_among(name, classes):
                raise SpecError(
                    f"{spec.file.name}: train.class_weights names {quote(name)}, and the classes are "
                    f"{listing(classes)}.{suggestion(name, classes)}"
                )

    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> Classification:
        label = examples.summary.columns.label.name
        trained = examples.summary.train.columns[label].categories
        if len(trained) < 2:
            raise DataError(
                f"Every training row has the class {listing(trained)} in {quote(label)}, and a model needs two "
                "classes to tell apart. Check data.label and data.source."
            )
        classes = grown_classes(spec, previous, examples.summary.classes)
        self.check(spec, examples.summary.columns, classes)
        task = Classification(classes=classes, counts=tuple(trained.get(name, 0) for name in classes))
        before = previous if isinstance(previous, Classification) and set(previous.classes) & set(classes) else None
        task = task.model_copy(update={"deciding_metric": (before or task).default_metric})
        if len(classes) == 2:
            task = task.model_copy(update={"positive": _positive_class(spec, task, previous)})
        task = task.model_copy(update={"training_weights": _class_weights(spec, task)})

        threshold = spec.evaluate.threshold
        if threshold and threshold.value:
            return _with_threshold(task, threshold.value)
        if threshold:
            aim = ("precision", threshold.precision) if threshold.precision else ("recall", threshold.recall)
            return task.model_copy(update={"aim": aim})
        if task.training_weights:
            shares = np.array(task.training_weights) / sum(task.training_weights)
            return task.model_copy(update={"weights": tuple(shares.tolist())})
        if "accuracy" not in (task.default_metric, spec.evaluate.metric):
            return task.model_copy(update={"aim": ("f1", 1.0)})
        if before and before.weights:  # Apps read the output class_index, so it stays, as the likeliest class.
            return task.model_copy(update={"weights": (1 / len(classes),) * len(classes)})
        return task

    def calibrate(self, spec: Spec, task: Classification, truth: np.ndarray, outputs: Outputs) -> Classification:
        # The user's code may weight the classes on purpose. A shift would undo that, unless a threshold is fitted next.
        may_shift = task.aim is not None or not (spec.train.dataset or spec.model.function)
        return task.model_copy(update={"calibration": fit_calibration(truth, outputs[PROBABILITIES], may_shift)})

    def fit_threshold(self, task: Classification, truth: np.ndarray, outputs: Outputs) -> Classification:
        if task.aim is None:
            return task
        if task.positive is None:
            return _with_best_weights(task, truth, outputs[PROBABILITIES])
        is_positive = truth == task.positive
        if not is_positive.any():
            log.warning("No validation row is positive, so the threshold is the positive class's share of the rows.")
            return _with_threshold(task, float(task.priors[task.positive]))
        return _with_threshold(task, fitted_threshold(task.aim, is_positive, outputs[PROBABILITIES][:, task.positive]))


def _positive_class(spec: Spec, task: Classification, previous: Task | None) -> int:
    """Return the index of the positive class.

    It is the spec's, or else the baseline's, or else one with a name such as "yes", or else the rarer one.
    """
    keys = [class_key(name) for name in task.classes]
    if spec.evaluate.positive:
        return keys.index(class_key(spec.evaluate.positive))
    if isinstance(previous, Classification) and previous.classes == task.classes and previous.positive is not None:
        return previous.positive
    named_like_yes = [index for index, key in enumerate(keys) if key in _WORDS_FOR_YES]
    if named_like_yes and not task.is_imbalanced:
        return named_like_yes[0]
    return 1 if task.counts[1] <= task.counts[0] else 0


def _class_weights(spec: Spec, task: Classification) -> tuple[float, ...] | None:
    asked = spec.train.class_weights
    if not asked:
        return None
    if isinstance(asked, dict):
        by_key = {class_key(name): weight for name, weight in asked.items()}
        weights = np.array([by_key.get(class_key(name), 1.0) for name in task.classes])
    else:
        weights = 1 / task.priors
    return tuple((weights / (weights @ task.priors)).tolist())


def _with_threshold(task: Classification, threshold: float) -> Classification:
    weights = (threshold, 1 - threshold) if task.positive == 1 else (1 - threshold, threshold)
    return task.model_copy(update={"weights": weights})


def fitted_threshold(aim: Aim, is_positive: np.ndarray, scores: np.ndarray) -> float:
    levels, precision, recall, _ = curve(is_positive, scores, np.ones(len(scores)))
    metric, wanted = aim
    if metric == "f1":
        best = np.argmax(precision * recall / np.maximum(precision + recall, 1e-12))
    elif metric == "recall":
        best = np.flatnonzero(recall >= wanted)[-1]
    elif (precision >= wanted).any():
        best = np.argmax(precision >= wanted)
    else:
        best = np.argmax(precision)
        log.warning(
            "No threshold gives a precision of %g on the validation rows; the best is %.3g.", wanted, precision[best]
        )
    # Halfway to the next lower score, a rounding error cannot move a row across the threshold.
    halfway = (levels[best] + (levels[best - 1] if best else 0)) / 2
    return float(np.clip(halfway, 1e-6, 1 - 1e-6))


def _with_best_weights(task: Classification, truth: np.ndarray, probabilities: np.ndarray) -> Classification:
    """Return a multi-class task with its rare classes weighted up by the amount that gives the best F1."""
    f1 = class_metrics(None)["f1"].value
    options = [task.priors**-power for power in (0, 0.25, 0.5, 0.75, 1)]
    best = max(options, key=lambda weights: f1(truth, {PROBABILITIES: probabilities * weights}))
    return task.model_copy(update={"weights": tuple((best / best.sum()).tolist())})
