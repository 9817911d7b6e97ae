"""The lookup table that turns text into an index, and the layer that embeds all of a model's indices at once."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from nighttrain.features.category.android import as_android_sends

EMBEDDING_SIZE = 8


def lookup_table(values: Sequence[str], unknown: int) -> tf.lookup.StaticHashTable:
    """The values get the indices after `unknown`, whether they come from Python or from Android."""
    plain = [value.encode() for value in values]
    indices = list(range(unknown + 1, unknown + 1 + len(plain)))
    entries = dict(zip([*map(as_android_sends, plain), *plain], indices * 2, strict=True))
    initializer = tf.lookup.KeyValueTensorInitializer(list(entries), tf.constant(list(entries.values()), tf.int64))
    return tf.lookup.StaticHashTable(initializer, unknown)


class SharedEmbedding(keras.layers.Layer):
    """All columns share one table, so the model needs one op where it would need one for each column."""

    def __init__(self, size: int, **options: Any) -> None:
        super().__init__(**options)
        self.table = self.add_weight(shape=(size, EMBEDDING_SIZE), initializer="uniform", name="embeddings")

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.gather(self.table.value, indices), [-1, indices.shape[1] * EMBEDDING_SIZE])
