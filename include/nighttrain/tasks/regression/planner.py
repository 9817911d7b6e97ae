"""Fitting the scale of a regression's label."""

from nighttrain.errors import DataError, quote
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.dense.planner import DensePlanner
from nighttrain.tasks.regression.task import Regression


class RegressionPlanner(DensePlanner[Regression]):
    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> Regression:
        name = examples.summary.columns.label.name
        label = examples.summary.train.columns[name]
        if label.minimum == label.maximum:
            raise DataError(f"The label {quote(name)} is {label.mean:g} in every training row. Check data.label.")
        return Regression(mean=label.mean, deviation=label.variance**0.5)
