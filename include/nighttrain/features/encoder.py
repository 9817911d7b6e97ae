"""What a feature type's Keras encoder must provide.

Encoding has two halves, and the SavedModel holds both. `compact` turns raw inputs into something that is cheap to
store, such as an index for a word, so training applies it once and caches the result. `expand` widens that inside
the Keras model, where it may have weights to learn.

A table can have thousands of columns, and a layer for each would be slow. So an encoder can also hand over single
numbers and indices, which the preprocessor stacks for all types and encodes in one layer each.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import tensorflow as tf

from nighttrain.features.base import Feed
from nighttrain.features.schema import Input
from nighttrain.features.statistics import Statistics
from nighttrain.features.text.settings import TextSettings
from nighttrain.store import Record

Tensors = Mapping[str, tf.Tensor]

LARGEST_SCORE = 1e6

COLUMNS_BRANCH = "columns"
"""The features of this branch are flat vectors, which go into the dense layers side by side."""


@dataclass(frozen=True)
class FittingData:
    """What an encoder may learn from. All of it comes from the training split."""

    statistics: Statistics
    sample: Feed
    """Raw inputs of many training rows, for the encoders that set `gives_numbers` or `needs_sample`."""
    quantile_bins: int
    timezone: str
    augmentations: tuple[str, ...]
    text: TextSettings = field(default_factory=TextSettings)
    horizon: int = 0
    """The number of steps to forecast, if the rows are windows of time series."""


@dataclass(frozen=True)
class Compact:
    """The compact form of some inputs. Each tensor has one entry for each row."""

    numbers: Tensors = field(default_factory=dict)
    """One float32 for each of the encoder's `scalings`, by the name of its input. NaN stands for missing."""
    indices: Sequence[tf.Tensor] = ()
    """One int32 for each of the encoder's `vocabulary_sizes`. They are embedded."""
    tensors: Tensors = field(default_factory=dict)
    """One for each of the encoder's `keras_inputs`."""


class Scaling(Record):
    """How the stacked layer encodes one number. `features/number/scaling.py` fits it."""

    input: str
    centre: float
    scale: float
    edges: tuple[float, ...]
    """The quantiles, as z-scores."""
    means: tuple[float, ...]
    """The mean of the ramp between each edge and the next."""
    flagged: bool
    """Whether the number was ever missing, and so gets a flag."""
    lowest: float = -LARGEST_SCORE
    highest: float = LARGEST_SCORE
    """The z-scores are clipped to the range that they had in training, beyond which a network only guesses."""


class Encoder(Record):
    """Encodes all of a model's inputs of one type. Its fields are what was fitted, and are stored with the model."""

    branch: ClassVar[str] = COLUMNS_BRANCH
    """The part of the network that takes what `expand` gives."""
    gives_numbers: ClassVar[bool] = False
    """Whether it hands one number for each input to the stacked layer."""
    needs_sample: ClassVar[bool] = False
    """Whether `fit` needs a sample of its inputs, although it gives no numbers."""
    learns_from_data: ClassVar[bool] = True
    """If so, a warm start keeps the baseline's encoder, since the weights mean nothing without it."""

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        """Turn a column, as it is parsed from the records, into the raw input that a caller would give."""
        return values

    @classmethod
    def from_portable(cls, values: tf.Tensor) -> tf.Tensor:
        """Turn the tensor that a portable file takes into one that `compact` takes."""
        return values

    @classmethod
    @abstractmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self: ...

    @abstractmethod
    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        """Make the first half. A SavedModel must own any lookup tables, so add those to `resources`."""

    def scalings(self) -> Sequence[Scaling]:
        return ()

    def vocabulary_sizes(self) -> Sequence[int]:
        return ()

    def keras_inputs(self) -> dict[str, Any]:
        """One `keras.Input` for each of the compact `tensors`."""
        return {}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        """Make the second half: the Keras tensors that the network gets for the encoder's `keras_inputs`."""
        return []

    def augment(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        """Vary a training batch of compact inputs at random. The result must depend only on the seed."""
        return batch

    def sounds(self, batch: Tensors) -> tuple[tf.Tensor, int] | None:
        """Return the samples and their rate, if a batch of compact inputs can be listened to."""
        return None
