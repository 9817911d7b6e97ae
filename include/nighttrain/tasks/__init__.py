"""The kinds of problem. Only `tasks.models` imports TensorFlow.

To add a task: write a `Task` and its `Head`, name it in TASKS and AnyTask, and give it a line in `spec/tasks.py`.
"""

from typing import Annotated

from pydantic import Field

from nighttrain.tasks.base.metric import Outputs
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.detection.task import Detection
from nighttrain.tasks.generation.task import Generation
from nighttrain.tasks.regression.task import Regression

__all__ = ["TASKS", "AnyTask", "Outputs", "Task"]

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "detection": Detection,
    "generation": Generation,
}
AnyTask = Annotated[Classification | Regression | Detection | Generation, Field(discriminator="kind")]
