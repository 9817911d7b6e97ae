"""Saving a checkpoint to the store after each epoch, and in the middle of one on preemption."""

import io
import json
import logging
import math
import time
from dataclasses import asdict
from typing import Any

import keras
import numpy as np

from nighttrain.store import Store
from nighttrain.training.callbacks.supervisor import Supervisor, TrainingState
from nighttrain.training.job import Preempted, stop_soon

log = logging.getLogger(__name__)


class Checkpoint(keras.callbacks.Callback):
    """Saves and restores the state of training. It must be the last callback.

    The key includes the training's fingerprint, so only the same training finds the checkpoint.
    """

    def __init__(self, store: Store, key: str, supervisor: Supervisor) -> None:
        super().__init__()
        self._store, self._key, self._supervisor = store, key, supervisor
        self._stored: dict[str, list[np.ndarray]] = {}
        self._saved_at = -math.inf
        if content := store.read(key):
            with np.load(io.BytesIO(content)) as arrays:
                supervisor.state = TrainingState(**json.loads(str(arrays["state"])))
                for name in sorted(set(arrays.files) - {"state"}):
                    self._stored.setdefault(name.partition("-")[0], []).append(arrays[name])
            supervisor.best_weights = self._stored.pop("best", [])
            log.info("Resuming %s, from the checkpoint of an earlier try.", self._position)

    def on_train_begin(self, logs: dict | None = None) -> None:
        if not self._stored:
            return
        state = self._supervisor.state
        # Fine-tuning starts with a new optimizer, so the stored optimizer state does not apply to it.
        new_phase = (state.epoch, state.step) == (self._supervisor.recipe.frozen_epochs, 0)
        for group, variables in self._variables().items():
            if not (group == "optimizer" and new_phase):
                for variable, value in zip(variables, self._stored.get(group, []), strict=True):
                    variable.assign(value)
        self._stored = {}

    def on_train_batch_end(self, batch: int, logs: dict) -> None:
        if "steps_done" in logs and self._supervisor.machines.any(stop_soon.is_set()):
            self._supervisor.state.step = int(logs["steps_done"])
            self._save()
            raise self._preempted()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        machines = self._supervisor.machines
        self._supervisor.state.stopped = machines.any(self.model.stop_training)
        is_preempted = machines.any(stop_soon.is_set())
        # Epochs may follow each other faster than a bucket takes writes. Repeating those costs less than waiting.
        if is_preempted or time.monotonic() - self._saved_at >= self._store.seconds_between_writes:
            self._save()
        if is_preempted:
            raise self._preempted()

    @property
    def _position(self) -> str:
        state = self._supervisor.state
        return f"after step {state.step} of epoch {state.epoch + 1}" if state.step else f"after epoch {state.epoch}"

    def _preempted(self) -> Preempted:
        return Preempted(f"Training was told to stop {self._position}. The next try resumes from there.")

    def _save(self) -> None:
        supervisor = self._supervisor
        if not supervisor.machines.is_chief:
            return
        groups: dict[str, list[Any]] = {"best": supervisor.best_weights, **self._variables()}
        arrays: dict[str, Any] = {
            f"{group}-{index:05d}": np.asarray(value)
            for group, values in groups.items()
            for index, value in enumerate(values)
        }
        content = io.BytesIO()
        np.savez(content, state=json.dumps(asdict(supervisor.state)), **arrays)
        self._store.replace(self._key, content.getvalue())
        self._saved_at = time.monotonic()

    def _variables(self) -> dict[str, list[keras.Variable]]:
        weights = self._supervisor.network.variables()
        known = set(map(id, weights))
        random_state = [variable for variable in self.model.variables if id(variable) not in known]
        return {"weights": weights, "random": random_state, "optimizer": self.model.optimizer.variables}
