"""How a classifier is judged."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import quote
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.reference import ReferenceModel
from nighttrain.tasks.base.class_exchange import exchanged_classes
from nighttrain.tasks.base.metric import Metric
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.classification.metrics import CLASS_INDEX, PROBABILITIES, class_metrics, predicted
from nighttrain.tasks.classification.task import Classification


class ClassificationScoring(Scoring[Classification]):
    detects_exchanged_classes = True

    def truth(self, labels: pa.Array) -> np.ndarray:
        return pc.index_in(labels, pa.array(self.task.classes, pa.string())).fill_null(-1).to_numpy()

    @property
    def default_metric(self) -> str:
        return self.task.default_metric

    def metrics(self) -> dict[str, Metric]:
        return class_metrics(self.task.positive)

    def trivial(self, rows: int) -> Outputs:
        return {PROBABILITIES: np.broadcast_to(self.task.priors, (rows, len(self.task.classes)))}

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        if bits == 32:
            return np.abs(ours[PROBABILITIES] - theirs[PROBABILITIES]).max(axis=1) <= 1e-4
        return predicted(ours) == predicted(theirs)

    def reference_outputs(self, model: ReferenceModel, training_truth: np.ndarray) -> Outputs:
        """It decides by the candidate's threshold."""
        probabilities = model.probabilities(training_truth, len(self.task.classes))
        return {PROBABILITIES: probabilities, CLASS_INDEX: (probabilities * (self.task.weights or 1)).argmax(axis=1)}

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        answered = np.unique(predicted(outputs))
        if len(answered) == 1 and np.ptp(truth):
            advice = "Check the features, the label and the training settings."
            return [f"It answers {quote(self.task.classes[answered[0]])} for every test row. {advice}"]
        return []

    def shared_with(self, other: Classification) -> Self:
        counts = {
            name: count
            for name, count in zip(self.task.classes, self.task.counts, strict=True)
            if name in other.classes
        }
        if len(counts) == len(self.task.classes):
            return self
        positive = other.positive if tuple(counts) == other.classes else None
        return type(self)(Classification(classes=tuple(counts), counts=tuple(counts.values()), positive=positive))

    def narrowed(self, outputs: Outputs, of: Classification) -> Outputs:
        if of.classes == self.task.classes or not self.task.classes:
            return outputs
        kept = [of.classes.index(name) for name in self.task.classes]
        probabilities = outputs[PROBABILITIES][:, kept].astype(np.float64) + 1e-30
        weighted = probabilities * (np.array(of.weights)[kept] if of.weights else 1)
        return {PROBABILITIES: probabilities / probabilities.sum(1, keepdims=True), CLASS_INDEX: weighted.argmax(1)}

    def knows(self, truth: np.ndarray) -> np.ndarray:
        return truth >= 0

    def can_compare(self, truth: np.ndarray) -> bool:
        return len(np.unique(truth[truth >= 0])) > 1

    def exchanged_classes(self, truth: np.ndarray, outputs: Outputs) -> dict[str, str]:
        return exchanged_classes(self.task.classes, truth, outputs[PROBABILITIES])
