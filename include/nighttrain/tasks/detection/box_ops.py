"""Boxes in TensorFlow: reading them off a grid, moving them with their image, and suppressing overlaps.

Edges are top, left, bottom and right, as shares of the image.
"""

import numpy as np
import tensorflow as tf

from nighttrain.tasks.detection.matching import BOXES, CLASS, CLASSES, COUNT, CROWD, SCORES

_NMS_IOU = 0.5
_MOST_ZOOM, _MOST_SHIFT = 1.28, 0.1
_LEAST_IN_VIEW = 0.3
_GREY = 128


def cells_of(raw: tf.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Give the centre of each cell of a grid of the shape (images, down, across, values), and a cell's size."""
    size = 1 / np.array(raw.shape[1:3], np.float32)
    return (np.indices(raw.shape[1:3], np.float32).reshape(2, -1).T + 0.5) * size, size


def boxes_and_logits(raw: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Decode the network's raw output into boxes and class logits.

    Each grid cell predicts the offset of its box's centre (in cells), the logarithm of the box's size, and a logit for
    each class.
    """
    centres, size = cells_of(raw)
    cells = tf.reshape(raw, [-1, len(centres), raw.shape[-1]])
    middle = centres + cells[..., :2] * size
    half = tf.exp(tf.minimum(cells[..., 2:4], 5.0)) * (2 * size)
    return tf.concat([middle - half, middle + half], axis=-1), cells[..., 4:]


def area(low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    sides = tf.maximum(high - low, 0.0)
    return sides[..., 0] * sides[..., 1]


def iou_and_slack(first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Give the IoU, and the share of the smallest box around both that neither covers. Their difference is GIoU."""
    lows, highs = (first[..., :2], second[..., :2]), (first[..., 2:4], second[..., 2:4])
    shared = area(tf.maximum(*lows), tf.minimum(*highs))
    union = area(lows[0], highs[0]) + area(lows[1], highs[1]) - shared + 1e-9
    return shared / union, 1 - union / (area(tf.minimum(*lows), tf.maximum(*highs)) + 1e-9)


def shift_and_flip(
    pixels: tf.Tensor, truth: tf.Tensor, seed: tf.Tensor, shift: bool, flip: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Zoom, shift and flip each image with its boxes. A box that ends up mostly out of view becomes a crowd."""
    rows = tf.shape(pixels)[0]
    draws = tf.random.stateless_uniform([rows, 4], seed, -1, 1)
    zoom, middle = _MOST_ZOOM ** (draws[:, :1] * shift), 0.5 + _MOST_SHIFT * draws[:, 1:3] * shift
    span = tf.concat([zoom, tf.where(draws[:, 3:] * flip > 0, -zoom, zoom)], axis=1)  # Negative for a mirror.
    start = middle - span / 2

    # That op counts from the centre of the first pixel to the centre of the last, and boxes from edge to edge.
    size = np.array(pixels.shape[1:3], np.float32)
    ends = [(start * size + span * at - 0.5) / (size - 1) for at in (0.5, size - 0.5)]
    window = tf.concat(ends, axis=1) * (1 - 2e-6) + 1e-6  # So that rounding puts no edge pixel outside the image.
    seen = tf.image.crop_and_resize(pixels, window, tf.range(rows), pixels.shape[1:3], extrapolation_value=_GREY)

    corners = [(corner - start[:, None]) / span[:, None] for corner in (truth[..., :2], truth[..., 2:4])]
    whole = tf.minimum(*corners), tf.maximum(*corners)
    low, high = (tf.clip_by_value(corner, 0.0, 1.0) for corner in whole)
    crowd = tf.where(area(low, high) < _LEAST_IN_VIEW * area(*whole), 1.0, truth[..., CROWD])
    boxes = tf.concat([low, high, tf.stack([truth[..., CLASS], crowd], axis=-1)], axis=-1)
    return tf.ensure_shape(tf.cast(tf.round(seen), tf.uint8), pixels.shape), boxes


def nms(boxes: tf.Tensor, scores: tf.Tensor, slots: int, lowest_score: float) -> dict[str, tf.Tensor]:
    """Apply NMS within each class, to each cell's likeliest class, using only ops that TFLite has built in.

    The combined op, and the tensor lists of `tf.map_fn`, would each need the Flex runtime. So this loops over the
    images with the plain op, and moves each class's boxes to a place of their own, where no other can suppress them.
    """
    boxes = tf.clip_by_value(boxes, 0.0, 1.0)
    classes, best = tf.argmax(scores, axis=-1, output_type=tf.int32), tf.reduce_max(scores, axis=-1)
    apart = boxes + 2 * tf.expand_dims(tf.cast(classes, tf.float32), -1)
    # An empty box does not overlap even itself, and LiteRT would keep it over and over, in the place of all after it.
    best *= tf.cast(area(apart[..., :2], apart[..., 2:]) > 0, tf.float32)
    # Not from tf.shape: LiteRT would know such a tensor's size only while running, which its loops cannot cope with.
    zeros = tf.minimum(tf.reduce_min(classes, axis=1, keepdims=True), 0)
    images = tf.cumsum(zeros + 1, exclusive=True)

    def one_image(image: tf.Tensor, cells: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        kept, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=tf.gather(apart, image),
            scores=tf.gather(best, image),
            max_output_size=slots,
            iou_threshold=_NMS_IOU,
            score_threshold=lowest_score,
            pad_to_max_output_size=True,
        )
        here = tf.cast(tf.equal(images, image), tf.int32)
        return image + 1, cells + here * kept, counts + here * count

    start = tf.constant(0), zeros * tf.range(slots), zeros
    _, cells, counts = tf.while_loop(lambda image, *_: image <= tf.reduce_max(images), one_image, start)
    real = tf.cast(tf.range(slots) < counts, tf.int32)

    def of_kept(values: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(values, [-1, *values.shape[2:]])
        return tf.ensure_shape(
            tf.gather(flat, (cells + images * boxes.shape[1]) * real), [None, slots, *flat.shape[1:]]
        )

    return {
        BOXES: of_kept(boxes) * tf.expand_dims(tf.cast(real, tf.float32), -1),
        CLASSES: of_kept(classes) * real,
        SCORES: of_kept(best) * tf.cast(real, tf.float32),
        COUNT: tf.reshape(counts, [-1]),
    }
