"""Everything that one training needs, in a form that can be passed to another process."""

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
"""When this is set, as on SIGTERM, training ends its current steps, stores a checkpoint and raises Preempted."""


class Preempted(StageError):
    """Training was told to stop, and has stored a checkpoint."""


class Rank(NamedTuple):
    """The position of this machine among those that train together. The first is the chief."""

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
    rank: Rank = ALONE
