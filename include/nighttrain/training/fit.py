"""One training, from records to a SavedModel."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain import user_code
from nighttrain.errors import SpecError, StageError
from nighttrain.features.encoder import FittingData
from nighttrain.features.number.scaling import default_bins
from nighttrain.features.text.settings import TextSettings
from nighttrain.ingest.weights import resampled
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor, encoder_class
from nighttrain.models.recipe import Recipe
from nighttrain.store import fingerprint
from nighttrain.tasks.base.outputs import Outputs, take
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.model_files import PORTABLE_MODEL, PREPROCESSING, SAVED_MODEL, TRAINED_ROWS, WEIGHTS
from nighttrain.tasks.registry import TASKS, head_class_of
from nighttrain.tasks.signature import GRAPH_REVISION, ModelSummary, Signature
from nighttrain.training.build import build_network
from nighttrain.training.callbacks.checkpoint import Checkpoint
from nighttrain.training.callbacks.scorer import Scorer
from nighttrain.training.callbacks.supervisor import Supervisor
from nighttrain.training.callbacks.tensorboard import TensorBoardLogger
from nighttrain.training.data.feeder import BaseFeeder, Feeder
from nighttrain.training.data.records import Records
from nighttrain.training.data.seen_rows import seen_rows
from nighttrain.training.data.series import SeriesFeeder, SeriesRecords
from nighttrain.training.job import TrainingJob, WarmStart
from nighttrain.training.loop import Loop
from nighttrain.training.machines import Machines
from nighttrain.training.saving import rounded, save_model

log = logging.getLogger(__name__)

_PREPROCESSING_ROWS = 100_000
_PREPROCESSING_CELLS = 20_000_000
_MAX_VALIDATION_ROWS = 200_000
_MIN_VALIDATION_ROWS = 5


def fit_preprocessor(records: Records, recipe: Recipe) -> Preprocessor:
    signature, statistics = records.signature, records.examples.summary.train
    numbers = [item for item in signature.inputs if encoder_class(item).gives_numbers]
    bins = default_bins(statistics.rows, len(numbers), resists_overfitting=recipe.members is not None)
    sampled = [item for item in signature.inputs if item in numbers or encoder_class(item).needs_sample]
    cells = sum(math.prod(item.shape) for item in sampled) + len(signature.inputs) - len(sampled)
    timeline = records.examples.summary.columns.timeline
    data = FittingData(
        statistics=statistics,
        sample=records.sample(sampled, min(_PREPROCESSING_ROWS, _PREPROCESSING_CELLS // cells)),
        quantile_bins=bins if recipe.quantiles is None else recipe.quantiles,
        timezone=signature.timezone,
        augmentations=recipe.augment,
        text=recipe.text or TextSettings(),
        horizon=timeline.horizon if timeline else 0,
    )
    return Preprocessor.fit(signature.inputs, data, records.head.own_encoders(signature.inputs))


def compiled_loop(network: Network, recipe: Recipe, machines: Machines, bulky_rows: bool) -> Loop:
    model = network.trained
    with machines.strategy.scope():
        optimizer = network.optimizer or keras.optimizers.Adam(
            recipe.learning_rate,
            *network.adam_betas,
            use_ema=recipe.averages_weights,
            ema_momentum=1 - 1 / recipe.steps,  # The average reaches back about one epoch.
        )
        model.compile(optimizer, network.loss, jit_compile=False)
        if not model.optimizer.built:  # A checkpoint needs its variables to exist before it can restore them.
            model.optimizer.build(model.trainable_variables)
    return Loop(model, machines, steps_per_execution=4 if bulky_rows else 64)


class Trainer:
    def __init__(self, job: TrainingJob) -> None:
        self.job, self.recipe = job, job.recipe
        self.machines = Machines(job.rank)
        self.strategy = self.machines.strategy
        self.records = (SeriesRecords if job.signature.history else Records)(job.examples, job.signature)
        self.head = self.records.head
        self.warnings = list(job.signature.task.warnings)
        self.preprocessor, self.network, self.start = self._starting_point()

        recipe = self.recipe
        feeder = self._feeder()
        self.sample = validation = feeder.training_sample(256 if self.records.are_bulky else 2000)
        self.has_validation_rows = self.records.count("validation") >= _MIN_VALIDATION_ROWS
        if self.has_validation_rows:
            validation = feeder.load("validation", min(_MAX_VALIDATION_ROWS, feeder.max_rows_in_memory // 4 * 3 + 1))
        else:
            self.warnings.append("There are too few validation rows, so the best epoch was chosen on training rows.")
        self.chunk_rows = min(self.records.chunk_rows, 256 if self.records.are_bulky else 8192)
        scorer = Scorer(self.network, self.head, self.chunk_rows)
        self.supervisor = Supervisor(self.network, feeder, scorer, validation, recipe, self.machines)
        self.checkpoint = Checkpoint(job.examples.store, job.checkpoint_key, self.supervisor)
        self.dataset, self.callbacks = self._with_user_code(feeder.dataset())

    def fit(self, observers: list[keras.callbacks.Callback]) -> None:
        recipe, model, state = self.recipe, self.network.trained, self.supervisor.state
        for frozen, until in ((True, recipe.frozen_epochs), (False, recipe.epochs)):
            if state.stopped or state.epoch >= until:
                continue
            if recipe.backbone:
                self.network.freeze_backbone(frozen)
            loop = compiled_loop(self.network, recipe, self.machines, self.records.are_bulky)
            listed = [self.supervisor, *self.callbacks, *observers, self.checkpoint]
            callbacks = keras.callbacks.CallbackList(listed, model=model, epochs=until, steps=recipe.steps, verbose=0)
            model.stop_training = False
            callbacks.on_train_begin()
            while state.epoch < until and not state.stopped:
                loop.epoch(self.dataset, callbacks, state.epoch, state.step)
            callbacks.on_train_end(state.history[-1])

    def fit_and_save(self, folder: Path) -> ModelSummary:
        settings = self._settings(self.network)
        weights, signature = self._fit_with_tensorboard(settings)
        job, state, network = self.job, self.supervisor.state, self.network
        log.info(
            "Trained for %d epochs, and kept the one with the lowest validation %s, %.4g.",
            state.epoch,
            self.supervisor.scorer.loss_name,
            state.best_loss,
        )
        if job.spec.train.mixed_precision or self.strategy.num_replicas_in_sync > 1:
            network = self._build_network(self.preprocessor, "float32")  # What ships is plain float32 for one device.
            network.assign(weights)

        seen = seen_rows(job.examples, self.start)
        save_model(folder / SAVED_MODEL, signature, self.preprocessor, network, portable=False)
        if job.spec.export.is_portable:
            save_model(folder / PORTABLE_MODEL, signature, self.preprocessor, network, portable=True)
        (folder / PREPROCESSING).parent.mkdir()
        (folder / PREPROCESSING).write_bytes(self.preprocessor.to_bytes())
        np.savez(folder / WEIGHTS, *weights)
        np.save(folder / TRAINED_ROWS, seen.ids)
        checksums = [hashlib.sha256(array.tobytes()).hexdigest() for array in weights]
        return ModelSummary(
            id=fingerprint(signature, self.preprocessor.encoders, checksums),
            signature=signature,
            split_key=job.examples.summary.split_key,
            split_columns=job.examples.summary.columns.hashed,
            last_day=seen.last_day,
            remembers_from=seen.remembers_from,
            knows_its_rows=seen.knows_its_rows,
            graph_revision=GRAPH_REVISION,
            settings=settings | signature.task.fitted_settings,
            history=state.history,
            tensorboard=job.tensorboard_key,
            warnings=self.warnings,
        )

    def _feeder(self) -> BaseFeeder:
        if isinstance(self.records, SeriesRecords):
            return SeriesFeeder(self.records, self.preprocessor, self.recipe, self.job.rank)
        return Feeder(self.records, self.preprocessor, self.recipe, self.job.rank)

    def _fit_with_tensorboard(self, settings: dict[str, Any]) -> tuple[list[np.ndarray], Signature]:
        """Return the best epoch's weights, and the signature with its task calibrated for them."""
        supervisor = self.supervisor
        store, key = self.job.examples.store, self.job.tensorboard_key
        with store.writing(key) as logs:
            logger = TensorBoardLogger(
                logs, key.split("/")[1], supervisor, self.records, self.preprocessor, self.sample
            )
            logger.describe(settings, Batch(*next(iter(self.dataset))) if self.records.are_bulky else self.sample)
            try:
                self.fit([logger, _PeriodicCallback(lambda: store.flush(key, logs))])
            except StageError:
                store.flush(key, logs)  # Keep the curves of a training that diverged or was interrupted.
                raise
            weights = rounded(supervisor.best_weights)
            self.network.assign(weights)
            task, truth, outputs = self._calibrated_task()
            task = TASKS[task.kind].planner.fit_threshold(task, *self._by_weight(truth, outputs))
            logger.close(task, truth, outputs)
        return weights, self.job.signature.model_copy(update={"task": task})

    def _calibrated_task(self) -> tuple[Task, np.ndarray, Outputs]:
        """Return the task, with the truth of the validation rows and the outputs that the saved model gives them."""
        task, validation = self.job.signature.task, self.supervisor.validation
        _, truth, outputs = self.supervisor.scorer(validation)
        if not (self.job.spec.train.calibrate and self.has_validation_rows):
            return task, truth, outputs
        calibrated = TASKS[task.kind].planner.calibrate(self.job.spec, task, *self._by_weight(truth, outputs))
        if calibrated != task:
            _, truth, outputs = Scorer(self.network, head_class_of(task)(calibrated), self.chunk_rows)(validation)
        return calibrated, truth, outputs

    def _by_weight(self, truth: np.ndarray, outputs: Outputs) -> tuple[np.ndarray, Outputs]:
        """Repeat the validation rows in proportion to their weights, if they have any."""
        weights = self.supervisor.validation.weights
        rows = slice(None) if weights is None else resampled(weights.numpy())
        return truth[rows], take(outputs, rows)

    def _starting_point(self) -> tuple[Preprocessor, Network, WarmStart | None]:
        """Start from the baseline's weights if `train.warm_start` is set and they fit, and otherwise from scratch."""
        job, start = self.job, self.job.warm_start
        policy = "mixed_float16" if job.spec.train.mixed_precision else "float32"
        preprocessor = fit_preprocessor(self.records, self.recipe)
        if start and start.model.signature.inputs == job.signature.inputs and (start.folder / WEIGHTS).exists():
            inherited = preprocessor.with_stored_encoders((start.folder / PREPROCESSING).read_bytes())
            with self.strategy.scope():
                network = self._build_network(inherited, policy)
            with np.load(start.folder / WEIGHTS) as stored:
                if _copy_weights(network, [stored[name] for name in stored.files]):
                    log.info("Starting from the baseline's weights.")
                    return inherited, network, start
        if start:
            self.warnings.append(
                "train.warm_start is set, but the baseline's inputs or layers differ, so training started from scratch."
            )
        with self.strategy.scope():
            return preprocessor, self._build_network(preprocessor, policy), None

    def _build_network(self, preprocessor: Preprocessor, policy: str) -> Network:
        keras.utils.set_random_seed(self.recipe.seed)
        keras.config.set_dtype_policy(policy)
        return build_network(self.job.spec, self.recipe, preprocessor, self.head, self.job.backbone)

    def _with_user_code(self, dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, list[keras.callbacks.Callback]]:
        spec = self.job.spec
        if spec.train.dataset:
            dataset = user_code.load(spec.train.dataset)(dataset, spec)
            if not isinstance(dataset, tf.data.Dataset) or dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
                raise SpecError(
                    f"{spec.file.name}: train.dataset must return a tf.data.Dataset of one epoch's batches."
                )
        callbacks = user_code.load(spec.train.callbacks)(spec) if spec.train.callbacks else []
        is_list = isinstance(callbacks, list | tuple)
        if not (is_list and all(isinstance(callback, keras.callbacks.Callback) for callback in callbacks)):
            raise SpecError(f"{spec.file.name}: train.callbacks must return a list of Keras callbacks.")
        return dataset, list(callbacks)

    def _settings(self, network: Network) -> dict[str, Any]:
        described = self.recipe.model_dump(
            exclude={"steps", "text", "never_tuned", "fine_tuning_factor", "unsettled_epochs", "averages_weights"},
            exclude_none=True,
        )
        if self.recipe.text:
            described |= {"text embedding": self.recipe.text.embedding_size, "text dropout": self.recipe.text.dropout}
        if self.job.spec.model.function:
            described = {name: value for name, value in described.items() if name not in ("hidden", "dropout")}
        if network.optimizer:
            described |= {
                "learning_rate": float(network.optimizer.learning_rate.numpy()),
                "schedule": "the model's own",
            }
        listed = {name: ", ".join(map(str, value)) for name, value in described.items() if isinstance(value, tuple)}
        settings = {name: value for name, value in (described | listed).items() if value != ""}
        return settings | {"parameters": network.model.count_params()}


class _PeriodicCallback(keras.callbacks.Callback):
    SECONDS = 30

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action, self._last = action, time.monotonic()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if time.monotonic() - self._last > self.SECONDS:
            self._action()
            self._last = time.monotonic()


def _copy_weights(network: Network, theirs: list[np.ndarray]) -> bool:
    """Copy the weights into the network if the shapes match, and return whether they did.

    The network's output layer may be wider than the stored one, because of new classes.
    """
    ours = network.weights()
    if len(ours) != len(theirs):
        return False
    for variable, own, other in zip(network.variables(), ours, theirs, strict=True):
        grown = variable.path.startswith("head/") and own.shape[:-1] == other.shape[:-1] and own.shape > other.shape
        if own.shape != other.shape and not grown:
            return False
        own[tuple(map(slice, other.shape))] = other
    network.assign(ours)
    return True
