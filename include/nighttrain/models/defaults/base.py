"""What the defaults for one kind of data must provide. They import no TensorFlow."""

from abc import ABC, abstractmethod
from typing import ClassVar

from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec


class Defaults(ABC):
    description: ClassVar[str]
    """It completes "the data is ..." in a message, as "a table" does."""
    kinds: ClassVar[tuple[str, ...]] = ("mlp",)
    """The values of `model.kind` that suit this data."""
    own_keys: ClassVar[tuple[str, ...]] = ()
    """These are spec keys that only some kinds of data use. A kind that does not list one of them refuses it."""
    augmentations: ClassVar[tuple[str, ...]] = ()
    """The values of `train.augment` that suit this data."""

    @abstractmethod
    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        """Choose the recipe. It follows the data wherever the spec is silent."""

    def check(self, spec: Spec, classes: int) -> None:  # noqa: B027 - most kinds of data have nothing to check.
        """Raise what `recipe` would raise, as far as that can be told without the records."""


def kind_asked_for(spec: Spec) -> str | None:
    return spec.model.kind or (
        "resnet" if spec.model.model_fields_set & {"backbone", "pretrained", "weights"} else None
    )
