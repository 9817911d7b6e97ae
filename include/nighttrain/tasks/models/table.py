"""Tables: their preprocessing, and the default network.

A number becomes three things: a robust z-score, softly clipped so that no outlier can swamp the rest; a flag, if it
is ever missing; and its place among its quantiles, one ramp for each, which lets a small network find thresholds as
a tree would. A category becomes an embedding. A date becomes a number and three categories.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.date.layers import PART_SIZES, calendar_parts, clock_changes
from nighttrain.features.inputs import MISSING_INTEGER, Feed
from nighttrain.features.statistics import Statistics
from nighttrain.models.preprocessor import Preprocessor, Tensors
from nighttrain.store import Record
from nighttrain.tasks.models.lookup import lookup_table
from nighttrain.tasks.signature import Signature

EMBEDDING_SIZE = 8

_SOFT_LIMIT = 4.0
_ALL_RAMPS = 1024
_DAY, _YEAR = 86_400, 31_556_952


class Number(Record):
    input: str
    centre: float
    scale: float
    edges: tuple[float, ...]
    """Quantiles, in z-scores."""
    means: tuple[float, ...]
    """Of the ramp between each edge and the next."""
    flagged: bool
    origin: int | None = None
    """For a date: its number is the days since this moment."""

    @classmethod
    def fit(cls, name: str, values: np.ndarray, bins: int, origin: int | None = None) -> Self:
        known = values[np.isfinite(values)].astype(np.float64) if np.isfinite(values).any() else np.zeros(1)
        low, centre, high = np.quantile(known, [0.05, 0.5, 0.95])
        scale = min(known.std(), (high - low) or np.inf) or 1
        distinct, counts = np.unique((known - centre) / scale, return_counts=True)
        if counts.max() > len(known) / 2:  # One value, often 0, would otherwise take most of the quantiles.
            counts[counts.argmax()] = max(1, (len(known) - counts.max()) // max(bins, 1))
        edges = np.quantile(distinct, np.linspace(0, 1, bins + 1), weights=counts, method="inverted_cdf")
        edges = np.unique(edges.clip(-1e6, 1e6).astype(np.float32))
        edges = edges[np.diff(edges, prepend=-np.inf) > 1e-6]
        edges = edges if len(edges) > 2 else edges[:0]
        scores = (known[:: 1 + len(known) // 10_000, None] - centre) / scale
        return cls(
            input=name,
            centre=centre,
            scale=max(scale, 1e-30),
            edges=tuple(edges.tolist()),
            means=tuple(((scores - edges[:-1]) / np.diff(edges)).clip(0, 1).mean(axis=0).tolist()),
            flagged=len(known) < len(values),
            origin=origin,
        )


class TableFront(Preprocessor):
    kind: Literal["table"] = "table"
    numbers: tuple[Number, ...]
    vocabularies: dict[str, tuple[str, ...]]
    """Index 0 is for every other value. The empty text, a missing value, is always there."""
    clock_changes: list[tuple[int, int]]

    @classmethod
    def fit(cls, signature: Signature, sample: Feed, statistics: Statistics, bins: int | None = None) -> Self:
        if bins is None:
            bins = _usual_bins(statistics.rows, sum(item.type != "category" for item in signature.inputs))
        least = 5 if statistics.rows >= 200 else 2
        numbers, vocabularies, moments = [], {}, []
        for item in signature.inputs:
            if item.type == "category":
                counts = statistics.columns[item.column].categories
                vocabularies[item.name] = ("", *sorted(value for value, count in counts.items() if count >= least))
            elif item.type == "date":
                values = sample[item.name]
                known = values != MISSING_INTEGER
                origin = int(np.median(values[known])) if known.any() else 0
                days = np.where(known, (np.where(known, values, origin) - origin) / _DAY, np.nan)
                numbers.append(Number.fit(item.name, days, bins, origin))
                moments += [origin, int(values[known].max(initial=origin)), int(values[known].min(initial=origin))]
            else:
                numbers.append(Number.fit(item.name, sample[item.name], bins))
        first, last = (int(np.clip(f(moments, default=0), 0, 100 * _YEAR)) for f in (min, max))
        changes = clock_changes(signature.timezone, first - _YEAR, last + 10 * _YEAR) if moments else []
        return cls(numbers=tuple(numbers), vocabularies=vocabularies, clock_changes=changes)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Tensors]:
        tables = {name: lookup_table(values, unknown=0) for name, values in self.vocabularies.items()}
        resources += tables.values()

        def compact(raw: Tensors) -> Tensors:
            columns, indices = [], [tf.cast(table.lookup(raw[name]), tf.int32) for name, table in tables.items()]
            for number in self.numbers:
                value = raw[number.input]
                if number.origin is not None:
                    known = tf.not_equal(value, MISSING_INTEGER)
                    seconds = tf.where(known, value, tf.constant(number.origin, tf.int64))
                    parts = calendar_parts(seconds, self.clock_changes)
                    indices += [(part + 1) * tf.cast(known, tf.int32) for part in parts]
                    value = tf.where(known, tf.cast(seconds - number.origin, tf.float32) / _DAY, np.nan)
                columns.append(value)
            tensors = {}
            if columns:
                stacked = tf.stack(columns, axis=1)
                centres, scales = np.array([(number.centre, number.scale) for number in self.numbers], np.float32).T
                tensors["numbers"] = (stacked - centres) / scales
            if indices:
                tensors["categories"] = tf.stack(indices, axis=1) + np.cumsum([0, *self._sizes[:-1]], dtype=np.int32)
            return tensors

        return compact

    def prepared(self) -> tuple[dict[str, Any], Any]:
        inputs, parts = {}, []
        if self.numbers:
            inputs["numbers"] = keras.Input((len(self.numbers),), name="numbers")
            parts.append(_Widen(self.numbers, dtype="float32", name="prepare_numbers")(inputs["numbers"]))
        if sizes := self._sizes:
            inputs["categories"] = keras.Input((len(sizes),), dtype="int32", name="categories")
            parts.append(_Embed(sum(sizes), dtype="float32", name="prepare_categories")(inputs["categories"]))
        return inputs, keras.layers.Concatenate(dtype="float32", name="prepare")(parts) if len(parts) > 1 else parts[0]

    @property
    def _sizes(self) -> list[int]:
        dates = sum(number.origin is not None for number in self.numbers)
        return [*(len(values) + 1 for values in self.vocabularies.values()), *[size + 1 for size in PART_SIZES] * dates]


def _usual_bins(rows: int, quantities: int) -> int:
    return min(max(32, rows // 400), rows // 200, 64, _ALL_RAMPS // max(quantities, 1)) if rows >= 1000 else 0


class _Widen(keras.layers.Layer):
    def __init__(self, numbers: Sequence[Number], **options: Any) -> None:
        super().__init__(**options)
        self._flagged = np.flatnonzero([number.flagged for number in numbers]).astype(np.int32)
        ramps = [
            (column, low, 1 / (high - low), mean)
            for column, number in enumerate(numbers)
            for (low, high), mean in zip(pairwise(number.edges), number.means, strict=True)
        ]
        columns, self._lows, self._slopes, self._means = np.array(ramps, np.float32).reshape(-1, 4).T
        self._columns = columns.astype(np.int32)

    def call(self, scores: tf.Tensor) -> tf.Tensor:
        missing = tf.math.is_nan(scores)
        scores = tf.clip_by_value(tf.where(missing, 0.0, scores), -1e6, 1e6)
        parts = [scores * tf.math.rsqrt(1 + tf.square(scores / _SOFT_LIMIT))]
        if len(self._flagged):
            parts.append(tf.gather(tf.cast(missing, tf.float32), self._flagged, axis=1))
        if len(self._columns):
            # Copying whole rows of the transpose takes half the time of gathering single values.
            repeated = tf.transpose(tf.gather(tf.transpose(scores), self._columns))
            ramps = (repeated - self._lows) * self._slopes
            parts.append(tf.clip_by_value(ramps, 0.0, 1.0) - self._means)
        return tf.concat(parts, axis=1)


class _Embed(keras.layers.Layer):
    """All columns share one table, which makes one op of what would be one for each column."""

    def __init__(self, size: int, **options: Any) -> None:
        super().__init__(**options)
        self.table = self.add_weight(shape=(size, EMBEDDING_SIZE), initializer="uniform", name="embeddings")

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.gather(self.table.value, indices), [-1, indices.shape[1] * EMBEDDING_SIZE])


def mlp(features: Any, hidden: Sequence[int], dropout: float) -> Any:
    for index, width in enumerate(hidden, 1):
        features = keras.layers.Dense(width, activation="relu", name=f"dense_{index}")(features)
        if dropout:
            features = keras.layers.Dropout(dropout, name=f"dropout_{index}")(features)
    return features
