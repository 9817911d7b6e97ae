"""Choosing the classes and the thresholds of a classifier that gives several labels a row."""

from collections.abc import Sequence

import numpy as np

from nighttrain.errors import DataError, SpecError, listing, quote
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.planner import grown_classes
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.classification.metrics import PROBABILITIES
from nighttrain.tasks.classification.planner import fitted_threshold
from nighttrain.tasks.dense.planner import DensePlanner
from nighttrain.tasks.multilabel.task import MultiLabel

_FEWEST_ROWS_FOR_A_THRESHOLD = 10


class MultiLabelPlanner(DensePlanner[MultiLabel]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        super().check(spec, schema, classes)
        for key, value in {
            "evaluate.positive": spec.evaluate.positive,
            "train.class_weights": spec.train.class_weights,
        }.items():
            if value:
                raise SpecError(
                    f"{spec.file.name}: {key} is for one label a row, and these rows have several. Remove it. To give "
                    "rare labels more say, set evaluate.metric: f1, which fits a threshold for each label."
                )

    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> MultiLabel:
        summary, label = examples.summary, examples.summary.columns.label.name
        trained = summary.train.columns[label].categories
        if len(trained) < 2:
            raise DataError(
                f"The training rows have {'only the label ' + listing(trained) if trained else 'no label'} in "
                f"{quote(label)}, and there must be at least two. Check data.label and data.label_separator."
            )
        classes = grown_classes(spec, previous, summary.classes)
        self.check(spec, summary.columns, classes)
        asked = spec.evaluate.threshold
        if asked is None:
            aim = ("f1" if spec.evaluate.metric in ("f1", "precision", "recall") else "micro_f1", 1.0)
        else:
            aim = ("precision", asked.precision) if asked.precision else ("recall", asked.recall or 0)
        return MultiLabel.model_validate(
            {
                "classes": classes,
                "shares": [trained.get(name, 0) / summary.train.rows for name in classes],
                "thresholds": [(asked and asked.value) or 0.5] * len(classes),
                "aim": None if asked and asked.value else aim,
                "separator": spec.data.label_separator or ";",
            }
        )

    def fit_threshold(self, task: MultiLabel, truth: np.ndarray, outputs: Outputs) -> MultiLabel:
        """For micro F1, one threshold for all classes is best in theory, and is the least prone to overfitting."""
        if task.aim is None or not truth.any():
            return task
        (metric, wanted), scores = task.aim, outputs[PROBABILITIES]
        aim = ("f1" if metric == "micro_f1" else metric, wanted)
        thresholds = np.full(len(task.classes), fitted_threshold(aim, truth.ravel(), scores.ravel()))
        if metric != "micro_f1":
            for index in np.flatnonzero(truth.sum(axis=0) >= _FEWEST_ROWS_FOR_A_THRESHOLD):
                thresholds[index] = fitted_threshold(aim, truth[:, index], scores[:, index])
        return task.model_copy(update={"thresholds": tuple(thresholds.tolist())})
