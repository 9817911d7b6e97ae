"""One training, from records to a SavedModel."""

import hashlib
import logging
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nighttrain import user_code
from nighttrain.errors import SpecError, StageError
from nighttrain.ingest.examples import identities
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.store import fingerprint
from nighttrain.store.documents import versioned
from nighttrain.tasks import model_files as files
from nighttrain.tasks.models.table import TableFront
from nighttrain.tasks.signature import GRAPH_REVISION, ModelSummary
from nighttrain.training.build import build_network
from nighttrain.training.callbacks.checkpoint import Checkpoint
from nighttrain.training.callbacks.supervisor import Scorer, Supervisor
from nighttrain.training.callbacks.tensorboard import TensorBoardLogger
from nighttrain.training.data.feeder import Feeder, Records
from nighttrain.training.job import TrainingJob, WarmStart
from nighttrain.training.loop import Loop
from nighttrain.training.machines import Machines
from nighttrain.training.saving import rounded, save_model

log = logging.getLogger(__name__)

_FITTED_ON_ROWS = 100_000
_VALIDATION_ROWS = 200_000
_FEWEST_VALIDATION_ROWS = 5


def fit(job: TrainingJob, folder: Path) -> ModelSummary:
    with user_code.running_user_code(job.spec, user_code.training_functions(job.spec)):
        return _Training(job).lead(folder)


def assist(job: TrainingJob) -> None:
    with user_code.running_user_code(job.spec, user_code.training_functions(job.spec)):
        _Training(job).fit([])


def fit_front(records: Records, recipe: Recipe) -> Preprocessor:
    signature = records.signature
    if front := records.head.front(signature, recipe):
        return front
    sample = records.sample(min(_FITTED_ON_ROWS, 20_000_000 // len(signature.inputs)))
    return TableFront.fit(signature, sample, records.examples.summary.train, recipe.quantiles)


def compiled_loop(network: Network, recipe: Recipe, machines: Machines) -> Loop:
    model = network.trained
    with machines.strategy.scope():
        model.compile(
            network.optimizer or keras.optimizers.Adam(recipe.learning_rate, *network.decays),
            network.loss,
            jit_compile=False,
        )
        if not model.optimizer.built:  # Now, so that a checkpoint has variables to restore.
            model.optimizer.build(model.trainable_variables)
    return Loop(model, machines, steps_together=4 if recipe.image_shape else 64)


class _Training:
    def __init__(self, job: TrainingJob) -> None:
        self.job, self.recipe = job, job.recipe
        self.machines = Machines(job.place)
        self.strategy = self.machines.strategy
        self.records = Records(job.examples, job.signature)
        self.head = self.records.head
        self.warnings: list[str] = []
        self.front, self.network, self.start = self._starting_point()

        recipe = self.recipe
        feeder = Feeder(self.records, self.front, self.head, recipe, job.place)
        self.sample = validation = feeder.training_sample(256 if recipe.image_shape else 2000)
        if self.records.count("validation") >= _FEWEST_VALIDATION_ROWS:
            validation = feeder.load("validation", min(_VALIDATION_ROWS, feeder.most_in_memory // 4 * 3 + 1))
        else:
            self.warnings.append("There are too few validation rows, so training rows chose the best epoch.")
        chunk_rows = min(self.records.chunk_rows, 256 if recipe.image_shape else 8192)
        scorer = Scorer(self.network, job.signature.task, chunk_rows)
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
            loop = compiled_loop(self.network, recipe, self.machines)
            listed = [self.supervisor, *self.callbacks, *observers, self.checkpoint]
            callbacks = keras.callbacks.CallbackList(listed, model=model, epochs=until, steps=recipe.steps, verbose=0)
            model.stop_training = False
            callbacks.on_train_begin()
            while state.epoch < until and not state.stopped:
                loop.epoch(self.dataset, callbacks, state.epoch, state.step)
            callbacks.on_train_end(state.history[-1])

    def lead(self, folder: Path) -> ModelSummary:
        """Train with TensorBoard watching, and write the model."""
        job, front, network, start, supervisor = self.job, self.front, self.network, self.start, self.supervisor
        settings = self._settings(network)
        store, key = job.examples.store, job.tensorboard_key
        with store.writing(key) as logs:
            board = TensorBoardLogger(
                logs, key.split("/")[1], supervisor, job.signature.task, self.head, front, self.sample
            )
            board.describe(settings, next(iter(self.dataset)) if self.recipe.image_shape else self.sample)
            try:
                self.fit([board, _Occasionally(lambda: store.flush(key, logs))])
            except StageError:
                store.flush(key, logs)  # The curves of a training that diverged, or is to be carried on.
                raise
            weights = rounded(supervisor.best_weights)
            network.assign(weights)
            _, truth, outputs = supervisor.scorer(supervisor.validation)
            signature = job.signature.model_copy(update={"task": job.signature.task.tuned(truth, outputs)})
            board.close(signature.task, truth, outputs)
        state = supervisor.state
        log.info(
            "Trained for %d epochs, and kept the one with the lowest validation %s, %.4g.",
            state.epoch,
            "loss" if network.loss else job.signature.task.default_metric,
            state.best_loss,
        )
        if job.spec.train.mixed_precision or self.strategy.num_replicas_in_sync > 1:
            network = self._network(front, "float32")  # What ships is a plain float32 model for one device.
            network.assign(weights)
        save_model(folder / files.SAVED_MODEL, signature, front, network)
        (folder / files.PREPROCESSING).parent.mkdir()
        (folder / files.PREPROCESSING).write_bytes(versioned(front))
        np.savez(folder / files.WEIGHTS, *weights)
        days = self._save_row_ids(folder, start)
        return ModelSummary(
            id=fingerprint(signature, front, [hashlib.sha256(w.tobytes()).hexdigest() for w in weights]),
            signature=signature,
            split_key=job.examples.summary.split_key,
            last_day=days["last_day"],
            remembers_from=days["remembers_from"],
            graph_revision=GRAPH_REVISION,
            knows_its_rows=start is None
            or (start.model.knows_its_rows and start.model.split_key == job.examples.summary.split_key),
            settings=settings,
            history=state.history,
            tensorboard=job.tensorboard_key,
            warnings=self.warnings,
        )

    def _starting_point(self) -> tuple[Preprocessor, Network, WarmStart | None]:
        job, recipe, start = self.job, self.recipe, self.job.warm_start
        policy = "mixed_float16" if job.spec.train.mixed_precision else "float32"
        front = fit_front(self.records, recipe)
        if start and start.model.signature.inputs == job.signature.inputs and (start.folder / files.WEIGHTS).exists():
            # Weights mean something only with the preprocessing that they were trained on.
            theirs = (
                front
                if recipe.image_shape
                else TableFront.model_validate_json((start.folder / files.PREPROCESSING).read_bytes())
            )
            with self.strategy.scope():
                network = self._network(theirs, policy)
            with np.load(start.folder / files.WEIGHTS) as stored:
                if _take_over(network, [stored[name] for name in stored.files]):
                    log.info("Starting from the baseline's weights.")
                    return theirs, network, start
        if start:
            self.warnings.append(
                "train.warm_start is set, but the baseline's inputs or layers differ, so training started afresh."
            )
        with self.strategy.scope():
            return front, self._network(front, policy), None

    def _network(self, front: Preprocessor, policy: str) -> Network:
        keras.utils.set_random_seed(self.recipe.seed)
        keras.config.set_dtype_policy(policy)
        return build_network(self.job.spec, self.recipe, front, self.head, self.job.backbone)

    def _with_user_code(self, dataset: tf.data.Dataset) -> tuple[tf.data.Dataset, list[keras.callbacks.Callback]]:
        spec = self.job.spec
        if spec.train.dataset:
            dataset = user_code.load(spec.train.dataset)(dataset, spec)
            if not isinstance(dataset, tf.data.Dataset) or dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
                raise SpecError(
                    f"{spec.file.name}: train.dataset must return a tf.data.Dataset of one epoch's batches."
                )
        callbacks = user_code.load(spec.train.callbacks)(spec) if spec.train.callbacks else []
        if not isinstance(callbacks, list | tuple) or not all(
            isinstance(c, keras.callbacks.Callback) for c in callbacks
        ):
            raise SpecError(f"{spec.file.name}: train.callbacks must return a list of Keras callbacks.")
        return dataset, list(callbacks)

    def _settings(self, network: Network) -> dict[str, Any]:
        described = self.recipe.model_dump(exclude={"steps"}, exclude_none=True)
        if self.job.spec.model.function:
            described = {name: value for name, value in described.items() if name not in ("hidden", "dropout")}
        if network.optimizer:
            described |= {
                "learning_rate": float(network.optimizer.learning_rate.numpy()),
                "schedule": "the model's own",
            }
        listed = {name: ", ".join(map(str, value)) for name, value in described.items() if isinstance(value, tuple)}
        return {name: value for name, value in (described | listed).items() if value != ""} | {
            "parameters": network.model.count_params()
        }

    def _save_row_ids(self, folder: Path, start: WarmStart | None) -> dict[str, date | None]:
        """Store the ids of the rows that this model has seen, so that no later comparison scores it on them.

        After a warm start, those include the rows of its ancestors. Their ids are kept only while they are in the
        window, or the file would grow for ever. Returns the days that the summary needs to interpret the ids.
        """
        rows = identities(self.job.examples, "train", "validation")
        ids, last_day, remembers_from = rows["id"], int(rows["day"].max()), 0
        if start:
            inherited, test = np.load(start.folder / files.TRAINED_ROWS), identities(self.job.examples, "test")
            ids = np.concatenate([ids, inherited[np.isin(inherited, test["id"])]])
            last_day = max(last_day, _ordinal(start.model.last_day))
            remembers_from = _ordinal(start.model.remembers_from)
            if not np.isin(inherited, ids).all():
                remembers_from = max(remembers_from, int(rows["day"].min()))
        np.save(folder / files.TRAINED_ROWS, np.unique(ids))
        days = {"last_day": last_day, "remembers_from": remembers_from}
        return {name: date.fromordinal(day) if day else None for name, day in days.items()}


def _ordinal(day: date | None) -> int:
    return day.toordinal() if day else 0


class _Occasionally(keras.callbacks.Callback):
    SECONDS = 30

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action, self._last = action, time.monotonic()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if time.monotonic() - self._last > self.SECONDS:
            self._action()
            self._last = time.monotonic()


def _take_over(network: Network, theirs: list[np.ndarray]) -> bool:
    """Copy weights of the same shapes. The head may be wider than theirs, by the new classes."""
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
