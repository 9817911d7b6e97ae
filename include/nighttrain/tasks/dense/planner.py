"""Planning a classification or a regression. `models/defaults` has the recipe for each kind of data."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TypeVar

from nighttrain.errors import SpecError
from nighttrain.features.registry import without_bulky
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.defaults.base import kind_asked_for
from nighttrain.models.defaults.registry import ALL_DEFAULTS, defaults_for
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec
from nighttrain.tasks.base.planner import Planner
from nighttrain.tasks.base.task import Task

T = TypeVar("T", bound=Task)


class DensePlanner(Planner[T]):
    def check(self, spec: Spec, schema: Schema, classes: Sequence[str]) -> None:
        _check_keys(spec, schema)
        defaults_for(schema).check(spec, len(classes))

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        _check_keys(spec, examples.columns)
        recipe = defaults_for(examples.columns).recipe(spec, examples, image_shape_before)
        return recipe.model_copy(update={"quantiles": spec.model.quantiles})


def _check_keys(spec: Spec, schema: Schema) -> None:
    """Refuse the keys that are meant for another kind of data."""
    chosen, kind = defaults_for(schema), kind_asked_for(spec)

    def refusal(key: str, meant_for: str) -> SpecError:
        return SpecError(
            f"{spec.file.name}: {key} is for {meant_for}, and the data is {chosen.description}. Remove it."
        )

    if spec.model.quantiles is not None and not without_bulky(schema.features):
        raise refusal("model.quantiles", "tables")
    if "integer" in (spec.export.quantization or ()) and without_bulky(schema.features):
        raise SpecError(
            f"{spec.file.name}: the variant integer is for a model that sees only images, audio or sensor windows. "
            "Other columns need floats or text. Use int8 in export.quantization."
        )
    for other in ALL_DEFAULTS:
        if kind in other.kinds and kind not in chosen.kinds:
            raise refusal(f"a model of kind {kind}", other.description)
        for key in other.own_keys:
            if attrgetter(key)(spec) and key not in chosen.own_keys:
                raise refusal(key, other.description)
        for name in spec.train.augment or ():
            if name in other.augmentations and name not in chosen.augmentations:
                raise refusal(f"{name} in train.augment", other.description)
