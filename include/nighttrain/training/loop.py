"""The training loop: the model's own `train_step`, many steps in each call, with Keras's callbacks around it.

Keras's `fit` is not used because it fails across machines, takes only one step in each call across devices, and cannot
resume in the middle of an epoch.
"""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from nighttrain.training.machines import Machines


class Loop:
    def __init__(self, model: keras.Model, machines: Machines, steps_per_execution: int) -> None:
        """The model must already be compiled."""
        self._model, self._machines, self._steps_per_execution = model, machines, steps_per_execution
        self._compiled_steps = tf.function(self._steps, autograph=False)

    def epoch(self, dataset: tf.data.Dataset, callbacks: keras.callbacks.CallbackList, number: int, done: int) -> None:
        """Train for one epoch, skipping the first `done` batches.

        Until the last batch, each batch's logs give the number of completed steps under "steps_done".
        """
        self._model.reset_metrics()
        callbacks.on_epoch_begin(number)
        batches = iter(dataset.skip(done) if done else dataset)
        next_batch, logs = batches.get_next_as_optional(), {}
        while next_batch.has_value() and not self._machines.any(self._model.stop_training):
            callbacks.on_train_batch_begin(done)
            taken, next_batch = self._compiled_steps(batches, next_batch)
            done += int(taken)
            logs = {name: float(value) for name, value in self._model.get_metrics_result().items()}
            callbacks.on_train_batch_end(done - 1, logs | ({"steps_done": done} if next_batch.has_value() else {}))
        callbacks.on_epoch_end(number, logs)

    def _steps(self, batches: Iterator[Any], next_batch: tf.experimental.Optional) -> tuple[tf.Tensor, Any]:
        def step(taken: tf.Tensor, batch: tf.experimental.Optional) -> tuple[tf.Tensor, Any]:
            self._machines.strategy.run(self._model.train_step, (self._machines.on_each_device(batch.get_value()),))
            return taken + 1, batches.get_next_as_optional()  # type: ignore[attr-defined]

        def should_continue(taken: tf.Tensor, batch: tf.experimental.Optional) -> tf.Tensor:
            return tf.logical_and(taken < self._steps_per_execution, batch.has_value())

        return tf.while_loop(should_continue, step, (tf.constant(0), next_batch))
