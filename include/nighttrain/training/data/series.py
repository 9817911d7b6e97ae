"""Feeding windows of time series. They overlap so much that they are cut as they are needed, and never stored."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from nighttrain.features.base import Feed
from nighttrain.features.schema import Input
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.ingest.series.sampling import WindowSampler
from nighttrain.ingest.series.stored import BEFORE_THE_TEST, panel_of
from nighttrain.ingest.splits import SPLITS
from nighttrain.models.batch import Batch
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.tasks.forecasting.augmentation import augment_history
from nighttrain.tasks.forecasting.naive import error_scales
from nighttrain.tasks.signature import Signature
from nighttrain.training.data.feeder import BaseFeeder, without_autograph
from nighttrain.training.data.records import Records, without_autotuning
from nighttrain.training.job import Rank

_MOST_WINDOWS_KEPT, _MOST_STEPS_KEPT = 20_000, 300_000
_STEPS_IN_A_CHUNK = 40_000


class SeriesRecords(Records):
    """Its rows are windows, which are drawn at random from the series that the records hold."""

    def __init__(self, examples: ExamplesArtifact, signature: Signature) -> None:
        super().__init__(examples, signature)
        self.panel = panel = panel_of(examples, signature.timezone, BEFORE_THE_TEST)
        self._samplers = {name: WindowSampler(panel, SPLITS.index(name), signature.history) for name in BEFORE_THE_TEST}
        self._scales = error_scales(panel, until=panel.last.max())
        self.chunk_rows = max(16, min(self.chunk_rows, _STEPS_IN_A_CHUNK // panel.timeline.horizon))
        self.row_bytes += 100 * panel.timeline.horizon  # Each coming step gets a few dozen features.

    def count(self, split: str) -> int:
        return len(self._samplers[split])

    def sample(self, inputs: Sequence[Input], max_rows: int) -> Feed:
        return self.windows("train", min(max_rows, _MOST_WINDOWS_KEPT), np.random.default_rng(0))[0]

    def windows(self, split: str, count: int, random: np.random.Generator) -> tuple[Feed, np.ndarray]:
        """Return raw inputs, and their targets as the forecasting head describes them."""
        series, origins = self._samplers[split].draw(count, random)
        feed = self.signature.feed(self.panel.windows(self.signature.inputs, series, origins))
        targets = np.column_stack([self._scales[series], self._samplers[split].actual(series, origins)])
        return feed, targets.astype(np.float32)

    def augmented_windows(
        self, count: int, augmentations: Sequence[str], random: np.random.Generator
    ) -> tuple[Feed, np.ndarray]:
        """Return training windows, a few of which have been given a level shift or a burst."""
        feed, targets = self.windows("train", count, random)
        (label,) = (item.name for item in self.signature.inputs if item.steps and item.steps.is_label)
        history = augment_history(feed[label], augmentations, self.panel.timeline.frequency.seasons[0], random)
        return {**feed, label: history}, targets


class SeriesFeeder(BaseFeeder):
    records: SeriesRecords

    def __init__(self, records: SeriesRecords, preprocessor: Preprocessor, recipe: Recipe, rank: Rank) -> None:
        super().__init__(records, preprocessor, recipe, rank)
        self._rank = rank

    def load(self, split: str, max_rows: int) -> Batch:
        most = min(_MOST_WINDOWS_KEPT, _MOST_STEPS_KEPT // self.records.panel.timeline.horizon)
        count = min(max_rows, most, 8 * self.records.count(split))
        feed, targets = self.records.windows(split, count, np.random.default_rng(0))
        return Batch(self._compact(tf.nest.map_structure(tf.constant, feed)), tf.constant(targets))

    def training_sample(self, max_rows: int) -> Batch:
        return self.load("train", max_rows // 4)

    @without_autograph
    def dataset(self) -> tf.data.Dataset:
        """Return one epoch's batches. Many are cut and encoded at once, which costs far less than one at a time."""
        recipe, rows = self._recipe, self._batch_rows
        batches = max(1, self.records.chunk_rows // rows)
        example = self.records.windows("train", 1, np.random.default_rng(0))
        specs = [tf.TensorSpec.from_tensor(tf.constant(part)) for part in tf.nest.flatten(example)]

        def draw(epoch: int, chunk: int) -> list[np.ndarray]:
            random = np.random.default_rng([recipe.seed, int(epoch), int(chunk), self._rank.number])
            return tf.nest.flatten(self.records.augmented_windows(batches * rows, recipe.augment, random))

        def encoded(epoch: tf.Tensor, chunk: tf.Tensor) -> tuple:
            parts = tf.numpy_function(draw, [epoch, chunk], [spec.dtype for spec in specs], stateful=False)
            parts = [
                tf.ensure_shape(part, [batches * rows, *spec.shape[1:]])
                for part, spec in zip(parts, specs, strict=True)
            ]
            feed, targets = tf.nest.pack_sequence_as(example, parts)
            both = self._compact(feed), targets
            return tf.nest.map_structure(lambda tensor: tf.reshape(tensor, [batches, rows, *tensor.shape[1:]]), both)

        def of_this_epoch(_: tf.Tensor) -> tf.data.Dataset:
            epoch, chunks = tf.identity(self.epoch), tf.data.Dataset.range(math.ceil(recipe.steps / batches))
            return chunks.map(lambda chunk: encoded(epoch, chunk)).prefetch(2).unbatch().take(recipe.steps)

        dataset = without_autotuning(tf.data.Dataset.from_tensors(0)).flat_map(of_this_epoch)
        return dataset.apply(tf.data.experimental.assert_cardinality(recipe.steps)).prefetch(8)
