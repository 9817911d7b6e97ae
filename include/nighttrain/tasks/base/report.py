"""What the report and TensorBoard show of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
from PIL.Image import Image

from nighttrain.features.base import Feed
from nighttrain.tasks.base.details import Detail
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Reporting(ABC, Generic[T]):
    task: T

    curves: ClassVar[dict[str, dict[str, str]]] = {"Loss in training": {"training": "loss", "validation": "val_loss"}}
    """The charts of a training, by title. Each maps the names of its lines to their keys in the history."""

    @abstractmethod
    def details(
        self, truth: np.ndarray, outputs: Mapping[str, Outputs], weights: np.ndarray | None = None
    ) -> list[Detail]:
        """Make the tables, charts and pictures for some named models. The first is the candidate."""

    def row_errors(self, truth: np.ndarray, outputs: Outputs) -> np.ndarray:
        """Return each row's error. It is 0 for a right answer, and where no single answer can be called wrong."""
        return np.zeros(len(truth))

    def worst_rows(self, truth: np.ndarray, outputs: Outputs, most: int) -> np.ndarray:
        """Return the indices of the rows with the largest errors. Rows without an error are never included."""
        errors = np.nan_to_num(self.row_errors(truth, outputs))
        return np.argsort(-errors, kind="stable")[: min(most, np.count_nonzero(errors))]

    def captions(self, truth: np.ndarray, outputs: Outputs) -> list[str]:
        """Say what is wrong with the answer for each of the `worst_rows`."""
        return [""] * len(truth)

    def illustrated(self, images: Sequence[Image], truth: np.ndarray, outputs: Outputs | None) -> Sequence[Image]:
        """Draw on the rows' images whatever can be drawn of their labels and of a model's answers."""
        return images

    def showcase(self, run: Callable[[Feed], Outputs]) -> Image | None:
        """Make a picture of what a model does with inputs that are the same in every epoch and on every night."""
        return None
