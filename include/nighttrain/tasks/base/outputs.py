"""A model's named outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Outputs = Mapping[str, np.ndarray]
"""Each output has one entry for each row."""


@dataclass(frozen=True)
class OutputInfo:
    """One of a model's outputs, as the model card and the TFLite metadata describe it."""

    dtype: str
    shape: tuple[int, ...]
    """The shape of one row's value."""
    meaning: str
    holds: Literal["values", "class scores", "class flags", "class indices", "boxes", "pixels"] = "values"
    convention: str | None = None
    """What an app relies on although the type and the shape do not show it."""

    @property
    def has_one_for_each_class(self) -> bool:
        return self.holds in ("class scores", "class flags")

    def __str__(self) -> str:
        return f"{self.dtype} [{', '.join(['rows', *map(str, self.shape)])}], {self.meaning}"


def take(outputs: Outputs, rows: np.ndarray | slice) -> Outputs:
    return {name: values[rows] for name, values in outputs.items()}


def concatenate(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def finite(outputs: Outputs) -> bool:
    return all(np.isfinite(values).all() for values in outputs.values())


def short_floats(values: np.ndarray) -> list[float]:
    """Convert float32 values without the noise in their last digits: 0.1 stays 0.1, and not 0.10000000149."""
    return [float(str(value)) for value in values]
