"""Which found boxes are right, and the mean average precision that follows, by the rules of COCO's evaluation.

Edges are top, left, bottom and right, as shares of the image. The truth of some images is an array of the shape
(images, boxes, 6): four edges, the class, and 1 for a crowd. A class of -1 is padding, as a score of 0 is in outputs.
"""

from dataclasses import dataclass

import numpy as np

from nighttrain.tasks.base.metric import Metric, unweighted
from nighttrain.tasks.base.outputs import Outputs

BOXES, CLASSES, SCORES, COUNT = "boxes", "classes", "scores", "count"
CLASS, CROWD = 4, 5
ENOUGH_IOU = 0.5

_RECALLS = np.linspace(0, 1, 101)


def iou(first: np.ndarray, second: np.ndarray, crowd: np.ndarray | bool = False) -> np.ndarray:
    """Compute the intersection over union. Where the second box is a crowd, give the share of the first inside it."""

    def area(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.maximum(high - low, 0).prod(axis=-1)

    shared = area(np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:4], second[..., 2:4]))
    own, other = (area(boxes[..., :2], boxes[..., 2:4]) for boxes in (first, second))
    return shared / np.maximum(np.where(crowd, own, own + other - shared), 1e-12)


def objects_in(truth: np.ndarray) -> np.ndarray:
    """Mark the entries that are objects to be found, and neither padding nor a crowd."""
    return (truth[..., CLASS] >= 0) & (truth[..., CROWD] == 0)


@dataclass(frozen=True)
class Ranking:
    """The boxes found of one class in all images, the most confident first."""

    images: np.ndarray
    scores: np.ndarray
    right: np.ndarray
    objects: np.ndarray
    """The number of objects in each image."""

    @property
    def precision(self) -> np.ndarray:
        return np.cumsum(self.right) / np.arange(1, len(self.right) + 1)

    @property
    def recall(self) -> np.ndarray:
        return np.cumsum(self.right) / self.objects.sum()

    def average_precision(self) -> float:
        """Return the mean, over 101 levels of recall, of the best precision at that recall or beyond."""
        best = np.append(np.maximum.accumulate(self.precision[::-1])[::-1], 0)
        return float(best[np.searchsorted(self.recall, _RECALLS)].mean())

    def influence(self) -> np.ndarray:
        """Give each image's influence. A box counts in the precision at its own rank and at each later right box."""
        ranks, precision, total = np.arange(1, len(self.right) + 1), self.precision, self.objects.sum()
        gained, diluted = (np.cumsum((self.right * w / ranks)[::-1])[::-1] for w in (1, precision))
        of_boxes = np.bincount(self.images, self.right * (precision + gained) - diluted, len(self.objects))
        return (of_boxes - self.objects * (self.right * precision).sum() / total) * len(self.objects) / total


class Matches:
    """In each image, by falling score, a box takes the free object of its class that it overlaps most, if enough."""

    def __init__(self, truth: np.ndarray, outputs: Outputs) -> None:
        self._truth, self._classes, self.scores = truth, outputs[CLASSES], outputs[SCORES]
        self.right = np.zeros(self.scores.shape, bool)
        self.wrong = np.zeros(self.scores.shape, bool)
        """A box in a crowd is neither right nor wrong."""
        self.found_at = np.zeros(truth.shape[:2])
        """For each object, the score of its box; 0 if it has none."""
        crowds = truth[..., CROWD] > 0
        for slots in np.argsort(-self.scores, axis=1, kind="stable").T:  # One box of every image at a time.
            rows = np.flatnonzero(self.scores[np.arange(len(slots)), slots] > 0)
            if not len(rows):
                break
            at = rows, slots[rows]
            overlap = iou(outputs[BOXES][at][:, None].astype(np.float64), truth[rows], crowds[rows])
            near = (overlap >= ENOUGH_IOU) & (truth[rows, :, CLASS] == self._classes[at][:, None])
            free = near & ~crowds[rows] & (self.found_at[rows] == 0)
            self.right[at] = hit = free.any(axis=1)
            self.wrong[at] = ~hit & ~(near & crowds[rows]).any(axis=1)
            self.found_at[rows[hit], (overlap * free).argmax(axis=1)[hit]] = self.scores[at][hit]

    def by_class(self) -> dict[int, Ranking]:
        """Rank the boxes of each class that has objects among these images."""
        objects, rankings = objects_in(self._truth), {}
        for index in np.unique(self._truth[objects, CLASS]).astype(int).tolist():
            images, slots = np.nonzero((self._classes == index) & (self.right | self.wrong))
            order = np.argsort(-self.scores[images, slots], kind="stable")
            at = images[order], slots[order]
            counts = (objects & (self._truth[..., CLASS] == index)).sum(axis=1)
            rankings[index] = Ranking(at[0], self.scores[at], self.right[at], counts)
        return rankings


def class_scores(truth: np.ndarray, outputs: Outputs, classes: int) -> np.ndarray:
    """Return, for each object and class, the highest score of a predicted box of that class that covers the object."""
    images, entries = np.nonzero(objects_in(truth))
    covering = iou(outputs[BOXES][images], truth[images, entries, None]) >= ENOUGH_IOU
    objects, slots = np.nonzero(covering)
    found = images[objects], slots
    scores = np.zeros((len(images), classes))
    np.maximum.at(scores, (objects, outputs[CLASSES][found]), outputs[SCORES][found])
    return scores


def _map50(truth: np.ndarray, outputs: Outputs) -> float:
    values = [ranking.average_precision() for ranking in Matches(truth, outputs).by_class().values()]
    return float(np.mean(values)) if values else np.nan


def _map50_influence(truth: np.ndarray, outputs: Outputs) -> np.ndarray:
    return np.mean([ranking.influence() for ranking in Matches(truth, outputs).by_class().values()], axis=0)


def _object_count(truth: np.ndarray) -> float:
    return float(objects_in(truth).sum())


MAP50 = Metric(unweighted(_map50), unweighted(_map50_influence), cases=_object_count)
