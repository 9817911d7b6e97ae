"""What the report shows of a classifier."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from nighttrain.errors import quote
from nighttrain.tasks.base.details import Chart, Detail, ReportTable, thinned_curve
from nighttrain.tasks.base.metric import rows_with_weight
from nighttrain.tasks.base.outputs import Outputs, take
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.classification.metrics import (
    PRECISION_SHARES,
    PROBABILITIES,
    by_class,
    curve,
    log_losses,
    predicted,
)
from nighttrain.tasks.classification.task import Classification

_CLASSES_IN_MATRIX = 20
_CLASSES_EASY_TO_SURVEY, _PAIRS_SHOWN = 4, 10
_MOST_CASES_IN_A_CURVE = 500_000


class ClassificationReporting(Reporting[Classification]):
    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
        rows, weights = rows_with_weight(len(truth), weights)
        truth, outputs = truth[rows], {name: take(answers, rows) for name, answers in outputs.items()}
        answered = predicted(next(iter(outputs.values())))
        present = np.union1d(truth, answered)
        details: list[Detail] = [self._by_class(truth, answered, present, weights)]
        if len(present) > 1:
            details.append(self._confusion_matrix(truth, answered, present))
        if len(present) > _CLASSES_EASY_TO_SURVEY and (truth != answered).any():
            details.insert(0, self._most_confused(truth, answered))
        if np.ptp(truth):
            details += self._curves(truth, outputs, weights)
        return details

    def row_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return log_losses(truth, outputs) * (predicted(outputs) != truth)

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        names = self.task.classes
        return [
            f"{names[right]}, taken for {names[wrong]}" for right, wrong in zip(truth, predicted(outputs), strict=True)
        ]

    def _by_class(
        self, truth: np.ndarray, answered: np.ndarray, present: np.ndarray, weights: np.ndarray
    ) -> ReportTable:
        classes, positive = self.task.classes, self.task.positive
        metrics = ["precision", "recall", "f1"]
        scores = [by_class(truth, answered, present, PRECISION_SHARES[name], weights) for name in metrics]
        rows = [
            [classes[index], int(np.sum(truth == index)), *(None if np.isnan(score) else float(score) for score in own)]
            for index, *own in zip(present, *scores, strict=True)
        ]
        title = "By class" if positive is None else f"By class; the positive one is {quote(classes[positive])}"
        return ReportTable(title=title, header=["class", "rows", *metrics], rows=rows)

    def _most_confused(self, truth: np.ndarray, answered: np.ndarray) -> ReportTable:
        names, wrong = self.task.classes, truth != answered
        pairs = Counter(zip(truth[wrong].tolist(), answered[wrong].tolist(), strict=True)).most_common(_PAIRS_SHOWN)
        return ReportTable(
            title="The most confused classes",
            header=["actual", "taken for", "rows", "share of the class"],
            rows=[[names[right], names[other], n, n / int(np.sum(truth == right))] for (right, other), n in pairs],
        )

    def _confusion_matrix(self, truth: np.ndarray, answered: np.ndarray, present: np.ndarray) -> Chart:
        classes = self.task.classes
        counts = np.bincount(truth, minlength=len(classes))[present]
        shown = np.sort(present[np.argsort(-counts, kind="stable")[:_CLASSES_IN_MATRIX]])
        return Chart(
            title="Confusion matrix" + (f" of the {len(shown)} largest classes" if len(shown) < len(present) else ""),
            kind="grid",
            x_label="predicted",
            y_label="actual",
            names=[classes[index] for index in shown],
            counts=[np.bincount(answered[truth == index], minlength=len(classes))[shown].tolist() for index in shown],
        )

    def _curves(self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray) -> list[Chart]:
        roc, precision_recall, calibration = {}, {}, {}
        for name, answers in outputs.items():
            cases = self._cases(truth, np.clip(answers[PROBABILITIES], 0, 1), weights)
            points = curve(*cases)
            recall = np.append(points.recall, 0)
            roc[name] = thinned_curve(np.append(points.false_rate, 0), recall)
            precision_recall[name] = thinned_curve(recall, np.append(points.precision, 1))
            calibration[name] = thinned_curve(*_calibration(*cases))
        return [
            Chart(
                title="ROC", kind="lines", x_label="false positive rate", y_label="recall", series=roc, diagonal=True
            ),
            Chart(
                title="Precision and recall",
                kind="lines",
                x_label="recall",
                y_label="precision",
                series=precision_recall,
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

    def _cases(self, truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give whether each case is true, its score and its weight.

        Of many classes, each pair of a row and a class is a case.
        """
        if self.task.positive is not None:
            return truth == self.task.positive, probabilities[:, self.task.positive], weights
        rows, classes = slice(None, None, max(1, probabilities.size // _MOST_CASES_IN_A_CURVE)), len(self.task.classes)
        is_true = truth[rows, None] == np.arange(classes)
        return is_true.ravel(), probabilities[rows].ravel(), weights[rows].repeat(classes)


def _calibration(is_true: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the calibration curve, as the mean score and the share of true cases in each non-empty tenth."""
    _, tenth = np.unique(np.minimum(score * 10, 9).astype(int), return_inverse=True)
    totals = np.bincount(tenth, weights)
    return np.bincount(tenth, weights * score) / totals, np.bincount(tenth, weights * is_true) / totals
