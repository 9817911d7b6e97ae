"""Looking up a text's n-grams in a vocabulary, and summing their embeddings with TF-IDF weights."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_BUCKET_SIZE = 6


def in_lookup_order(hashes: np.ndarray) -> np.ndarray:
    """Return the order in which `look_up` needs a vocabulary. Within a bucket, the given order is kept."""
    return np.argsort(hashes % _buckets(len(hashes)), kind="stable")


def look_up(hashes: tf.Tensor, vocabulary: Sequence[int]) -> tf.Tensor:
    """Give each hash its place in the vocabulary, counted from 1, or 0 if it is not there.

    TFLite's hash table cannot take numbers on all platforms, so this is one made of plain arrays. The few n-grams
    that overflow their bucket are never found.
    """
    buckets = _buckets(len(vocabulary))
    starts = np.searchsorted(np.array(vocabulary, np.int32) % buckets, np.arange(buckets)).astype(np.int32)
    table = tf.constant(np.array([*vocabulary, *[-1] * _BUCKET_SIZE], np.int32))
    first, found = tf.gather(starts, hashes % buckets), tf.zeros_like(hashes)
    for step in range(_BUCKET_SIZE):
        found = tf.where(tf.equal(tf.gather(table, first + step), hashes), first + (step + 1), found)
    return found


def _buckets(size: int) -> int:
    return size // 2 + 1


class EmbeddingBag(keras.layers.Layer):
    """It takes places in the vocabulary, of which the first `runs` are for runs of characters and the rest for words.

    The weights of each of those two parts are scaled to unit length. In training, most n-grams are left out at
    random, which does for this model what the margin does for an SVM.
    """

    def __init__(self, idf: np.ndarray, runs: int, size: int, dropout: float, gain: float, **options: Any) -> None:
        super().__init__(**options)
        self._idf, self._runs, self._dropout = np.append(0, idf).astype(np.float32), runs, dropout
        self._gain = gain
        start = keras.initializers.RandomUniform(-0.01, 0.01)
        self.table = self.add_weight(shape=(len(self._idf), size), initializer=start, name="embeddings")
        self.seeds = keras.random.SeedGenerator()

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], self.table.shape[1])

    def call(self, places: tf.Tensor, training: bool = False) -> tf.Tensor:
        parts = tf.split(tf.gather(self._idf, places), [self._runs, places.shape[1] - self._runs], axis=1)
        scaled = [part * (self._gain * tf.math.rsqrt(_sum_of_squares(part) + 1e-6)) for part in parts]
        weights = tf.concat(scaled, axis=1)
        if training:
            return self._sum_of_a_sample(places, weights)
        size = self.table.shape[1]
        vectors = tf.reshape(tf.gather(self.table.value, tf.reshape(places, [-1])), [-1, places.shape[1], size])
        return tf.reshape(tf.matmul(weights[:, None], vectors), [-1, size])

    def _sum_of_a_sample(self, places: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Only the n-grams that are present and not dropped are gathered, which are few of all positions."""
        present = tf.where(places > 0)
        is_kept = keras.random.uniform(tf.shape(present)[:1], seed=self.seeds) >= self._dropout
        kept = tf.boolean_mask(present, is_kept)
        vectors = tf.gather(self.table.value, tf.gather_nd(places, kept)) * tf.gather_nd(weights, kept)[:, None]
        return tf.math.unsorted_segment_sum(vectors, kept[:, 0], tf.shape(places)[0]) / (1 - self._dropout)


def _sum_of_squares(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * values, axis=1, keepdims=True)
