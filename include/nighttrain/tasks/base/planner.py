"""Deciding what to train: the defaults of a task, and its stored state."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Generic, TypeVar

import numpy as np

from nighttrain.features.category.class_names import in_natural_order, is_among, removed_classes
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesArtifact, ExamplesSummary
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


class Planner(ABC, Generic[T]):
    @abstractmethod
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        """Refuse what training would refuse, as far as a first look at the data can tell."""

    @abstractmethod
    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        """Choose the training recipe. By default it keeps the baseline's image shape, since an app relies on that."""

    @abstractmethod
    def fit(self, spec: Spec, examples: ExamplesArtifact, previous: Task | None, recipe: Recipe) -> T:
        """Make the task of a new model. `previous` is the baseline's, which may be of another kind."""

    def calibrate(self, spec: Spec, task: T, truth: np.ndarray, outputs: Outputs) -> T:
        """Return the task with a correction of the trained model's outputs, if one helps on the validation split."""
        return task

    def fit_threshold(self, task: T, truth: np.ndarray, outputs: Outputs) -> T:
        """Complete the task with the threshold that suits the calibrated outputs on the validation split."""
        return task


def grown_classes(spec: Spec, previous: Task | None, present: Collection[str]) -> tuple[str, ...]:
    """Return the run's classes.

    The baseline's classes keep their order, unless the spec removes them or the data has none of them.
    """
    known = previous.class_names if previous and previous.name_in_spec == spec.task else ()
    known = [name for name in known if not is_among(name, removed_classes(spec.data))]
    if set(known).isdisjoint(present):
        known = ()
    return (*known, *in_natural_order(set(present) - set(known)))
