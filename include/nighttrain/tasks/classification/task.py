"""Predicting one of several classes."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import DataError, SpecError, listing, quote, suggestion
from nighttrain.features.category.class_names import class_key
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.spec import Spec
from nighttrain.tasks.base.class_exchange import exchanged_classes
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.metric import Metric, Outputs
from nighttrain.tasks.base.task import OutputInfo, Task, grown_classes
from nighttrain.tasks.classification.metrics import (
    CLASS_INDEX,
    PROBABILITIES,
    class_metrics,
    curve,
    log_losses,
    predicted,
)
from nighttrain.tasks.classification.report import class_details

if TYPE_CHECKING:
    from nighttrain.tasks.base.head import Head

log = logging.getLogger(__name__)

_IMBALANCED_FROM = 0.8
_YES = ("1", "true", "yes", "y", "positive")

Aim = tuple[Literal["f1", "precision", "recall"], float]


class Classification(Task):
    adoptable: ClassVar[bool] = True

    kind: Literal["classification"] = "classification"
    classes: tuple[str, ...]
    counts: tuple[int, ...]
    """Of each class among the training rows."""
    positive: int | None = None
    aim: Aim | None = None
    """What the weights are fitted for on the validation split."""
    weights: tuple[float, ...] | None = None
    """The answer is the class with the largest probability times weight. Of two classes, this is a threshold."""

    @classmethod
    def check(cls, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        super().check(spec, schema, classes)
        gate = spec.evaluate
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

    @classmethod
    def fit(cls, spec: Spec, examples: ExamplesArtifact, previous: Task | None, image_shape: tuple[int, ...]) -> Self:
        label, settings = examples.summary.columns.label.name, spec.evaluate
        trained = examples.summary.train.columns[label].categories
        if len(trained) < 2:
            raise DataError(
                f"Every training row has the class {listing(trained)} in {quote(label)}, and a model needs two "
                "classes to tell apart. Check data.label and data.source."
            )
        classes = grown_classes(spec, previous, examples.summary.classes)
        task = cls(classes=classes, counts=tuple(trained.get(name, 0) for name in classes))
        cls.check(spec, examples.summary.columns, classes)
        if len(classes) == 2:
            inherited = previous.positive if isinstance(previous, cls) and previous.classes == classes else None
            task = task.model_copy(update={"positive": task._choose_positive(spec, inherited)})

        threshold = settings.threshold
        if threshold and threshold.value:
            return task._with_threshold(threshold.value)
        if threshold:
            aim = ("precision", threshold.precision) if threshold.precision else ("recall", threshold.recall)
            return task.model_copy(update={"aim": aim})
        if task._imbalanced and settings.metric != "accuracy":
            return task.model_copy(update={"aim": ("f1", 1.0)})
        return task

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def default_metric(self) -> str:
        if not self._imbalanced:
            return "accuracy"
        return "pr_auc" if len(self.classes) == 2 else "f1"

    def metrics(self) -> dict[str, Metric]:
        return class_metrics(self.positive)

    def head(self) -> "Head":
        from nighttrain.tasks.dense.head import ClassificationHead

        return ClassificationHead(self.classes, self._priors, self.weights)

    def truth(self, labels: pa.Array) -> np.ndarray:
        return pc.index_in(labels, pa.array(self.classes, pa.string())).fill_null(-1).to_numpy()

    def trivial(self, rows: int) -> Outputs:
        return {PROBABILITIES: np.broadcast_to(self._priors, (rows, len(self.classes)))}

    def describe(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        said = predicted(outputs)
        probabilities = outputs[PROBABILITIES][np.arange(len(said)), said]
        return {"prediction": [self.classes[k] for k in said], "probability": [float(str(p)) for p in probabilities]}

    def describe_outputs(self) -> dict[str, OutputInfo]:
        outputs = {
            PROBABILITIES: OutputInfo("float32", (len(self.classes),), "in the order of labels.txt", "class scores")
        }
        if self.weights:
            rule = "the classes are weighted for their rarity"
            if self.positive is not None:
                rule = (
                    f"{quote(self.classes[self.positive])} needs a probability of {self.weights[1 - self.positive]:.4g}"
                )
            outputs[CLASS_INDEX] = OutputInfo("int32", (), f"the answer. Use it, not the largest probability: {rule}")
        return outputs

    def badness(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return log_losses(truth, outputs) * (predicted(outputs) != truth)

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        if bits == 32:
            return np.abs(ours[PROBABILITIES] - theirs[PROBABILITIES]).max(axis=1) <= 1e-4
        return predicted(ours) == predicted(theirs)

    def details(self, truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Detail]:
        return class_details(self.classes, self.positive, truth, outputs)

    def interpret(self, raw: np.ndarray, logits: bool) -> Outputs:
        if raw.shape[1] == 1 and len(self.classes) == 2:
            raw = np.concatenate([np.zeros_like(raw) if logits else 1 - raw, raw], axis=1)
        if raw.shape[1] != len(self.classes):
            raise SpecError(
                f"The model gives {raw.shape[1]} values for each row, and there are {len(self.classes)} classes: "
                f"{listing(self.classes)}. Name the model's own, in its order, with --classes."
            )
        scores = np.exp(raw - raw.max(axis=1, keepdims=True)) if logits else raw + 1e-30
        return {PROBABILITIES: scores / scores.sum(axis=1, keepdims=True)}

    def for_foreign_model(self, class_names: Sequence[str]) -> Self:
        ours = {class_key(name): name for name in self.classes}
        classes = tuple(ours.get(class_key(name), name) for name in class_names if name.strip()) or self.classes
        if len(set(classes)) < len(classes) or not set(classes) >= set(self.classes):
            raise SpecError(
                f"The model's classes are {listing(classes)}, and must name each of the data's once: "
                f"{listing(self.classes)}. Give them, in the model's order, with --classes."
            )
        counts = dict(zip(self.classes, self.counts, strict=True))
        positive = (
            classes.index(self.classes[self.positive]) if self.positive is not None and len(classes) == 2 else None
        )
        return type(self)(classes=classes, counts=tuple(counts.get(name, 0) for name in classes), positive=positive)

    def tuned(self, truth: np.ndarray, outputs: Outputs) -> Self:
        if self.aim is None:
            return self
        if self.positive is None:
            return self._with_best_weights(truth, outputs[PROBABILITIES])
        return self._with_fitted_threshold(self.aim, truth == self.positive, outputs[PROBABILITIES][:, self.positive])

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        said = np.unique(predicted(outputs))
        if len(said) == 1 and np.ptp(truth):
            advice = "Check the features, the label and the training settings."
            return [f"It answers {quote(self.classes[said[0]])} for every test row. {advice}"]
        return []

    def shared_with(self, other: Self) -> Self:
        kept = [k for k, name in enumerate(self.classes) if name in other.classes]
        if len(kept) == len(self.classes):
            return self
        classes = tuple(self.classes[k] for k in kept)
        positive = other.positive if classes == other.classes else None
        return type(self)(classes=classes, counts=tuple(self.counts[k] for k in kept), positive=positive)

    def knows(self, truth: np.ndarray) -> np.ndarray:
        return truth >= 0

    def can_compare(self, truth: np.ndarray) -> bool:
        return len(np.unique(truth[truth >= 0])) > 1

    def exchanged_classes(self, truth: np.ndarray, outputs: Outputs) -> dict[str, str]:
        return exchanged_classes(self.classes, truth, outputs[PROBABILITIES])

    def narrowed(self, outputs: Outputs, of: Self) -> Outputs:
        if of.classes == self.classes or not self.classes:
            return outputs
        kept = [of.classes.index(name) for name in self.classes]
        probabilities = outputs[PROBABILITIES][:, kept].astype(np.float64) + 1e-30
        weighted = probabilities * (np.array(of.weights)[kept] if of.weights else 1)
        return {PROBABILITIES: probabilities / probabilities.sum(1, keepdims=True), CLASS_INDEX: weighted.argmax(1)}

    @property
    def _priors(self) -> np.ndarray:
        smoothed = np.array(self.counts) + 0.5
        return smoothed / smoothed.sum()

    @property
    def _imbalanced(self) -> bool:
        return max(self.counts) > _IMBALANCED_FROM * sum(self.counts)

    def _choose_positive(self, spec: Spec, inherited: int | None) -> int:
        keys = [class_key(name) for name in self.classes]
        if wanted := spec.evaluate.positive:
            return keys.index(class_key(wanted))
        if inherited is not None:
            return inherited
        says_yes = [k for k, key in enumerate(keys) if key in _YES]
        return says_yes[0] if says_yes and not self._imbalanced else int(self.counts[1] <= self.counts[0])

    def _with_threshold(self, threshold: float) -> Self:
        weights = (threshold, 1 - threshold) if self.positive == 1 else (1 - threshold, threshold)
        return self.model_copy(update={"weights": weights})

    def _with_fitted_threshold(self, aim: Aim, is_positive: np.ndarray, scores: np.ndarray) -> Self:
        if not is_positive.any():
            log.warning("No validation row is positive, so the threshold is the positive class's share of the rows.")
            return self._with_threshold(float(self._priors[self.positive]))
        levels, precision, recall, _ = curve(is_positive, scores)
        goal, wanted = aim
        if goal == "f1":
            best = np.argmax(precision * recall / np.maximum(precision + recall, 1e-12))
        elif goal == "recall":
            best = np.flatnonzero(recall >= wanted)[-1]
        elif (precision >= wanted).any():
            best = np.argmax(precision >= wanted)
        else:
            best = np.argmax(precision)
            log.warning(
                "No threshold gives a precision of %g on the validation rows; the best is %.3g.",
                wanted,
                precision[best],
            )
        between = (levels[best] + (levels[best - 1] if best else 0)) / 2
        return self._with_threshold(float(np.clip(between, 1e-6, 1 - 1e-6)))

    def _with_best_weights(self, truth: np.ndarray, probabilities: np.ndarray) -> Self:
        f1 = self.metrics()["f1"].value
        options = [self._priors**-power for power in (0, 0.25, 0.5, 0.75, 1)]
        best = max(options, key=lambda weights: f1(truth, {PROBABILITIES: probabilities * weights}))
        return self.model_copy(update={"weights": tuple((best / best.sum()).tolist())})
