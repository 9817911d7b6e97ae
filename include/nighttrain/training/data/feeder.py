"""Feeding records to Keras with tf.data: parsed once, then from memory if they fit and from a disk if not.

An epoch's order and augmentation depend only on the seed and its number, so a resumed run repeats an unbroken one.
"""

import logging
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from nighttrain import progress
from nighttrain.models.batch import Batch
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.training.data.blocks import Blocks
from nighttrain.training.data.records import Records, without_autotuning
from nighttrain.training.job import ALONE, Rank

log = logging.getLogger(__name__)

MEMORY_BYTES = 250_000_000
_BLOCKS_IN_MEMORY_BYTES = 16

# No function here branches on a tensor, and to rewrite them for that takes half a second.
_without_autograph = tf.autograph.experimental.do_not_convert


class Feeder:
    """Where several machines train together, each keeps its own share of the training rows and of each batch."""

    @_without_autograph
    def __init__(
        self,
        records: Records,
        preprocessor: Preprocessor,
        recipe: Recipe,
        rank: Rank = ALONE,
        memory_bytes: int | None = None,
    ) -> None:
        self.records, self._preprocessor, self._head, self._recipe = records, preprocessor, records.head, recipe
        self._compact = preprocessor.compact([])
        self._batch_rows = math.ceil(recipe.batch_size / rank.machines)
        self.epoch = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.most_in_memory = max(1, (MEMORY_BYTES if memory_bytes is None else memory_bytes) // records.row_bytes)
        chunks, self._count = records.every("train", rank.machines, rank.number)
        if rank.machines > 1:
            log.info("Reading %d of the %d training rows.", self._count, records.count("train"))
        parsed = chunks.map(self._rows, tf.data.AUTOTUNE)
        self._form = parsed.element_spec
        self._kept: Batch | Blocks
        if self._count <= self.most_in_memory:
            self._kept = _in_memory(parsed, self._count, "train")
        else:
            blocks = math.ceil(self._count / max(self.most_in_memory // _BLOCKS_IN_MEMORY_BYTES, 4 * self._batch_rows))
            self._kept = Blocks(_arrays(parsed, self._count, "train"), self._count, min(blocks, recipe.steps))

    @_without_autograph
    def load(self, split: str, most: int) -> Batch:
        chunks, count = self.records.spread(split, most)
        return _in_memory(chunks.map(self._rows, tf.data.AUTOTUNE), count, split)

    def training_sample(self, most: int) -> Batch:
        if not isinstance(self._kept, Blocks):
            return self._kept.thinned(most)
        parts = self._kept.draw(0, min(most, self._count // len(self._kept)), np.random.default_rng(0))
        return Batch(*tf.nest.pack_sequence_as(self._form, list(map(tf.constant, parts))))

    @_without_autograph
    def dataset(self) -> tf.data.Dataset:
        """Give the batches of the epoch whose number `epoch` holds when the iteration starts."""
        recipe, kept = self._recipe, self._kept

        def batches(_: tf.Tensor) -> tf.data.Dataset:
            seed = self.epoch * 2**31 + recipe.seed
            dataset = self._from_disk(kept, seed) if isinstance(kept, Blocks) else self._from_memory(kept, seed)

            def augment(step: tf.Tensor, batch: tuple) -> tuple:
                return self._head.augment(Batch(*batch), self._preprocessor, recipe, tf.stack([seed, step])).as_tuple()

            return dataset.enumerate().map(augment) if self._head.needs_augmentation(recipe) else dataset

        dataset = without_autotuning(tf.data.Dataset.from_tensors(0)).flat_map(batches)
        return dataset.apply(tf.data.experimental.assert_cardinality(recipe.steps)).prefetch(8)

    def _rows(self, serialized: tf.Tensor) -> tuple:
        raw, labels = self.records.parse(serialized)
        return Batch(self._compact(raw), self._head.targets(labels)).as_tuple()

    def _from_memory(self, kept: Batch, seed: tf.Tensor) -> tf.data.Dataset:
        steps, size = self._recipe.steps, self._batch_rows
        order = _shuffled(seed, self._count, passes=math.ceil(steps * size / self._count))[: steps * size]
        indices = tf.data.Dataset.from_tensor_slices(tf.reshape(order, [steps, size]))
        # Gathering many small batches in one call costs far less than one call for each.
        together = indices.batch(max(1, self.records.chunk_rows // size))

        def gather(rows: tf.Tensor) -> tuple:
            return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), kept.as_tuple())

        return together.map(gather, num_parallel_calls=2).unbatch()

    def _from_disk(self, blocks: Blocks, seed: tf.Tensor) -> tf.data.Dataset:
        size, forms = self._batch_rows, tf.nest.flatten(self._form)
        steps = np.diff(np.linspace(0, self._recipe.steps, len(blocks) + 1).round().astype(int))

        def draw(seed: int, turn: int, block: int) -> list[np.ndarray]:
            return blocks.draw(int(block), steps[turn] * size, np.random.default_rng([int(seed), int(block)]))

        def read(turn: tf.Tensor, block: tf.Tensor) -> tuple:
            parts = tf.numpy_function(draw, [seed, turn, block], [form.dtype for form in forms], stateful=False)
            batches = [tf.reshape(part, [-1, size, *form.shape[1:]]) for part, form in zip(parts, forms, strict=True)]
            return tf.nest.pack_sequence_as(self._form, batches)

        order = tf.data.Dataset.from_tensor_slices(_shuffled(seed, len(blocks)))
        return order.enumerate().map(read).prefetch(1).unbatch()


def _arrays(chunks: tf.data.Dataset, count: int, split: str) -> Iterator[list[np.ndarray]]:
    done = 0
    for chunk in chunks.as_numpy_iterator():
        parts = tf.nest.flatten(chunk)
        yield parts
        done += len(parts[0])
        progress.report(f"Loading the {split} rows", done, count)


def _in_memory(chunks: tf.data.Dataset, count: int, split: str) -> Batch:
    forms, done = tf.nest.flatten(chunks.element_spec), 0
    wholes = [np.empty((count, *form.shape[1:]), form.dtype.as_numpy_dtype) for form in forms]
    for parts in _arrays(chunks, count, split):
        for whole, part in zip(wholes, parts, strict=True):
            whole[done : done + len(part)] = part
        done += len(parts[0])
    return Batch(*tf.nest.pack_sequence_as(chunks.element_spec, list(map(tf.constant, wholes))))


def _shuffled(seed: tf.Tensor, count: int, passes: int = 1) -> tf.Tensor:
    """Give the numbers below `count` in random order, so many times over."""

    def draw(seed: int) -> np.ndarray:
        random = np.random.default_rng(int(seed))
        return np.concatenate([random.permutation(count).astype(np.int32) for _ in range(passes)])

    return tf.ensure_shape(tf.numpy_function(draw, [seed], tf.int32, stateful=False), [None])
