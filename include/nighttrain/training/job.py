"""All that one training needs, in a form that can be handed to another process."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nighttrain.errors import StageError
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.signature import ModelSummary, Signature

stop_soon = threading.Event()
"""Set it, as on SIGTERM, and training stores a checkpoint after the steps under way and raises Preempted."""


class Preempted(StageError):
    """Training was told to stop, and has stored a checkpoint."""


class Rank(NamedTuple):
    """Of this machine among those that train together. The first is the chief."""

    number: int = 0
    machines: int = 1


ALONE = Rank()


@dataclass(frozen=True)
class WarmStart:
    folder: Path
    model: ModelSummary


@dataclass(frozen=True)
class TrainingJob:
    spec: Spec
    examples: ExamplesArtifact
    signature: Signature
    recipe: Recipe
    backbone: Path | None
    warm_start: WarmStart | None
    checkpoint_key: str
    tensorboard_key: str
    place: Rank = ALONE

    def run(self, folder: Path) -> ModelSummary:
        """As the chief, which writes the model's files into the folder."""
        from nighttrain.training.fit import fit

        return fit(self, folder)

    def assist(self) -> None:
        """As one of the other machines, which write nothing."""
        from nighttrain.training.fit import assist

        assist(self)
