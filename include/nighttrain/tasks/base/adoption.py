"""Reading a model that was made elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


class Adoption(ABC, Generic[T]):
    def task_of(self, fitted: T, class_names: Sequence[str]) -> T:
        """Adjust a task that was fitted to the data to the model, given the model's classes if they are known."""
        return fitted

    @abstractmethod
    def interpret(self, task: T, raw: np.ndarray, logits: bool) -> Outputs:
        """Turn the model's one output, of the shape (rows, units), into the task's named outputs."""
