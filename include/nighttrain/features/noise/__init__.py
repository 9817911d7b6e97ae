"""Noise: the random input from which a generator starts. No column holds it."""

import numpy as np
import pyarrow as pa

from nighttrain.features.base import InputType, Snippet
from nighttrain.features.noise.normal import fixed_normal
from nighttrain.features.schema import Input


class NoiseType(InputType):
    name = "noise"
    dtype = "float32"
    meaning = "random numbers from the standard normal distribution"
    encoder = "nighttrain.features.noise.encoder:NoiseEncoder"

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        """A row's noise follows from its number, so every model that is compared gets the same."""
        return fixed_normal(row_numbers, *item.shape)

    def python_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"np.random.default_rng().standard_normal((1, {item.shape[0]}), np.float32)")

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet(f"Random().run {{ arrayOf(FloatArray({item.shape[0]}) {{ nextGaussian().toFloat() }}) }}")
