"""What the report shows of a classifier."""

from collections.abc import Mapping, Sequence

import numpy as np

from nighttrain.errors import quote
from nighttrain.tasks.base.details import Chart, Detail, ReportTable, thinned_curve
from nighttrain.tasks.base.metric import Outputs
from nighttrain.tasks.classification.metrics import PROBABILITIES, SAID_WEIGHTS, by_class, curve, predicted

_CLASSES_IN_MATRIX = 20


def class_details(
    classes: Sequence[str], positive: int | None, truth: np.ndarray, outputs: Mapping[str, Outputs]
) -> list[Detail]:
    said = predicted(next(iter(outputs.values())))
    present = np.union1d(truth, said)
    scores = [by_class(truth, said, present, SAID_WEIGHTS[name]) for name in ("precision", "recall", "f1")]
    counts = np.bincount(truth, minlength=len(classes))[present]
    rows = [
        [classes[k], int(count), *(None if np.isnan(score) else float(score) for score in own)]
        for k, count, *own in zip(present, counts, *scores, strict=True)
    ]
    details: list[Detail] = [
        ReportTable(
            title="By class" + ("" if positive is None else f"; the positive one is {quote(classes[positive])}"),
            header=["class", "rows", "precision", "recall", "f1"],
            rows=rows,
        )
    ]
    if len(present) < 2:
        return details
    shown = np.sort(present[np.argsort(-counts, kind="stable")[:_CLASSES_IN_MATRIX]])
    details.append(
        Chart(
            title="Confusion matrix" + (f" of the {len(shown)} largest classes" if len(shown) < len(present) else ""),
            kind="grid",
            x_label="predicted",
            y_label="actual",
            names=[classes[k] for k in shown],
            counts=[np.bincount(said[truth == k], minlength=len(classes))[shown].tolist() for k in shown],
        )
    )
    if not np.ptp(truth):
        return details

    roc, precision_recall, calibration = {}, {}, {}
    for name, answers in outputs.items():
        probabilities = np.clip(answers[PROBABILITIES], 0, 1)
        if positive is None:  # Every pair of a row and a class is one case.
            rows_used = slice(None, None, max(1, probabilities.size // 500_000))
            is_true = (truth[rows_used, None] == np.arange(len(classes))).ravel()
            score = probabilities[rows_used].ravel()
        else:
            is_true, score = truth == positive, probabilities[:, positive]
        points = curve(is_true, score)
        recall = np.append(points.recall, 0)
        roc[name] = thinned_curve(np.append(points.false_rate, 0), recall)
        precision_recall[name] = thinned_curve(recall, np.append(points.precision, 1))
        calibration[name] = thinned_curve(*_calibration(is_true, score))
    return [
        *details,
        Chart(title="ROC", kind="lines", x_label="false positive rate", y_label="recall", series=roc, diagonal=True),
        Chart(
            title="Precision and recall", kind="lines", x_label="recall", y_label="precision", series=precision_recall
        ),
        Chart(
            title="Calibration",
            kind="lines",
            x_label="probability",
            y_label="share true",
            series=calibration,
            diagonal=True,
        ),
    ]


def _calibration(is_true: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each tenth of the range that has any, the mean of the scores and the share of their cases that are true."""
    _, tenth = np.unique(np.minimum(score * 10, 9).astype(int), return_inverse=True)
    return np.bincount(tenth, score) / np.bincount(tenth), np.bincount(tenth, is_true) / np.bincount(tenth)
