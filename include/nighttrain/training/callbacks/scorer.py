"""Scoring the network that is being trained, on rows in memory."""

import math

import numpy as np
import tensorflow as tf

from nighttrain.features.encoder import Tensors
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.tasks.base.head import Head
from nighttrain.tasks.base.outputs import Outputs, concatenate, take
from nighttrain.tasks.registry import scoring_of

_MAX_METRIC_ROWS = 5000


class Scorer:
    def __init__(self, network: Network, head: Head, chunk_rows: int) -> None:
        self._network, self._head, self._chunk_rows = network, head, chunk_rows
        self._scoring = scoring_of(head.task)
        inputs = {name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in network.model.input.items()}
        self._forward = tf.function(lambda x: network.model(x, training=False), [inputs], autograph=False)
        raw = tf.TensorSpec(network.model.output.shape, network.model.output.dtype)
        self._named_outputs = tf.function(lambda x: head.outputs(x, network.activated), [raw], autograph=False)

    @property
    def graph(self) -> tf.Graph:
        return self._forward.get_concrete_function().graph

    @property
    def loss_name(self) -> str:
        """Return the name of the validation loss. A network without a useful loss uses the task's default metric."""
        return "loss" if self._network.loss else self._scoring.default_metric

    def __call__(self, batch: Batch) -> tuple[float, np.ndarray, Outputs]:
        """Return the loss, the truth and the outputs."""
        parts, loss = [], 0.0
        for first in range(0, len(batch), self._chunk_rows):
            chunk = batch[first : first + self._chunk_rows]
            raw = self._forward(chunk.inputs)
            parts.append(self._outputs(raw))
            if self._network.loss:
                loss += float(self._network.mean_loss(chunk, raw)) * len(chunk) / len(batch)
        truth, outputs = self._head.truth(batch), concatenate(parts)
        if not self._network.loss:
            metric = self._scoring.metrics()[self.loss_name]
            loss = -metric.gain(metric.value(truth, outputs), over=0)
        return loss, truth, outputs

    def predict(self, inputs: Tensors) -> Outputs:
        return self._outputs(self._forward(inputs))

    def metrics(self, batch: Batch, truth: np.ndarray, outputs: Outputs) -> dict[str, float]:
        sample = slice(None, None, math.ceil(len(truth) / _MAX_METRIC_ROWS))
        weights = None if batch.weights is None else batch.weights.numpy()[sample]
        measured = self._scoring.measure(truth[sample], take(outputs, sample), weights)
        return {name: value for name, value in measured.items() if value is not None}

    def _outputs(self, raw: tf.Tensor) -> Outputs:
        return {name: value.numpy() for name, value in self._named_outputs(raw).items()}
