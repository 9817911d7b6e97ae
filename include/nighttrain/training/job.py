"""All that one training needs, in a form that can be handed to another process."""

from dataclasses import dataclass
from pathlib import Path

from nighttrain.data.examples import Examples
from nighttrain.spec import Spec
from nighttrain.tasks.signature import ModelSummary, Signature
from nighttrain.training.recipe import Recipe


@dataclass(frozen=True)
class WarmStart:
    folder: Path
    model: ModelSummary


@dataclass(frozen=True)
class Job:
    spec: Spec
    examples: Examples
    signature: Signature
    recipe: Recipe
    backbone: Path | None
    warm_start: WarmStart | None
    folder: Path
    """Where the model's files go."""
    checkpoint_key: str
    tensorboard_key: str

    def run(self) -> ModelSummary:
        from nighttrain.training.fit import fit

        return fit(self)
