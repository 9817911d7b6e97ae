"""Telling from a model's answers that classes have traded their names in the data."""

from collections.abc import Sequence

import numpy as np

_FEWEST_CASES = 3
_ERRORS = 4


def exchanged_classes(classes: Sequence[str], labels: np.ndarray, scores: np.ndarray) -> dict[str, str]:
    """Map each label that seems to stand for another class to the model's name for that class.

    `labels` holds a class index for each case, and `scores` the model's score for each case and class. A class's score
    should be highest on the cases with its own label. The classes look exchanged if it is clearly highest on another
    label, and the same holds for that label's class, and so on until the circle closes. A model that merely confuses
    one class with another closes no circle. Scores are compared within a class, so a rare class counts as any other.
    """
    counts = np.bincount(labels, minlength=len(classes))
    present = np.flatnonzero(counts >= _FEWEST_CASES)
    if len(present) < 2:
        return {}
    groups = [scores[labels == label][:, present] for label in present]
    means = np.array([group.mean(axis=0) for group in groups])
    # The variance of all cases guards against a small group that happens to agree.
    overall = scores[:, present].var(axis=0)
    variances = np.array([np.maximum(group.var(axis=0), overall) / len(group) for group in groups])

    found_under = {}
    for expected, label in enumerate(means.argmax(axis=0).tolist()):
        lead = means[label, expected] - means[expected, expected]
        if lead > _ERRORS * np.sqrt(variances[label, expected] + variances[expected, expected]):
            found_under[expected] = label
    return {
        classes[present[label]]: classes[present[expected]]
        for expected, label in found_under.items()
        if _is_in_a_circle(expected, found_under)
    }


def _is_in_a_circle(start: int, leads_to: dict[int, int]) -> bool:
    at = start
    for _ in leads_to:
        at = leads_to.get(at, -1)
        if at == start:
            return True
    return False
