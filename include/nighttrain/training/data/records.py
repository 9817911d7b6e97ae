"""Reading the records as tensors."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from nighttrain.features.base import MISSING_INTEGER, Feed
from nighttrain.features.encoder import Tensors
from nighttrain.features.registry import any_bulky, input_type_of
from nighttrain.features.schema import Column, Input
from nighttrain.ingest.examples import ExamplesArtifact, shards
from nighttrain.ingest.records.encode import BYTES_LIST, FLOAT_LIST, list_kind, value_shape
from nighttrain.ingest.weights import mean_training_weight
from nighttrain.models.preprocessor import encoder_class
from nighttrain.tasks.base.head import Head
from nighttrain.tasks.registry import head_class_of
from nighttrain.tasks.signature import Signature


class Records:
    def __init__(self, examples: ExamplesArtifact, signature: Signature) -> None:
        self.examples, self.signature = examples, signature
        self.head: Head = head_class_of(signature.task)(signature.task)
        self.row_bytes = sum(input_type_of(item).compact_bytes(item) for item in signature.inputs)
        self.row_bytes += self.head.target_bytes
        self.chunk_rows = int(np.clip(4_000_000 // self.row_bytes, 16, 8192))
        schema = examples.summary.columns
        self.are_bulky = any_bulky(schema.features)
        used = [column for column in schema.columns if column not in schema.carried or column.name == schema.weight]
        self._features = {column.name: _feature(column) for column in used}
        self._weight, self._mean_weight = schema.weight, mean_training_weight(examples.summary)

    def count(self, split: str) -> int:
        return self.examples.summary.rows[split]

    def parse(self, serialized: tf.Tensor) -> tuple[Tensors, tf.Tensor, tf.Tensor | None]:
        """Return the raw inputs as a caller passes them to the model, the labels, and any weights."""
        parsed = tf.io.parse_example(serialized, self._features)
        raw = {
            item.name: _raw(item, parsed[item.column] if item.column else serialized) for item in self.signature.inputs
        }
        target = self.head.target
        labels = _raw(target, parsed[target.column]) if target else parsed[self.signature.label]
        # A mean of 1 keeps the loss at its usual size, whatever the weights' unit.
        weights = tf.cast(parsed[self._weight], tf.float32) / self._mean_weight if self._weight else None
        return raw, labels, weights

    def every(self, split: str, step: int, first: int = 0) -> tuple[tf.data.Dataset, int]:
        """Return every `step`th serialised record of a split in chunks, and the number of those records."""
        records = without_autotuning(tf.data.TFRecordDataset(list(map(str, shards(self.examples, split)))))
        chosen = records.shard(step, first) if step > 1 else records
        return chosen.batch(self.chunk_rows), len(range(first, self.count(split), step))

    def spread(self, split: str, max_rows: int) -> tuple[tf.data.Dataset, int]:
        """Return at most `max_rows` records, evenly spread through the split."""
        return self.every(split, math.ceil(self.count(split) / max_rows))

    def sample(self, inputs: Sequence[Input], max_rows: int) -> Feed:
        """Return a sample of the training rows' raw inputs, to fit the preprocessing on."""
        if not inputs:
            return {}
        features = {item.column: self._features[item.column] for item in inputs}
        chunks = [tf.io.parse_example(chunk, features) for chunk in self.spread("train", max_rows)[0]]
        columns = {name: tf.concat([chunk[name] for chunk in chunks], 0) for name in features}
        return {item.name: _raw(item, columns[item.column]).numpy() for item in inputs}


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Turn autotuning off for this dataset and all that is made from it.

    The tuner sleeps twice as long each time, up to a minute, and an iterator that has ended waits for it to wake.
    That can double the time of an epoch.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _feature(column: Column) -> tf.io.FixedLenFeature:
    """Return how to parse a column. Records leave missing values out, so the default stands for missing."""
    kind, shape = list_kind(column), value_shape(column)
    if kind == BYTES_LIST:
        return tf.io.FixedLenFeature([], tf.string, "")
    if kind == FLOAT_LIST:
        return tf.io.FixedLenFeature(shape, tf.float32, np.full(shape, np.nan).tolist())
    return tf.io.FixedLenFeature([], tf.int64, MISSING_INTEGER)


def _raw(item: Input, values: tf.Tensor) -> tf.Tensor:
    return encoder_class(item).from_records(item, values)
