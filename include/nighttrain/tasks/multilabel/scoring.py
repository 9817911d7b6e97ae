"""How a classifier that gives several labels a row is judged."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.labels import rows_and_names
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.reference import ReferenceModel
from nighttrain.tasks.base.metric import Metric
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.classification.metrics import PROBABILITIES
from nighttrain.tasks.multilabel.metrics import label_metrics
from nighttrain.tasks.multilabel.task import SELECTED, MultiLabel


class MultiLabelScoring(Scoring[MultiLabel]):
    def truth(self, labels: pa.Array) -> np.ndarray:
        """A label that the task has no class for is left out, and its row still counts for the other classes."""
        rows, names = rows_and_names(labels)
        indices = pc.index_in(names, pa.array(self.task.classes, pa.string())).fill_null(-1).to_numpy()
        truth = np.zeros((len(labels), len(self.task.classes)), bool)
        truth[rows[indices >= 0], indices[indices >= 0]] = True
        return truth

    @property
    def default_metric(self) -> str:
        return "micro_f1"

    def metrics(self) -> dict[str, Metric]:
        return label_metrics()

    def trivial(self, rows: int) -> Outputs:
        """It always selects the commonest classes, and as many of them as give the best micro F1."""
        shares = np.array(self.task.shares)
        ordered = np.sort(shares)[::-1]
        f1 = np.cumsum(ordered) / (np.arange(1, len(shares) + 1) + shares.sum())
        selected = (shares >= ordered[f1.argmax()]).astype(np.int32)
        shape = rows, len(shares)
        return {PROBABILITIES: np.broadcast_to(shares, shape), SELECTED: np.broadcast_to(selected, shape)}

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        if bits == 32:
            return np.abs(ours[PROBABILITIES] - theirs[PROBABILITIES]).max(axis=1) <= 1e-4
        either = (ours[SELECTED] | theirs[SELECTED]).sum(axis=1)
        return 1 - (ours[SELECTED] != theirs[SELECTED]).sum(axis=1) / np.maximum(either, 1)

    def reference_outputs(self, model: ReferenceModel, training_truth: np.ndarray) -> Outputs:
        """It is fitted once for each class, and decides by the candidate's thresholds."""
        probabilities = np.stack(
            [model.probabilities(flags.astype(int), 2)[:, 1] for flags in training_truth.T], axis=1
        )
        return {PROBABILITIES: probabilities, SELECTED: (probabilities >= self.task.thresholds).astype(np.int32)}

    def objections(self, truth: np.ndarray, outputs: Outputs, examples: ExamplesArtifact | None) -> list[str]:
        if (outputs[SELECTED] == outputs[SELECTED][:1]).all() and (truth != truth[:1]).any():
            return ["It gives every test row the same labels. Check the features, the label and the training settings."]
        return []

    def shared_with(self, other: MultiLabel) -> Self:
        kept = [index for index, name in enumerate(self.task.classes) if name in other.classes]
        if len(kept) == len(self.task.classes):
            return self
        fields = ("classes", "shares", "thresholds")
        shared = {field: tuple(getattr(self.task, field)[index] for index in kept) for field in fields}
        return type(self)(self.task.model_copy(update=shared))

    def narrowed(self, outputs: Outputs, of: MultiLabel) -> Outputs:
        if of.classes == self.task.classes:
            return outputs
        kept = [of.classes.index(name) for name in self.task.classes]
        return {name: values[:, kept] for name, values in outputs.items()}

    def can_compare(self, truth: np.ndarray) -> bool:
        return bool(truth.any())
