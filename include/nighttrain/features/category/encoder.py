"""A category is looked up in a vocabulary, and its index is embedded."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from nighttrain.features.category.layers import Lookup
from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.schema import Input


class CategoryEncoder(Encoder):
    vocabularies: dict[str, tuple[str, ...]]
    """The values of each input, from index 1. Index 0 is for all others. The empty text stands for missing."""

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        fewest_rows = 5 if data.statistics.rows >= 200 else 2
        vocabularies = {}
        for item in inputs:
            counts = data.statistics.columns[item.column].categories
            vocabularies[item.name] = ("", *sorted(value for value, count in counts.items() if count >= fewest_rows))
        return cls(vocabularies=vocabularies)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        lookups = {name: Lookup(values, unknown=0) for name, values in self.vocabularies.items()}
        resources.extend(lookup.table for lookup in lookups.values())
        return lambda raw: Compact(indices=[lookup(raw[name]) for name, lookup in lookups.items()])

    def vocabulary_sizes(self) -> Sequence[int]:
        return [len(values) + 1 for values in self.vocabularies.values()]
