"""The lookup that turns text into an index, and the layer that embeds all of a model's indices at once."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.category.android import as_android_sends
from nighttrain.features.category.portable import TEXT_BYTES, as_padded_bytes

EMBEDDING_SIZE = 8

# A hash is a weighted sum of the bytes, which stays within an int32. Two texts agree on all four about once in 10^18.
_HASH_FACTORS = np.random.default_rng(0).integers(1, 2**31 // (255 * TEXT_BYTES), (4, TEXT_BYTES), np.int32)


class Lookup:
    """Turns text into int32 indices. The values get those after `unknown`, and any other text gets `unknown`."""

    def __init__(self, values: Sequence[str], unknown: int) -> None:
        self._values, self._unknown = [value.encode() for value in values], unknown
        indices = list(range(unknown + 1, unknown + 1 + len(values)))
        entries = dict(zip([*map(as_android_sends, self._values), *self._values], indices * 2, strict=True))
        initializer = tf.lookup.KeyValueTensorInitializer(list(entries), tf.constant(list(entries.values()), tf.int64))
        self.table = tf.lookup.StaticHashTable(initializer, unknown)

    def __call__(self, text: tf.Tensor) -> tf.Tensor:
        """Look up strings, from Python or from Android, or the padded bytes that a portable file takes."""
        if text.dtype == tf.string:
            return tf.cast(self.table.lookup(text), tf.int32)
        # TFLite has no table for bytes. So the text's hashes are compared with those of every value.
        known = (as_padded_bytes(self._values).astype(np.int64) @ _HASH_FACTORS.T).astype(np.int32)
        hashes = tf.reduce_sum(tf.cast(text, tf.int32)[:, None, :] * _HASH_FACTORS, axis=2)
        matches = tf.reduce_min(tf.cast(tf.equal(hashes[:, None, :], known), tf.int32), axis=2)
        positions = np.arange(1, len(known) + 1, dtype=np.int32)
        return tf.reduce_max(matches * positions, axis=1) + self._unknown


class SharedEmbedding(keras.layers.Layer):
    """All columns share one table, so the model needs one op where it would need one for each column."""

    def __init__(self, size: int, **options: Any) -> None:
        super().__init__(**options)
        self.table = self.add_weight(shape=(size, EMBEDDING_SIZE), initializer="uniform", name="embeddings")

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.gather(self.table.value, indices), [-1, indices.shape[1] * EMBEDDING_SIZE])
