"""What is stored with a detector."""

import json
from collections.abc import Sequence
from typing import Literal

from nighttrain.tasks.base.outputs import OutputInfo, Outputs
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.detection.matching import BOXES, CLASSES, COUNT, SCORES

LOWEST_SCORE = 0.05
FEWEST_SLOTS = 100

TypicalBox = tuple[float, float, float, float, int, float]
"""A box's edges, its class, and the share of the images in which it would be right."""


class Detection(Task):
    kind: Literal["detection"] = "detection"
    classes: tuple[str, ...]
    counts: tuple[int, ...]
    """The number of each class's boxes in the training images."""
    most_objects: int
    """The largest number of objects in one image."""
    slots: int = FEWEST_SLOTS
    """The number of boxes that the outputs have room for."""
    typical: tuple[TypicalBox, ...] = ()
    """The boxes that the trivial model answers with."""
    threshold: float = 0.5
    """The score from which a box is worth showing. It gave the best F1 on the validation split."""

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

    @property
    def display_threshold(self) -> float:
        return self.threshold

    @property
    def warnings(self) -> Sequence[str]:
        if self.most_objects <= self.slots:
            return ()
        return [
            f"One image has {self.most_objects:,} objects, and the model's outputs have room for {self.slots:,}. "
            "To make more room, set export.max_boxes. That begins a new contract."
        ]

    def purpose(self, label: str) -> str:
        return "Finds objects in an image"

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

    def prediction_columns(self, outputs: Outputs, image_sizes: Sequence[tuple[int, int]] = ()) -> dict[str, list]:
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
