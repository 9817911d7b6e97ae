"""What the report shows of a classifier that gives several labels a row."""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from nighttrain.tasks.base.details import Detail, ReportTable
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.classification.metrics import PRECISION_SHARES
from nighttrain.tasks.multilabel.metrics import by_label, log_losses
from nighttrain.tasks.multilabel.task import SELECTED, MultiLabel


class MultiLabelReporting(Reporting[MultiLabel]):
    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
        weights = np.ones(len(truth)) if weights is None else weights
        (_, ours), *others = outputs.items()
        scores = {
            name: by_label(truth, ours, PRECISION_SHARES[name], weights) for name in ("precision", "recall", "f1")
        }
        scores |= {
            f"f1 of the {name}": by_label(truth, theirs, PRECISION_SHARES["f1"], weights) for name, theirs in others
        }
        rows: list[list[str | int | float | None]] = []
        for index, name in enumerate(self.task.classes):
            own = [None if np.isnan(values[index]) else float(values[index]) for values in scores.values()]
            rows.append([name, int(truth[:, index].sum()), self.task.thresholds[index], *own])
        return [ReportTable(title="By label", header=["label", "rows", "threshold", *scores], rows=rows)]

    def row_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        return log_losses(truth, outputs) * (truth != outputs[SELECTED]).any(axis=1)

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        def listed(flags: np.ndarray) -> str:
            return ", ".join(compress(self.task.classes, flags)) or "no label"

        pairs = zip(truth, outputs[SELECTED], strict=True)
        return [f"{listed(right)}, taken for {listed(wrong)}" for right, wrong in pairs]
