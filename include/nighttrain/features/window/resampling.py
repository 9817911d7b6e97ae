"""Reading a batch of signals between their samples, for augmentations that shift or stretch time."""

import tensorflow as tf


def read_at(signals: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Interpolate signals of the shape (rows, time, channels) at places of the shape (rows, time). The ends repeat."""
    rows, (length, channels) = tf.shape(signals)[0], signals.shape[1:]
    places = tf.clip_by_value(places, 0, length - 1)
    before = tf.minimum(tf.floor(places), length - 2)
    flat, indices = tf.reshape(signals, [-1, channels]), tf.cast(before, tf.int32) + length * tf.range(rows)[:, None]
    earlier, later = tf.gather(flat, indices), tf.gather(flat, indices + 1)
    return earlier + (later - earlier) * (places - before)[..., None]
