"""Feeding records to Keras with tf.data: parsed once, then from memory if they fit and from a disk if not.

An epoch's order and augmentation depend only on the seed and its number, so a resumed run repeats an unbroken one.
"""

import logging
import math
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from nighttrain import progress
from nighttrain.features.image import decoding
from nighttrain.features.inputs import DTYPES, MISSING_INTEGER, Feed, Input, fixed_normal
from nighttrain.ingest.examples import ExamplesArtifact, shards
from nighttrain.ingest.records.encode import BYTES_LIST, FLOAT_LIST, list_kind
from nighttrain.models.preprocessor import Preprocessor, Rows, Tensors
from nighttrain.models.recipe import Recipe
from nighttrain.tasks.base.head import Head
from nighttrain.tasks.signature import Signature
from nighttrain.training.data.blocks import Blocks
from nighttrain.training.job import ALONE, Rank

log = logging.getLogger(__name__)

MEMORY_BYTES = 250_000_000
_BLOCKS_IN_THAT = 16

# No function here branches on a tensor, and to rewrite them for that takes half a second.
_without_autograph = tf.autograph.experimental.do_not_convert


class Records:
    """The examples as tensors."""

    def __init__(self, examples: ExamplesArtifact, signature: Signature) -> None:
        self.examples, self.signature = examples, signature
        self.head = signature.task.head()
        self.row_bytes = sum(map(_compact_bytes, signature.inputs)) + self.head.target_bytes
        self.chunk_rows = int(np.clip(4_000_000 // self.row_bytes, 16, 8192))
        schema = examples.summary.columns
        self._features = {}
        for column in (column for column in schema.columns if column not in schema.carried):
            kind = list_kind(column)
            dtype, absent = {BYTES_LIST: (tf.string, ""), FLOAT_LIST: (tf.float32, np.nan)}.get(
                kind, (tf.int64, MISSING_INTEGER)
            )
            self._features[column.name] = tf.io.FixedLenFeature([], dtype, absent)

    def count(self, split: str) -> int:
        return self.examples.summary.rows[split]

    def parse(self, serialized: tf.Tensor) -> tuple[Tensors, tf.Tensor]:
        """The raw inputs, just as a caller of the model would give them, and the labels."""
        parsed = tf.io.parse_example(serialized, self._features)
        raw = {item.name: _raw(item, parsed.get(item.column, serialized)) for item in self.signature.inputs}
        target = self.head.target
        return raw, _raw(target, parsed[target.column]) if target else parsed[self.signature.label]

    def every(self, split: str, step: int, first: int = 0) -> tuple[tf.data.Dataset, int]:
        """Chunks of serialised records, of which there is one for each `step` of the split; and their count."""
        records = untuned(tf.data.TFRecordDataset(list(map(str, shards(self.examples, split)))))
        chosen = records.shard(step, first) if step > 1 else records
        return chosen.batch(self.chunk_rows), len(range(first, self.count(split), step))

    def spread(self, split: str, most: int) -> tuple[tf.data.Dataset, int]:
        """Evenly through the split, if it has more than `most`."""
        return self.every(split, math.ceil(self.count(split) / most))

    def sample(self, most: int) -> Feed:
        """The numbers and dates of training rows, to fit the preprocessing on."""
        inputs = [item for item in self.signature.inputs if item.type != "category"]
        if not inputs:
            return {}
        features = {item.column: self._features[item.column] for item in inputs}
        chunks = [tf.io.parse_example(chunk, features) for chunk in self.spread("train", most)[0]]
        return {item.name: _raw(item, tf.concat([c[item.column] for c in chunks], 0)).numpy() for item in inputs}


class Feeder:
    """Of several machines, each parses and keeps its own share of the training rows, and of each batch."""

    @_without_autograph
    def __init__(
        self,
        records: Records,
        front: Preprocessor,
        head: Head,
        recipe: Recipe,
        place: Rank = ALONE,
        memory_bytes: int | None = None,
    ) -> None:
        self.records, self._front, self._head, self._recipe = records, front, head, recipe
        self._compact = front.compact([])
        self._batch_rows = math.ceil(recipe.batch_size / place.machines)
        self.epoch = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.most_in_memory = max(1, (MEMORY_BYTES if memory_bytes is None else memory_bytes) // records.row_bytes)
        chunks, self._count = records.every("train", place.machines, place.number)
        if place.machines > 1:
            log.info("Reading %d of the %d training rows.", self._count, records.count("train"))
        parsed = chunks.map(self._rows, tf.data.AUTOTUNE)
        self._form = parsed.element_spec
        self._kept: Rows | Blocks
        if self._count <= self.most_in_memory:
            self._kept = _in_memory(parsed, self._count, "train")
        else:
            blocks = math.ceil(self._count / max(self.most_in_memory // _BLOCKS_IN_THAT, 4 * self._batch_rows))
            self._kept = Blocks(_arrays(parsed, self._count, "train"), self._count, min(blocks, recipe.steps))

    @_without_autograph
    def load(self, split: str, most: int) -> Rows:
        chunks, count = self.records.spread(split, most)
        return _in_memory(chunks.map(self._rows, tf.data.AUTOTUNE), count, split)

    def training_sample(self, most: int) -> Rows:
        if not isinstance(self._kept, Blocks):
            return thinned(self._kept, most)
        parts = self._kept.draw(0, min(most, self._count // len(self._kept)), np.random.default_rng(0))
        return tf.nest.pack_sequence_as(self._form, list(map(tf.constant, parts)))

    @_without_autograph
    def dataset(self) -> tf.data.Dataset:
        """The batches of one epoch: the one that `epoch` holds when the iteration starts."""
        recipe, kept = self._recipe, self._kept

        def batches(_: tf.Tensor) -> tf.data.Dataset:
            seed = self.epoch * 2**31 + recipe.seed
            dataset = self._from_disk(kept, seed) if isinstance(kept, Blocks) else self._from_memory(kept, seed)
            if not self._head.varies(recipe):
                return dataset
            return dataset.enumerate().map(
                lambda step, rows: self._head.varied(self._front, rows, tf.stack([seed, step]))
            )

        dataset = untuned(tf.data.Dataset.from_tensors(0)).flat_map(batches)
        return dataset.apply(tf.data.experimental.assert_cardinality(recipe.steps)).prefetch(8)

    def _rows(self, serialized: tf.Tensor) -> Rows:
        raw, labels = self.records.parse(serialized)
        return self._compact(raw), self._head.targets(labels)

    def _from_memory(self, kept: Rows, seed: tf.Tensor) -> tf.data.Dataset:
        steps, size = self._recipe.steps, self._batch_rows
        order = _shuffled(seed, self._count, passes=math.ceil(steps * size / self._count))[: steps * size]
        indices = tf.data.Dataset.from_tensor_slices(tf.reshape(order, [steps, size]))
        # Gathering many small batches in one call costs far less than one call for each.
        together = indices.batch(max(1, self.records.chunk_rows // size))
        gathered = together.map(lambda rows: tf.nest.map_structure(lambda t: tf.gather(t, rows), kept), 2)
        return gathered.unbatch()

    def _from_disk(self, blocks: Blocks, seed: tf.Tensor) -> tf.data.Dataset:
        size, forms = self._batch_rows, tf.nest.flatten(self._form)
        steps = np.diff(np.linspace(0, self._recipe.steps, len(blocks) + 1).round().astype(int))

        def draw(seed: int, turn: int, block: int) -> list[np.ndarray]:
            return blocks.draw(int(block), steps[turn] * size, np.random.default_rng([int(seed), int(block)]))

        def read(turn: tf.Tensor, block: tf.Tensor) -> Rows:
            parts = tf.numpy_function(draw, [seed, turn, block], [form.dtype for form in forms], stateful=False)
            batches = [tf.reshape(part, [-1, size, *form.shape[1:]]) for part, form in zip(parts, forms, strict=True)]
            return tf.nest.pack_sequence_as(self._form, batches)

        order = tf.data.Dataset.from_tensor_slices(_shuffled(seed, len(blocks)))
        return order.enumerate().map(read).prefetch(1).unbatch()


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """It, and all that is made from it, without autotuning.

    The tuner sleeps twice as long each time, up to a minute, and an iterator that has ended waits for it to wake.
    That made an epoch take up to twice its time.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _arrays(chunks: tf.data.Dataset, count: int, split: str) -> Iterator[list[np.ndarray]]:
    done = 0
    for chunk in chunks.as_numpy_iterator():
        yield (parts := tf.nest.flatten(chunk))
        progress.report(f"Loading the {split} rows", done := done + len(parts[0]), count)


def _in_memory(chunks: tf.data.Dataset, count: int, split: str) -> Rows:
    forms, done = tf.nest.flatten(chunks.element_spec), 0
    wholes = [np.empty((count, *form.shape[1:]), form.dtype.as_numpy_dtype) for form in forms]
    for parts in _arrays(chunks, count, split):
        for whole, part in zip(wholes, parts, strict=True):
            whole[done : done + len(part)] = part
        done += len(parts[0])
    return tf.nest.pack_sequence_as(chunks.element_spec, list(map(tf.constant, wholes)))


def thinned(rows: Rows, most: int) -> Rows:
    step = math.ceil(len(rows[1]) / most)
    return tf.nest.map_structure(lambda tensor: tensor[::step], rows)


def _shuffled(seed: tf.Tensor, count: int, passes: int = 1) -> tf.Tensor:
    """The numbers below `count` in random order, so many times over."""

    def draw(seed: int) -> np.ndarray:
        random = np.random.default_rng(int(seed))
        return np.concatenate([random.permutation(count).astype(np.int32) for _ in range(passes)])

    return tf.ensure_shape(tf.numpy_function(draw, [seed], tf.int32, stateful=False), [None])


def _compact_bytes(item: Input) -> int:
    return math.prod(item.shape) * {"image": 1, "date": 16}.get(item.type, 4)


def _raw(item: Input, values: tf.Tensor) -> tf.Tensor:
    if item.type == "noise":  # It has no column, so the whole record seeds it.
        seeds = tf.strings.to_hash_bucket_fast(values, 2**62)
        noise = tf.numpy_function(lambda seeds: fixed_normal(seeds, *item.shape), [seeds], tf.float32, stateful=False)
        return tf.ensure_shape(noise, [None, *item.shape])
    if item.type == "image":

        def decode(contents: Sequence[bytes]) -> np.ndarray:
            return np.stack([decoding.pixels(content, item.shape) for content in contents])

        return tf.ensure_shape(tf.numpy_function(decode, [values], tf.uint8, stateful=False), [None, *item.shape])
    if values.dtype != DTYPES[item.type]:
        return tf.where(tf.equal(values, MISSING_INTEGER), np.nan, tf.cast(values, tf.float32))
    return values
