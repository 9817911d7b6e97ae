"""Feeding records to Keras with tf.data: parsed a batch at a time, from memory if they fit and streamed if not.

An epoch's order and augmentation depend only on the seed and its number, so a resumed run repeats an unbroken one.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nighttrain import progress
from nighttrain.data import images
from nighttrain.data.examples import Examples, shards
from nighttrain.data.records.encode import BYTES_LIST, FLOAT_LIST, list_kind
from nighttrain.tasks.models.front import Front, Tensors
from nighttrain.tasks.models.heads import Head
from nighttrain.tasks.signature import DTYPES, MISSING_DATE, Feed, Input, Signature
from nighttrain.training.recipe import Recipe

MEMORY_BYTES = 750_000_000

Rows = tuple[Tensors, tf.Tensor]
"""Compact inputs, and targets."""


class Records:
    """The examples as tensors."""

    def __init__(self, examples: Examples, signature: Signature) -> None:
        self.examples, self.signature = examples, signature
        self.row_bytes = (
            sum(math.prod(item.shape) if item.shape else 4 + 12 * (item.type == "date") for item in signature.inputs)
            + 4
        )
        self.chunk_rows = int(np.clip(4_000_000 // self.row_bytes, 16, 8192))
        schema = examples.summary.columns
        self._features = {}
        for column in (*schema.features, schema.label):
            kind = list_kind(column)
            dtype, absent = {BYTES_LIST: (tf.string, ""), FLOAT_LIST: (tf.float32, np.nan)}.get(
                kind, (tf.int64, MISSING_DATE)
            )
            self._features[column.name] = tf.io.FixedLenFeature([], dtype, absent)

    def count(self, split: str) -> int:
        return self.examples.summary.rows[split]

    def files(self, split: str) -> list[Path]:
        return shards(self.examples, split)

    def parse(self, serialized: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        """The raw inputs, just as a caller of the model would give them, and the labels."""
        parsed = tf.io.parse_example(serialized, self._features)
        return {item.name: _raw(item, parsed[item.column]) for item in self.signature.inputs}, parsed[
            self.signature.label
        ]

    def spread(self, split: str, most: int) -> tuple[tf.data.Dataset, int]:
        """Chunks of serialised records, evenly spread through the split if it has more than `most`; and their count."""
        step = math.ceil(self.count(split) / most)
        records = tf.data.TFRecordDataset(list(map(str, self.files(split))))
        return (records.shard(step, 0) if step > 1 else records).batch(self.chunk_rows), math.ceil(
            self.count(split) / step
        )

    def sample(self, most: int) -> Feed:
        """Raw inputs of training rows, to fit the preprocessing on."""
        chunks = [self.parse(chunk)[0] for chunk in self.spread("train", most)[0]]
        return {name: np.concatenate([chunk[name].numpy() for chunk in chunks]) for name in chunks[0]}


class Feeder:
    def __init__(
        self, records: Records, front: Front, head: Head, recipe: Recipe, memory_bytes: int | None = None
    ) -> None:
        self.records, self._front, self._head, self._recipe = records, front, head, recipe
        self._compact = front.compact([])
        self.epoch = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.most_in_memory = max(1, (MEMORY_BYTES if memory_bytes is None else memory_bytes) // records.row_bytes)
        fits = records.count("train") <= self.most_in_memory
        self._cached = self.load("train", self.most_in_memory) if fits else None

    def load(self, split: str, most: int) -> Rows:
        chunks, count = self.records.spread(split, most)
        arrays: Any = None
        done = 0
        for chunk in chunks.map(self._rows, tf.data.AUTOTUNE).as_numpy_iterator():
            arrays = arrays or tf.nest.map_structure(lambda a: np.empty((count, *a.shape[1:]), a.dtype), chunk)
            for whole, part in zip(tf.nest.flatten(arrays), tf.nest.flatten(chunk), strict=True):
                whole[done : done + len(part)] = part
            progress.report(f"Loading the {split} rows", done := done + len(chunk[1]), count)
        return tf.nest.map_structure(tf.constant, arrays)

    def training_sample(self, most: int) -> Rows:
        if self._cached is None:
            return self.load("train", most)
        return thinned(self._cached, most)

    def dataset(self) -> tf.data.Dataset:
        """The batches of one epoch: the one that `epoch` holds when the iteration starts."""
        recipe = self._recipe

        def batches(_: tf.Tensor) -> tf.data.Dataset:
            seed = self.epoch * 2**31 + recipe.seed
            dataset = self._streamed(seed) if self._cached is None else self._from_memory(self._cached, seed)
            if not recipe.augment:
                return dataset
            return dataset.enumerate().map(lambda step, rows: (self._front.augmented(rows[0], [seed, step]), rows[1]))

        dataset = tf.data.Dataset.from_tensors(0).flat_map(batches)
        return dataset.apply(tf.data.experimental.assert_cardinality(recipe.steps)).prefetch(8)

    def _rows(self, serialized: tf.Tensor) -> Rows:
        raw, labels = self.records.parse(serialized)
        return self._compact(raw), self._head.targets(labels)

    def _from_memory(self, cached: Rows, seed: tf.Tensor) -> tf.data.Dataset:
        count, steps, size = self.records.count("train"), self._recipe.steps, self._recipe.batch_size
        passes = math.ceil(steps * size / count)
        order = _shuffled(seed, count, passes)[: steps * size]
        indices = tf.data.Dataset.from_tensor_slices(tf.reshape(order, [steps, size]))
        return self._in_chunks(indices, lambda rows: tf.nest.map_structure(lambda t: tf.gather(t, rows), cached))

    def _streamed(self, seed: tf.Tensor) -> tf.data.Dataset:
        files = list(map(str, self.records.files("train")))
        record_bytes = max(1, sum(Path(file).stat().st_size for file in files) // self.records.count("train"))
        # Files are often sorted by class or by day, so many are read side by side.
        records = (
            tf.data.Dataset.from_tensor_slices(tf.gather(files, _shuffled(seed, len(files))))
            .repeat()
            .interleave(
                lambda file: tf.data.TFRecordDataset(file, buffer_size=1 << 18),
                cycle_length=min(len(files), 200),
                block_length=1 if self._recipe.image_shape else 64,
            )
        )
        size, steps = self._recipe.batch_size, self._recipe.steps

        def mixed(number: tf.Tensor, block: tf.Tensor) -> tf.data.Dataset:
            shuffled = tf.gather(block, _shuffled(seed + number * 2**48, tf.size(block)))
            return tf.data.Dataset.from_tensor_slices(tf.reshape(shuffled, [-1, size]))

        block_rows = size * math.ceil(np.clip(100_000_000 // record_bytes, 256, 200_000) / size)
        batches = records.take(size * steps).batch(block_rows).prefetch(1).enumerate().flat_map(mixed)

        def parse(serialized: tf.Tensor) -> Rows:
            rows = self._rows(tf.reshape(serialized, [-1]))
            return tf.nest.map_structure(lambda t: tf.reshape(t, [-1, size, *t.shape[1:]]), rows)

        return self._in_chunks(batches, parse)

    def _in_chunks(self, batches: tf.data.Dataset, convert: Callable[[tf.Tensor], Rows]) -> tf.data.Dataset:
        """Converting many small batches in one call costs far less than one call for each."""
        together = max(1, self.records.chunk_rows // self._recipe.batch_size)
        return batches.batch(together).map(convert, num_parallel_calls=2).unbatch()


def thinned(rows: Rows, most: int) -> Rows:
    step = math.ceil(len(rows[1]) / most)
    return tf.nest.map_structure(lambda tensor: tensor[::step], rows)


def _shuffled(seed: tf.Tensor, count: int | tf.Tensor, passes: int = 1) -> tf.Tensor:
    """The numbers below `count` in random order, so many times over."""

    def draw(seed: int, count: int) -> np.ndarray:
        random = np.random.default_rng(int(seed))
        return np.concatenate([random.permutation(int(count)).astype(np.int32) for _ in range(passes)])

    return tf.ensure_shape(tf.numpy_function(draw, [seed, count], tf.int32, stateful=False), [None])


def _raw(item: Input, values: tf.Tensor) -> tf.Tensor:
    if item.type == "image":

        def decode(contents: Sequence[bytes]) -> np.ndarray:
            return np.stack([images.pixels(content, item.shape) for content in contents])

        return tf.ensure_shape(tf.numpy_function(decode, [values], tf.uint8, stateful=False), [None, *item.shape])
    if values.dtype != DTYPES[item.type]:
        return tf.where(tf.equal(values, MISSING_DATE), np.nan, tf.cast(values, tf.float32))
    return values
