"""Finding objects in images."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pyarrow as pa
from PIL.Image import Image

from nighttrain.features.boxes.cells import BOX_COUNT, parse_cells
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, sample_of
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.class_exchange import exchanged_classes
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.metric import Metric, Outputs
from nighttrain.tasks.base.task import OutputInfo, Task, grown_classes
from nighttrain.tasks.detection.matching import (
    BOXES,
    CLASS,
    CLASSES,
    COUNT,
    MAP50,
    SCORES,
    Matches,
    class_scores,
    iou,
    objects_in,
)
from nighttrain.tasks.detection.planner import TypicalBox, check_detector, detector_recipe, typical_boxes
from nighttrain.tasks.detection.report import box_captions, box_details, with_boxes

if TYPE_CHECKING:
    from nighttrain.tasks.base.head import Head

LOWEST_SCORE = 0.05

_FEWEST_SLOTS = 100
_SAMPLE_IMAGES = 2000

# How far a box's score may move, by the bits of the weights. Where two neighbours nearly tie, either may suppress the
# other, so a box counts as the same if it overlaps nearly as much as suppression asks for.
_SAME_SCORE, _SAME_OVERLAP = {32: 1e-4, 16: 0.01, 8: 0.1}, 0.4


class Detection(Task):
    kind: Literal["detection"] = "detection"
    classes: tuple[str, ...]
    counts: tuple[int, ...]
    """Of each class's boxes in the training images."""
    most_objects: int
    """In one image."""
    slots: int = _FEWEST_SLOTS
    """The boxes that the outputs have room for."""
    typical: tuple[TypicalBox, ...] = ()
    threshold: float = 0.5
    """The score from which a box is worth showing: the one with the best F1 on the validation split."""

    @classmethod
    def check(cls, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        check_detector(spec, spec.data.image_size or ())

    @classmethod
    def recipe(cls, spec: Spec, examples: ExamplesSummary, shape_before: tuple[int, ...]) -> Recipe:
        return detector_recipe(spec, examples, shape_before)

    @classmethod
    def fit(cls, spec: Spec, examples: ExamplesArtifact, previous: Task | None, image_shape: tuple[int, ...]) -> Self:
        summary, label = examples.summary, examples.summary.columns.label
        classes, trained = grown_classes(spec, previous, summary.classes), summary.train.columns
        crowded = _FEWEST_SLOTS * (1 + int(1.5 * trained[BOX_COUNT].maximum) // _FEWEST_SLOTS)
        task = cls(
            classes=classes,
            counts=tuple(trained[label.name].categories.get(name, 0) for name in classes),
            most_objects=int(summary.overall.columns[BOX_COUNT].maximum),
            slots=max(crowded, previous.slots if isinstance(previous, cls) else 0),
        )
        sample = task.truth(sample_of(examples, "train", [label], _SAMPLE_IMAGES)[0])
        return task.model_copy(update={"typical": typical_boxes(sample, task.slots)})

    def purpose(self, label: str) -> str:
        return "Finds objects in an image"

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def default_metric(self) -> str:
        return "map50"

    def metrics(self) -> dict[str, Metric]:
        return {"map50": MAP50}

    def head(self) -> "Head":
        from nighttrain.tasks.detection.head import DetectionHead

        return DetectionHead(self)

    def truth(self, labels: pa.Array) -> np.ndarray:
        """The objects of a class that the task does not have are as padding."""
        images, indices = parse_cells(labels), {name: index for index, name in enumerate(self.classes)}
        truth = np.zeros((len(images), max([1, self.most_objects, *(len(image.boxes) for image in images)]), 6))
        truth[..., CLASS] = -1
        for entries, (width, height, boxes) in zip(truth, images, strict=True):
            for entry, box in zip(entries, boxes, strict=False):
                edges = box.top / height, box.left / width, box.bottom / height, box.right / width
                entry[:] = *edges, indices.get(box.name, -1), box.crowd
        return truth

    def trivial(self, rows: int) -> Outputs:
        typical = np.broadcast_to(np.reshape(self.typical, (-1, 6)), (rows, len(self.typical), 6))
        return {
            BOXES: typical[..., :4],
            CLASSES: typical[..., 4].astype(np.int32),
            SCORES: typical[..., 5],
            COUNT: np.full(rows, len(self.typical), np.int32),
        }

    def describe(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
        def boxes_of(row: int, width: int, height: int) -> str:
            found = []
            for slot in range(outputs[COUNT][row]):
                top, left, bottom, right = (
                    (outputs[BOXES][row, slot] * [height, width, height, width]).round(2).tolist()
                )
                name, score = self.classes[outputs[CLASSES][row, slot]], float(str(outputs[SCORES][row, slot]))
                found.append(
                    {"class": name, "score": score, "left": left, "top": top, "right": right, "bottom": bottom}
                )
            return json.dumps(found, ensure_ascii=False)

        return {"prediction": [boxes_of(row, *size) for row, size in enumerate(image_sizes)]}

    def describe_outputs(self) -> dict[str, OutputInfo]:
        edges = "top, left, bottom and right, as shares of the image's height and width"
        scores = (
            f"from 1 down to {LOWEST_SCORE:g}. Showing the boxes from {self.threshold:g} gave the best F1 in validation"
        )
        return {
            BOXES: OutputInfo("float32", (self.slots, 4), f"{edges}. Overlaps are already suppressed", "boxes"),
            CLASSES: OutputInfo("int32", (self.slots,), "each box's line in labels.txt, from 0", "class indices"),
            SCORES: OutputInfo("float32", (self.slots,), scores),
            COUNT: OutputInfo("int32", (), "how many of the boxes are real. The rest are zeros"),
        }

    def same_answers(self, ours: Outputs, theirs: Outputs, bits: int) -> np.ndarray:
        def repeated(one: Outputs, other: Outputs, row: int) -> np.ndarray:
            shown = one[SCORES][row] >= max(self.threshold, LOWEST_SCORE + _SAME_SCORE[bits])
            return (
                (iou(one[BOXES][row, shown, None], other[BOXES][row]) >= _SAME_OVERLAP)
                & (one[CLASSES][row, shown, None] == other[CLASSES][row])
                & (one[SCORES][row, shown, None] - _SAME_SCORE[bits] <= other[SCORES][row])
            ).any(axis=1)

        both_ways = (np.append(repeated(ours, theirs, r), repeated(theirs, ours, r)) for r in range(len(ours[COUNT])))
        return np.array([boxes.mean() if len(boxes) else 1.0 for boxes in both_ways])

    def details(self, truth: np.ndarray, outputs: Mapping[str, Outputs]) -> list[Detail]:
        return box_details(self.classes, self.threshold, truth, outputs)

    def badness(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        matches = Matches(truth, outputs)
        missed = objects_in(truth) * (1 - matches.found_at) ** 2
        return missed.sum(axis=1) + (matches.wrong * matches.scores**2).sum(axis=1)

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        return box_captions(self.threshold, truth, outputs)

    def illustrated(self, images: Sequence[Image], truth: np.ndarray, outputs: Outputs | None) -> Sequence[Image]:
        return with_boxes(images, self.classes, self.threshold, truth, outputs)

    def tuned(self, truth: np.ndarray, outputs: Outputs) -> Self:
        matches = Matches(truth, outputs)
        right, wrong, objects = matches.scores[matches.right], matches.scores[matches.wrong], objects_in(truth).sum()
        if not len(right):
            return self
        levels = np.arange(LOWEST_SCORE, 1, 0.01).round(2)
        f1 = np.array([(right >= s).sum() / (objects + (right >= s).sum() + (wrong >= s).sum()) for s in levels])
        best = levels[f1 == f1.max()]
        return self.model_copy(update={"threshold": float(best[len(best) // 2])})

    def shared_with(self, other: Self) -> Self:
        kept = [index for index, name in enumerate(self.classes) if name in other.classes]
        if len(kept) == len(self.classes):
            return self
        classes, counts = (tuple(values[index] for index in kept) for values in (self.classes, self.counts))
        return self.model_copy(update={"classes": classes, "counts": counts, "typical": ()})

    def can_compare(self, truth: np.ndarray) -> bool:
        return bool(objects_in(truth).any())

    def exchanged_classes(self, truth: np.ndarray, outputs: Outputs) -> dict[str, str]:
        labels = truth[objects_in(truth), CLASS].astype(int)
        return exchanged_classes(self.classes, labels, class_scores(truth, outputs, len(self.classes)))

    def narrowed(self, outputs: Outputs, of: Self) -> Outputs:
        if of.classes == self.classes:
            return outputs
        indices = np.array([self.classes.index(name) if name in self.classes else -1 for name in of.classes])
        classes = indices[outputs[CLASSES]]
        return {**outputs, CLASSES: classes, SCORES: outputs[SCORES] * (classes >= 0)}
