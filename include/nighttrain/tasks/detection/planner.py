"""What follows from the training images and their boxes: the recipe, and the trivial model."""

import math

import numpy as np

from nighttrain.errors import DataError, SpecError
from nighttrain.features.boxes.cells import SMALLEST_BOX
from nighttrain.features.image.traits import HEIGHT, WIDTH
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.detection.matching import CLASS, ENOUGH_OVERLAP, iou, objects_in

STRIDE = 8
"""The side of a cell of the detector's grid, in pixels."""

TypicalBox = tuple[float, float, float, float, int, float]
"""Its edges, its class, and the share of the images in which it is right."""

_LEAST_SIDE, _USUAL_SIDE, _MOST_SIDE = 32, 224, 416
_BOXES_COMPARED = 1000


def detector_recipe(spec: Spec, examples: ExamplesSummary, before: tuple[int, ...]) -> Recipe:
    model, train, rows = spec.model, spec.train, examples.rows["train"]
    if not examples.train.columns[SMALLEST_BOX].count:
        raise DataError(
            f"None of the {rows:,} training images has a box, so there is nothing to learn. Check data.annotations."
        )
    size = spec.data.image_size or before[:2] or _size(examples)
    check_detector(spec, size)

    kind = model.kind or "resnet"
    pretrained = kind == "resnet" and model.pretrained and not model.function
    batch = train.batch_size or int(np.clip(rows // 64, 8, 32))
    steps = max(math.ceil(rows / batch), 16)
    epochs = train.epochs or int(np.clip((2000 if pretrained else 10_000) // (steps * batch), 9, 60))
    augment = "shift", "flip", "light"
    return Recipe.of(spec, kind, (*size, 3), epochs=epochs, steps=steps, batch_size=batch, augment=augment)


def check_detector(spec: Spec, size: tuple[int, ...]) -> None:
    if spec.model.kind == "mlp":
        raise SpecError(f"{spec.file.name}: a detector needs convolutions. Set model.kind to resnet or cnn.")
    if not spec.model.function and any(side % (2 * STRIDE) for side in size):
        nearest = [2 * STRIDE * max(1, round(side / 2 / STRIDE)) for side in size]
        raise SpecError(
            f"{spec.file.name}: the detector needs a data.image_size in multiples of {2 * STRIDE}, and it is "
            f"{list(size)}. Try {nearest}."
        )


def typical_boxes(truth: np.ndarray, most: int) -> tuple[TypicalBox, ...]:
    """Of each class, the box that would be right most often; then the best for those that it misses; and so on."""
    objects = truth[objects_in(truth)]
    chosen: list[TypicalBox] = []
    for index in np.unique(objects[:, CLASS]):
        every = objects[objects[:, CLASS] == index]
        boxes = every[:: math.ceil(len(every) / _BOXES_COMPARED)]
        covers = iou(boxes[:, None], boxes[None]) >= ENOUGH_OVERLAP
        for _ in range(min(most, 2 + 2 * len(every) // len(truth))):
            if covers.any():
                best = covers.sum(axis=1).argmax()
                top, left, bottom, right = boxes[best, :4].round(4).tolist()
                share = covers[best].mean() * len(every) / len(truth)
                chosen.append((top, left, bottom, right, int(index), float(f"{min(share, 1):.4g}")))
                covers = covers & ~covers[best]
    return tuple(sorted(chosen, key=lambda box: -box[-1])[:most])


def _size(examples: ExamplesSummary) -> tuple[int, ...]:
    """In the images' own proportions and no larger than they are, but with two cells across most small objects."""
    traits = examples.train.columns
    height, width = traits[HEIGHT].median, traits[WIDTH].median
    side = np.clip(2 * STRIDE / traits[SMALLEST_BOX].quantiles[25], _USUAL_SIDE, _MOST_SIDE)
    scale = min(1, side / math.sqrt(height * width))
    return tuple(
        int(np.clip(32 * round(scale * length / 32), _LEAST_SIDE, 2 * _MOST_SIDE)) for length in (height, width)
    )
