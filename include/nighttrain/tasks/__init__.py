"""The kinds of problem. Only `tasks.models` imports TensorFlow.

To add a task: write a `Task` and its `Head`, name it in TASKS and AnyTask, and give it a line in `spec/tasks.py`.
"""

from typing import Annotated

from pydantic import Field

from nighttrain.tasks.base import Outputs, Task
from nighttrain.tasks.classification import Classification
from nighttrain.tasks.detection import Detection
from nighttrain.tasks.generation import Generation
from nighttrain.tasks.regression import Regression

__all__ = ["TASKS", "AnyTask", "Outputs", "Task"]

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "detection": Detection,
    "generation": Generation,
}
AnyTask = Annotated[Classification | Regression | Detection | Generation, Field(discriminator="kind")]
