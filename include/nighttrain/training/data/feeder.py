"""Feeding records to Keras with tf.data: parsed once, then from memory if they fit and from a disk if not.

An epoch's order and augmentation depend only on the seed and the epoch's number, so a resumed run matches an
uninterrupted one.
"""

import logging
import math
from abc import ABC, abstractmethod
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
_BLOCKS_PER_MEMORY_LIMIT = 16

# No function here branches on a tensor, and AutoGraph would take half a second to rewrite them.
without_autograph = tf.autograph.experimental.do_not_convert


class BaseFeeder(ABC):
    def __init__(
        self, records: Records, preprocessor: Preprocessor, recipe: Recipe, rank: Rank, memory_bytes: int | None = None
    ) -> None:
        self.records, self._preprocessor, self._head, self._recipe = records, preprocessor, records.head, recipe
        self._compact = preprocessor.compact([])
        self._batch_rows = math.ceil(recipe.batch_size / rank.machines)
        self.epoch = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.max_rows_in_memory = max(1, (MEMORY_BYTES if memory_bytes is None else memory_bytes) // records.row_bytes)

    @abstractmethod
    def load(self, split: str, max_rows: int) -> Batch: ...

    @abstractmethod
    def training_sample(self, max_rows: int) -> Batch: ...

    @abstractmethod
    def dataset(self) -> tf.data.Dataset:
        """Return one epoch's batches. The epoch's number is read from `self.epoch` when iteration starts."""


class Feeder(BaseFeeder):
    """Feeds the records' own rows. In distributed training, each machine keeps its own share of them."""

    @without_autograph
    def __init__(
        self,
        records: Records,
        preprocessor: Preprocessor,
        recipe: Recipe,
        rank: Rank = ALONE,
        memory_bytes: int | None = None,
    ) -> None:
        super().__init__(records, preprocessor, recipe, rank, memory_bytes)
        chunks, self._count = records.every("train", rank.machines, rank.number)
        if rank.machines > 1:
            log.info("Reading %d of the %d training rows.", self._count, records.count("train"))
        parsed = chunks.map(self._parse, tf.data.AUTOTUNE)
        self._element_spec = parsed.element_spec
        self._training_rows: Batch | Blocks
        if self._count <= self.max_rows_in_memory:
            self._training_rows = _in_memory(parsed, self._count, "train")
        else:
            block_rows = max(self.max_rows_in_memory // _BLOCKS_PER_MEMORY_LIMIT, 4 * self._batch_rows)
            blocks = min(math.ceil(self._count / block_rows), recipe.steps)
            self._training_rows = Blocks(_numpy_chunks(parsed, self._count, "train"), self._count, blocks)

    @without_autograph
    def load(self, split: str, max_rows: int) -> Batch:
        chunks, count = self.records.spread(split, max_rows)
        return _in_memory(chunks.map(self._parse, tf.data.AUTOTUNE), count, split)

    def training_sample(self, max_rows: int) -> Batch:
        if not isinstance(self._training_rows, Blocks):
            return self._training_rows.thinned(max_rows)
        parts = self._training_rows.draw(
            0, min(max_rows, self._count // len(self._training_rows)), np.random.default_rng(0)
        )
        return Batch(*tf.nest.pack_sequence_as(self._element_spec, list(map(tf.constant, parts))))

    @without_autograph
    def dataset(self) -> tf.data.Dataset:
        recipe, stored = self._recipe, self._training_rows

        def batches(_: tf.Tensor) -> tf.data.Dataset:
            seed = self.epoch * 2**31 + recipe.seed
            dataset = self._from_disk(stored, seed) if isinstance(stored, Blocks) else self._from_memory(stored, seed)

            def augment(step: tf.Tensor, batch: tuple) -> tuple:
                return self._head.augment(Batch(*batch), self._preprocessor, recipe, tf.stack([seed, step])).as_tuple()

            return dataset.enumerate().map(augment) if self._head.needs_augmentation(recipe) else dataset

        dataset = without_autotuning(tf.data.Dataset.from_tensors(0)).flat_map(batches)
        return dataset.apply(tf.data.experimental.assert_cardinality(recipe.steps)).prefetch(8)

    def _parse(self, serialized: tf.Tensor) -> tuple:
        raw, labels, weights = self.records.parse(serialized)
        return Batch(self._compact(raw), self._head.targets(labels), weights).as_tuple()

    def _from_memory(self, stored: Batch, seed: tf.Tensor) -> tf.data.Dataset:
        steps, size = self._recipe.steps, self._batch_rows
        order = _shuffled(seed, self._count, passes=math.ceil(steps * size / self._count))[: steps * size]
        indices = tf.data.Dataset.from_tensor_slices(tf.reshape(order, [steps, size]))
        # Gathering many small batches in one call costs far less than one call for each.
        grouped = indices.batch(max(1, self.records.chunk_rows // size))

        def gather(rows: tf.Tensor) -> tuple:
            return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), stored.as_tuple())

        return grouped.map(gather, num_parallel_calls=2).unbatch()

    def _from_disk(self, blocks: Blocks, seed: tf.Tensor) -> tf.data.Dataset:
        size, specs = self._batch_rows, tf.nest.flatten(self._element_spec)
        steps = np.diff(np.linspace(0, self._recipe.steps, len(blocks) + 1).round().astype(int))

        def draw(seed: int, turn: int, block: int) -> list[np.ndarray]:
            return blocks.draw(int(block), steps[turn] * size, np.random.default_rng([int(seed), int(block)]))

        def read(turn: tf.Tensor, block: tf.Tensor) -> tuple:
            parts = tf.numpy_function(draw, [seed, turn, block], [spec.dtype for spec in specs], stateful=False)
            batches = [tf.reshape(part, [-1, size, *spec.shape[1:]]) for part, spec in zip(parts, specs, strict=True)]
            return tf.nest.pack_sequence_as(self._element_spec, batches)

        order = tf.data.Dataset.from_tensor_slices(_shuffled(seed, len(blocks)))
        return order.enumerate().map(read).prefetch(1).unbatch()


def _numpy_chunks(chunks: tf.data.Dataset, count: int, split: str) -> Iterator[list[np.ndarray]]:
    done = 0
    for chunk in chunks.as_numpy_iterator():
        parts = tf.nest.flatten(chunk)
        yield parts
        done += len(parts[0])
        progress.report(f"Loading the {split} rows", done, count)


def _in_memory(chunks: tf.data.Dataset, count: int, split: str) -> Batch:
    specs, done = tf.nest.flatten(chunks.element_spec), 0
    arrays = [np.empty((count, *spec.shape[1:]), spec.dtype.as_numpy_dtype) for spec in specs]
    for parts in _numpy_chunks(chunks, count, split):
        for array, part in zip(arrays, parts, strict=True):
            array[done : done + len(part)] = part
        done += len(parts[0])
    return Batch(*tf.nest.pack_sequence_as(chunks.element_spec, list(map(tf.constant, arrays))))


def _shuffled(seed: tf.Tensor, count: int, passes: int = 1) -> tf.Tensor:
    """Return `passes` random permutations of the numbers below `count`, one after another."""

    def draw(seed: int) -> np.ndarray:
        random = np.random.default_rng(int(seed))
        return np.concatenate([random.permutation(count).astype(np.int32) for _ in range(passes)])

    return tf.ensure_shape(tf.numpy_function(draw, [seed], tf.int32, stateful=False), [None])
