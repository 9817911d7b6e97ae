"""What follows from the training images and their boxes: the recipe, the trivial model and the threshold."""

import math
from collections.abc import Sequence

import numpy as np

from nighttrain.errors import DataError, SpecError
from nighttrain.features.boxes import BOX_COUNT, SMALLEST_BOX
from nighttrain.features.image.traits import HEIGHT, WIDTH
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary, sample_of
from nighttrain.models.backbones.catalogue import mobile_name
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.planner import Planner, grown_classes
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.detection.matching import CLASS, ENOUGH_IOU, Matches, iou, objects_in
from nighttrain.tasks.detection.scoring import DetectionScoring
from nighttrain.tasks.detection.task import FEWEST_SLOTS, LOWEST_SCORE, Detection, TypicalBox

STRIDE = 8
"""The side of a cell of the detector's grid, in pixels."""

_LEAST_SIDE, _USUAL_SIDE, _MOST_SIDE = 32, 224, 416
_SAMPLE_IMAGES = 2000
_BOXES_COMPARED = 1000


class DetectionPlanner(Planner[Detection]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        _check_network(spec, spec.data.image_size or ())

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        model, train, rows = spec.model, spec.train, examples.rows["train"]
        if not examples.train.columns[SMALLEST_BOX].count:
            raise DataError(
                f"None of the {rows:,} training images has a box, so there is nothing to learn. Check data.annotations."
            )
        size = spec.data.image_size or image_shape_before[:2] or _default_size(examples)
        _check_network(spec, size)

        kind = model.kind or "resnet"
        pretrained = kind == "resnet" and model.pretrained and not model.function
        batch = train.batch_size or int(np.clip(rows // 64, 8, 32))
        steps = max(math.ceil(rows / batch), 16)
        epochs = train.epochs or int(np.clip((2000 if pretrained else 10_000) // (steps * batch), 9, 60))
        augment = "shift", "flip", "light"
        return Recipe.of(
            spec, kind, image_shape=(*size, 3), epochs=epochs, steps=steps, batch_size=batch, augment=augment
        )

    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> Detection:
        summary, label = examples.summary, examples.summary.columns.label
        classes, trained = grown_classes(spec, previous, summary.classes), summary.train.columns
        if isinstance(previous, Detection):
            slots = previous.slots
        else:  # There is room for half as many boxes again as the fullest image has.
            slots = FEWEST_SLOTS * (1 + int(1.5 * trained[BOX_COUNT].maximum) // FEWEST_SLOTS)
        task = Detection(
            classes=classes,
            counts=tuple(trained[label.name].categories.get(name, 0) for name in classes),
            most_objects=int(summary.overall.columns[BOX_COUNT].maximum),
            slots=spec.export.max_boxes or slots,
        )
        sample = DetectionScoring(task).truth(sample_of(examples, "train", [label], _SAMPLE_IMAGES)[0])
        return task.model_copy(update={"typical": typical_boxes(sample, task.slots)})

    def fit_threshold(self, task: Detection, truth: np.ndarray, outputs: Outputs) -> Detection:
        """Choose the threshold in the middle of those that give the best F1."""
        matches = Matches(truth, outputs)
        if not matches.right.any():
            return task
        thresholds = np.arange(LOWEST_SCORE, 1, 0.01).round(2)
        right, wrong = (
            np.array([np.sum(matches.scores[boxes] >= threshold) for threshold in thresholds])
            for boxes in (matches.right, matches.wrong)
        )
        f1 = 2 * right / (objects_in(truth).sum() + right + wrong)
        best = thresholds[f1 == f1.max()]
        return task.model_copy(update={"threshold": float(best[len(best) // 2])})


def typical_boxes(truth: np.ndarray, most: int) -> tuple[TypicalBox, ...]:
    """Choose each class's typical boxes greedily: the one that is right most often, then the best for the rest."""
    objects = truth[objects_in(truth)]
    chosen: list[TypicalBox] = []
    for index in np.unique(objects[:, CLASS]):
        every = objects[objects[:, CLASS] == index]
        boxes = every[:: math.ceil(len(every) / _BOXES_COMPARED)]
        covers = iou(boxes[:, None], boxes[None]) >= ENOUGH_IOU
        for _ in range(min(most, 2 + 2 * len(every) // len(truth))):
            if covers.any():
                best = covers.sum(axis=1).argmax()
                top, left, bottom, right = boxes[best, :4].round(4).tolist()
                share = covers[best].mean() * len(every) / len(truth)
                chosen.append((top, left, bottom, right, int(index), float(f"{min(share, 1):.4g}")))
                covers = covers & ~covers[best]
    return tuple(sorted(chosen, key=lambda box: -box[-1])[:most])


def _check_network(spec: Spec, size: tuple[int, ...]) -> None:
    if mobile_name(spec.model.backbone):
        raise SpecError(f"{spec.file.name}: the detector's backbone must be a ResNet. Remove model.backbone.")
    if spec.model.kind == "mlp":
        raise SpecError(f"{spec.file.name}: a detector needs convolutions. Set model.kind to resnet or cnn.")
    if not spec.model.function and any(side % (2 * STRIDE) for side in size):
        nearest = [2 * STRIDE * max(1, round(side / 2 / STRIDE)) for side in size]
        raise SpecError(
            f"{spec.file.name}: the detector needs a data.image_size in multiples of {2 * STRIDE}, and it is "
            f"{list(size)}. Try {nearest}."
        )


def _default_size(examples: ExamplesSummary) -> tuple[int, ...]:
    """Keep the images' proportions and never enlarge them, but try to have two cells across most small objects."""
    traits = examples.train.columns
    height, width = traits[HEIGHT].median, traits[WIDTH].median
    side = np.clip(2 * STRIDE / traits[SMALLEST_BOX].quantiles[25], _USUAL_SIDE, _MOST_SIDE)
    scale = min(1, side / math.sqrt(height * width))
    return tuple(
        int(np.clip(32 * round(scale * length / 32), _LEAST_SIDE, 2 * _MOST_SIDE)) for length in (height, width)
    )
