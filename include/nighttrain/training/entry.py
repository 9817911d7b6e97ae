"""The entry points of training. This module does not import TensorFlow, so any process can refer to them."""

from pathlib import Path

from nighttrain.tasks.signature import ModelSummary
from nighttrain.training.job import TrainingJob
from nighttrain.user_code import running_user_code, training_functions


def train_as_chief(job: TrainingJob, folder: Path) -> ModelSummary:
    """Train, and write the model's files into the folder. A machine that trains alone is the chief."""
    from nighttrain.training.fit import Trainer

    with running_user_code(job.spec.file, training_functions(job.spec)):
        return Trainer(job).fit_and_save(folder)


def train_as_assistant(job: TrainingJob) -> None:
    """Train as one of the machines other than the chief. These write nothing."""
    from nighttrain.training.fit import Trainer

    with running_user_code(job.spec.file, training_functions(job.spec)):
        Trainer(job).fit([])
