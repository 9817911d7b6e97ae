"""How a detector is judged."""

from typing import Self

import numpy as np
import pyarrow as pa

from nighttrain.features.boxes.cells import parse_cells
from nighttrain.tasks.base.class_exchange import exchanged_classes
from nighttrain.tasks.base.metric import Metric
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.detection.matching import (
    BOXES,
    CLASS,
    CLASSES,
    COUNT,
    MAP50,
    SCORES,
    class_scores,
    iou,
    objects_in,
)
from nighttrain.tasks.detection.task import LOWEST_SCORE, Detection

# How far a box's score may move, by the bits of the weights.
_SAME_SCORE = {32: 1e-4, 16: 0.01, 8: 0.1}
# Where two neighbours nearly tie, NMS may keep either. So a box counts as the same if it overlaps nearly as much as
# NMS asks for.
_SAME_IOU = 0.4


class DetectionScoring(Scoring[Detection]):
    detects_exchanged_classes = True

    def truth(self, labels: pa.Array) -> np.ndarray:
        """Return the labelled boxes as a padded array. Objects of a class that the task lacks become padding."""
        images, indices = parse_cells(labels), {name: index for index, name in enumerate(self.task.classes)}
        truth = np.zeros((len(images), max([1, self.task.most_objects, *(len(image.boxes) for image in images)]), 6))
        truth[..., CLASS] = -1
        for entries, (width, height, boxes) in zip(truth, images, strict=True):
            for entry, box in zip(entries, boxes, strict=False):
                edges = box.top / height, box.left / width, box.bottom / height, box.right / width
                entry[:] = *edges, indices.get(box.name, -1), box.crowd
        return truth

    @property
    def default_metric(self) -> str:
        return "map50"

    def metrics(self) -> dict[str, Metric]:
        return {"map50": MAP50}

    def trivial(self, rows: int) -> Outputs:
        typical = np.broadcast_to(np.reshape(self.task.typical, (-1, 6)), (rows, len(self.task.typical), 6))
        return {
            BOXES: typical[..., :4],
            CLASSES: typical[..., 4].astype(np.int32),
            SCORES: typical[..., 5],
            COUNT: np.full(rows, len(self.task.typical), np.int32),
        }

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        def repeated(one: Outputs, other: Outputs, row: int) -> np.ndarray:
            shown = one[SCORES][row] >= max(self.task.threshold, LOWEST_SCORE + _SAME_SCORE[bits])
            return (
                (iou(one[BOXES][row, shown, None], other[BOXES][row]) >= _SAME_IOU)
                & (one[CLASSES][row, shown, None] == other[CLASSES][row])
                & (one[SCORES][row, shown, None] - _SAME_SCORE[bits] <= other[SCORES][row])
            ).any(axis=1)

        both_ways = (np.append(repeated(ours, theirs, r), repeated(theirs, ours, r)) for r in range(len(ours[COUNT])))
        return np.array([boxes.mean() if len(boxes) else 1.0 for boxes in both_ways])

    def shared_with(self, other: Detection) -> Self:
        counts = {
            name: count
            for name, count in zip(self.task.classes, self.task.counts, strict=True)
            if name in other.classes
        }
        if len(counts) == len(self.task.classes):
            return self
        shared = {"classes": tuple(counts), "counts": tuple(counts.values()), "typical": ()}
        return type(self)(self.task.model_copy(update=shared))

    def narrowed(self, outputs: Outputs, of: Detection) -> Outputs:
        if of.classes == self.task.classes:
            return outputs
        indices = np.array([self.task.classes.index(name) if name in self.task.classes else -1 for name in of.classes])
        classes = indices[outputs[CLASSES]]
        return {**outputs, CLASSES: classes, SCORES: outputs[SCORES] * (classes >= 0)}

    def can_compare(self, truth: np.ndarray) -> bool:
        return bool(objects_in(truth).any())

    def exchanged_classes(self, truth: np.ndarray, outputs: Outputs) -> dict[str, str]:
        labels = truth[objects_in(truth), CLASS].astype(int)
        return exchanged_classes(self.task.classes, labels, class_scores(truth, outputs, len(self.task.classes)))
