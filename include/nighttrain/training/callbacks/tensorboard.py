"""What TensorBoard shows of a training run."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.scalar.summary_v2 import scalar_pb

from nighttrain.features.image.decoding import as_picture
from nighttrain.models.batch import Batch
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.tasks.base.outputs import Outputs, take
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.registry import reporting_of
from nighttrain.training.callbacks.supervisor import Supervisor
from nighttrain.training.data.records import Records

_MAX_IMAGES = 12
_PROBE_ROWS = 32
_MEASURED_BYTES = 9_000_000
_HISTOGRAM_VALUES = 20_000


class TensorBoardLogger(keras.callbacks.Callback):
    def __init__(
        self,
        folder: Path,
        name: str,
        supervisor: Supervisor,
        records: Records,
        preprocessor: Preprocessor,
        training: Batch,
    ) -> None:
        super().__init__()
        self._supervisor, self._head, self._reporting = supervisor, records.head, reporting_of(records.head.task)
        # Scoring all of a sample of images would take a third of a small data set's epoch.
        self._training = training.thinned(max(_PROBE_ROWS, _MEASURED_BYTES // records.row_bytes))
        self._encoders = list(preprocessor.encoders.values())
        self._compact = preprocessor.compact([])
        self._network, self._name = supervisor.network, name
        self._writers = {split: tf.summary.create_file_writer(str(folder / split)) for split in ("train", "validation")}
        self._probe = training.thinned(_PROBE_ROWS)
        self._weights_before_epoch: list[np.ndarray] = []

    def describe(self, settings: dict[str, Any], first_batch: Batch) -> None:
        """Log the settings, the graph, and the inputs as the network gets them."""
        with self._writers["validation"].as_default():
            hparams.hparams(settings, trial_id=self._name)
        with self._writers["train"].as_default():
            tf.summary.graph(self._supervisor.scorer.graph)
            pictures = self._head.pictures(first_batch)
            if pictures is not None:
                drawn = _illustrated(self._reporting, pictures, self._head.truth(first_batch), None)
                tf.summary.image("inputs", drawn, step=0, max_outputs=_MAX_IMAGES)
            for samples, rate in self._sounds(first_batch):
                tf.summary.audio("inputs", samples[..., None], rate, step=0, max_outputs=_MAX_IMAGES)

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        self._weights_before_epoch = [variable.numpy() for variable in self.model.trainable_weights]

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        step, scorer = epoch + 1, self._supervisor.scorer
        _, truth, outputs = scorer(self._training)
        scalars = {name: value for name, value in logs.items() if not name.startswith("val_")}
        scalars |= scorer.metrics(self._training, truth, outputs)
        for variable, before in zip(self.model.trainable_weights, self._weights_before_epoch, strict=True):
            if before.ndim > 1 and before.any():
                update = variable.numpy() - before
                scalars[f"update_ratio/{variable.path}"] = np.linalg.norm(update) / np.linalg.norm(before)
        summaries = [scalar_pb(name, value) for name, value in scalars.items()]
        # Histograms cost as much as a small model's whole epoch, and change most at the start.
        is_power_of_two = step & (step - 1) == 0
        if is_power_of_two or self.model.stop_training or step == self._supervisor.recipe.epochs:
            summaries += [histogram_pb(name, _sample(values)) for name, values in self._distributions().items()]
        self._write("train", step, summaries)
        samples = self._reporting.showcase(
            lambda feed: scorer.predict(self._compact(tf.nest.map_structure(tf.constant, feed)))
        )
        if samples:
            with self._writers["validation"].as_default():
                tf.summary.image("samples", np.asarray(samples)[None], step=step)
        validation = {name.removeprefix("val_"): value for name, value in logs.items() if name.startswith("val_")}
        self._write("validation", step, [scalar_pb(name, value) for name, value in validation.items()])

    def close(self, task: Task, truth: np.ndarray, outputs: Outputs) -> None:
        """Log the best epoch's worst mistakes on the validation rows, and close the files."""
        reporting = reporting_of(task)
        pictures = self._head.pictures(self._supervisor.validation)
        worst = reporting.worst_rows(truth, outputs, _MAX_IMAGES)
        if pictures is not None and len(worst):
            wrong = truth[worst], take(outputs, worst)
            drawn = _illustrated(reporting, tf.gather(pictures, worst), *wrong)
            shown = zip(reporting.captions(*wrong), drawn, strict=True)
            with self._writers["validation"].as_default():
                for rank, (caption, picture) in enumerate(shown, 1):
                    tf.summary.image(f"mistakes/{rank:02d} {caption}", picture[None], step=self._supervisor.state.epoch)
        for samples, rate in self._sounds(self._supervisor.validation):
            captions = reporting.captions(truth[worst], take(outputs, worst))
            with self._writers["validation"].as_default(step=self._supervisor.state.epoch):
                for rank, (caption, row) in enumerate(zip(captions, worst, strict=True), 1):
                    tf.summary.audio(f"mistakes/{rank:02d} {caption}", samples[row][None, :, None], rate)
        for writer in self._writers.values():
            writer.close()

    def _sounds(self, batch: Batch) -> list[tuple[tf.Tensor, int]]:
        return [sounds for encoder in self._encoders if (sounds := encoder.sounds(batch.inputs))]

    def _distributions(self) -> dict[str, Any]:
        """Collect the weights, gradients and activations of the model that ships."""
        network, inputs = self._network, self._probe.inputs
        model, variables = network.model, network.model.trainable_weights
        layers = [layer for layer in model.layers if layer.weights and not isinstance(layer, keras.Model)]
        layer_outputs = {layer.name: layer.output for layer in layers} | {"output": model.output}
        with tf.GradientTape() as tape:
            activations = keras.Model(model.input, layer_outputs)(inputs, training=False)
            loss = (
                network.trainer.own_loss(self._probe)
                if network.trainer
                else network.mean_loss(self._probe, activations["output"])
            )
        gradients = tape.gradient(loss, [variable.value for variable in variables])
        distributions = {f"weights/{variable.path}": variable for variable in variables}
        for variable, gradient in zip(variables, gradients, strict=True):
            if gradient is not None:
                distributions[f"gradients/{variable.path}"] = tf.convert_to_tensor(gradient)
        return distributions | {f"activations/{name}": values for name, values in activations.items()}

    def _write(self, split: str, step: int, summaries: list[Any]) -> None:
        with self._writers[split].as_default():
            tf.summary.experimental.write_raw_pb(b"".join(summary.SerializeToString() for summary in summaries), step)
        self._writers[split].flush()


def _illustrated(reporting: Reporting, pixels: tf.Tensor, truth: np.ndarray, outputs: Outputs | None) -> np.ndarray:
    pictures = reporting.illustrated([as_picture(image) for image in pixels.numpy()], truth, outputs)
    return np.stack([np.atleast_3d(np.asarray(picture)) for picture in pictures])


def _sample(values: Any) -> np.ndarray:
    flat = np.asarray(values, np.float32).ravel()
    return np.nan_to_num(flat[:: 1 + len(flat) // _HISTOGRAM_VALUES])
