"""Numbers go to the stacked layer as they are."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from nighttrain.features.base import MISSING_INTEGER
from nighttrain.features.encoder import Compact, Encoder, FittingData, Scaling, Tensors
from nighttrain.features.number.scaling import fit_scaling
from nighttrain.features.schema import Input


class NumberEncoder(Encoder):
    gives_numbers: ClassVar[bool] = True

    numbers: tuple[Scaling, ...]

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        """The records hold a column of whole numbers as int64."""
        if values.dtype == tf.float32:
            return values
        return tf.where(tf.equal(values, MISSING_INTEGER), np.nan, tf.cast(values, tf.float32))

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        return cls(numbers=tuple(fit_scaling(item.name, data.sample[item.name], data.quantile_bins) for item in inputs))

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        return lambda raw: Compact(numbers={scaling.input: raw[scaling.input] for scaling in self.numbers})

    def scalings(self) -> Sequence[Scaling]:
        return self.numbers
