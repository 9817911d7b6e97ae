"""The lookup table that turns text into indices inside a model."""

from collections.abc import Sequence

import tensorflow as tf

from nighttrain.features.category.android import as_android_sends


def lookup_table(values: Sequence[str], unknown: int) -> tf.lookup.StaticHashTable:
    """The values get the indices after `unknown`, whether they come from Python or from Android."""
    plain = [value.encode() for value in values]
    indices = list(range(unknown + 1, unknown + 1 + len(plain)))
    entries = dict(zip([*map(as_android_sends, plain), *plain], indices * 2, strict=True))
    initializer = tf.lookup.KeyValueTensorInitializer(list(entries), tf.constant(list(entries.values()), tf.int64))
    return tf.lookup.StaticHashTable(initializer, unknown)
