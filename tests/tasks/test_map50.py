import numpy as np
import pytest

from nighttrain.tasks.base.outputs import take
from nighttrain.tasks.detection.matching import MAP50
from nighttrain.tasks.detection.planner import typical_boxes
from nighttrain.tasks.detection.task import Detection
from nighttrain.tasks.registry import scoring_of
from tests.tasks.reference import pycocotools_map50


def world(seed, images=60, blur=0.04, objects=8, classes=4):
    """Crowded images, with crowds and empty ones; and boxes that are near, repeated, misnamed or tied in score."""
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 0.6, (images, objects, 2))
    names = np.where(random.random((images, objects)) < 0.6, random.integers(0, classes, (images, objects)), -1)
    names[::9] = -1
    crowds = random.random(names.shape) < 0.1
    truth = np.dstack([corners, corners + random.uniform(0.15, 0.4, corners.shape), names, crowds])
    found = np.tile(truth, (1, 3, 1))
    boxes = found[..., :4] + random.normal(0, blur, found[..., :4].shape)
    boxes[..., 2:] = np.maximum(boxes[..., 2:], boxes[..., :2] + 0.01)
    unsure = (found[..., 4] < 0) | (random.random(found.shape[:2]) < 0.1)
    said = np.where(unsure, random.integers(0, classes + 1, unsure.shape), found[..., 4]).astype(np.int32)
    scores = (random.random(unsure.shape) * np.where(unsure, 0.5, 1)).round(2) * (random.random(unsure.shape) < 0.6)
    return truth, {"boxes": boxes.astype(np.float32), "classes": said, "scores": scores.astype(np.float32)}


@pytest.mark.parametrize(("seed", "blur"), [(0, 0.01), (1, 0.04), (2, 0.04), (3, 0.08), (4, 0.3)])
def test_map50_is_that_of_pycocotools(seed, blur):
    truth, outputs = world(seed, blur=blur)
    assert MAP50.value(truth, outputs) == pytest.approx(pycocotools_map50(truth, outputs), abs=1e-9)


def test_the_standard_error_is_that_of_drawing_other_images():
    truth, outputs = world(0, images=200)
    random = np.random.default_rng(0)
    draws = (random.integers(0, 200, 200) for _ in range(150))
    spread = np.std([MAP50.value(truth[rows], take(outputs, rows)) for rows in draws])
    assert MAP50.influence(truth, outputs).std() / 200**0.5 == pytest.approx(spread, rel=0.2)


def test_no_objects_give_no_score_and_no_boxes_give_zero():
    truth, outputs = world(0)
    assert np.isnan(MAP50.value(truth[:1], take(outputs, slice(1))))
    silent = outputs | {"scores": outputs["scores"] * 0}
    assert (MAP50.value(truth, silent), MAP50.influence(truth, silent).any()) == (0, False)


def test_the_trivial_model_finds_objects_that_are_always_in_one_place_and_no_others():
    truth, _ = world(0, images=200)
    still = truth.copy()
    still[:, 1:, 4], still[:, 0] = -1, [0.2, 0.2, 0.5, 0.6, 1, 0]

    def score(of):
        task = Detection(classes=tuple("abcd"), counts=(1,) * 4, most_objects=8, typical=typical_boxes(of[:100], 100))
        return MAP50.value(of[100:], scoring_of(task).trivial(100))

    assert (score(still), score(truth) < 0.1) == (1, True)


def test_models_are_compared_on_the_classes_that_both_know():
    truth, outputs = world(0)
    old = Detection(classes=("b", "a"), counts=(1, 1), most_objects=8)
    new = Detection(classes=("a", "b", "c", "d", "e"), counts=(1,) * 5, most_objects=8)
    shared = scoring_of(new).shared_with(old)
    truth[..., 4] = np.where(truth[..., 4] < 2, truth[..., 4], -1)
    swapped = {**outputs, "classes": 1 - outputs["classes"] % 2, "scores": outputs["scores"] * (outputs["classes"] < 2)}
    scores = [MAP50.value(truth, shared.narrowed(*model)) for model in ((outputs, new), (swapped, old))]
    assert (shared.task.classes, scores[0], scores[0] > 0.3) == (("a", "b"), scores[1], True)


def test_a_file_that_loses_or_moves_boxes_does_not_answer_the_same():
    task, (_, outputs) = Detection(classes=("a",), counts=(1,), most_objects=8, threshold=0.1), world(0)
    outputs["count"] = np.zeros(60)
    changes = [
        {"scores": outputs["scores"] * 0.995},
        {"scores": outputs["scores"] / 2},
        {"boxes": outputs["boxes"] + 0.3},
    ]
    nearly, lost, moved = (scoring_of(task).same_answers(outputs, outputs | change, 16).mean() for change in changes)
    assert (nearly, lost < 0.8, moved < 0.5) == (1, True, True)
