"""Builtin stand-ins for what TFLite could otherwise run only with Flex ops. They are applied as the model is saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from nighttrain.models.private_apis import CombinedNmsOutput, combined_nms_op, layers_of, replacing_combined_nms


@contextmanager
def builtin_ops(model: keras.Model) -> Iterator[None]:
    """Replace the ops that TFLite lacks with built-in equivalents, for any trace of the model inside this block."""
    for layer in layers_of(model):
        if isinstance(layer, keras.layers.RNN):
            layer.unroll = True  # As a loop over a batch of unknown size it would need tensor lists.
    with replacing_combined_nms(_combined_nms):
        yield


def _combined_nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    most_per_class: Any,
    most: Any,
    iou_threshold: Any,
    score_threshold: Any,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> Any:
    """Work on the whole batch at once: take the best pair of a box and a class, drop its overlaps, and repeat."""
    (count, classes), limits = scores.shape[1:], [tf.get_static_value(limit) for limit in (most_per_class, most)]
    if count is None or classes is None or any(limit is None for limit in limits):
        return combined_nms_op(
            boxes, scores, most_per_class, most, iou_threshold, score_threshold, pad_per_class, clip_boxes
        )
    per_class, slots = map(int, limits)
    slots = min(slots, per_class * classes) if pad_per_class else slots
    pairs = count * classes
    boxes = tf.reshape(tf.tile(boxes, [1, 1, classes // boxes.shape[2], 1]), [-1, pairs, 4])
    scores = tf.reshape(scores, [-1, pairs])
    class_of = tf.cast(tf.range(pairs) % classes, tf.float32)
    first, second = tf.split(boxes, 2, axis=2)
    low, high = tf.minimum(first, second), tf.maximum(first, second)
    areas = tf.reduce_prod(high - low, axis=2)

    def take_best(slot: tf.Tensor, alive: tf.Tensor, taken: tf.Tensor, chosen: tf.Tensor) -> tuple[tf.Tensor, ...]:
        best = tf.argmax(tf.where(alive > 0, scores, -3e38), axis=1, output_type=tf.int32)
        pick = tf.one_hot(best, pairs) * alive  # All zero once nothing is left.

        def of_pick(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(values * tf.expand_dims(pick, 2), axis=1, keepdims=True)

        sides = tf.maximum(tf.minimum(high, of_pick(high)) - tf.maximum(low, of_pick(low)), 0.0)
        shared = tf.reduce_prod(sides, axis=2)
        union = areas + tf.reduce_sum(areas * pick, axis=1, keepdims=True) - shared
        same_class = tf.cast(tf.equal(class_of, tf.reduce_sum(class_of * pick, axis=1, keepdims=True)), tf.float32)
        taken += same_class
        struck = tf.logical_or(shared > iou_threshold * union, taken >= per_class)
        alive *= (1 - pick) * (1 - same_class * tf.cast(struck, tf.float32))
        return slot + 1, alive, taken, chosen + pick * tf.cast(slot + 1, tf.float32)

    start = [
        tf.constant(0),
        tf.cast(scores > score_threshold, tf.float32),
        tf.zeros_like(scores),
        tf.zeros_like(scores),
    ]
    *_, chosen = tf.while_loop(lambda slot, *_: slot < slots, take_best, start)
    in_slot = tf.cast(tf.equal(tf.expand_dims(chosen, 1), tf.range(1.0, slots + 1)[:, None]), tf.float32)
    kept = tf.matmul(in_slot, boxes)
    return CombinedNmsOutput(
        tf.clip_by_value(kept, 0.0, 1.0) if clip_boxes else kept,
        tf.reduce_sum(in_slot * tf.expand_dims(scores, 1), axis=2),
        tf.reduce_sum(in_slot * class_of, axis=2),
        tf.cast(tf.reduce_sum(in_slot, axis=[1, 2]), tf.int32),
    )
