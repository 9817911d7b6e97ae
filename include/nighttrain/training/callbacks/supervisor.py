"""The callback that handles validation, the learning rate schedule and early stopping.

Keras has a callback for each of these, but none of them keeps its state across a restart.
"""

import logging
import math
from dataclasses import dataclass, field

import keras
import numpy as np

from nighttrain import progress
from nighttrain.errors import Diverged
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.models.recipe import Recipe
from nighttrain.training.callbacks.scorer import Scorer
from nighttrain.training.data.feeder import BaseFeeder
from nighttrain.training.machines import Machines

log = logging.getLogger(__name__)

_PLATEAU_EPOCHS, _PLATEAU_FACTOR = 2, 0.3
# Inputs and labels are scaled, so a loss starts near 1. A loss above this counts as diverged, because whether an
# exploding loss overflows to infinity depends on the processor.
_DIVERGED_LOSS = 1e9


@dataclass
class TrainingState:
    epoch: int = 0
    """This many epochs are complete."""
    step: int = 0
    """If the next epoch was interrupted, this many of its steps are complete."""
    best_loss: float = math.inf
    best_epoch: int = 0
    plateaus: int = 0
    stopped: bool = False
    history: list[dict[str, float | None]] = field(default_factory=list)


class Supervisor(keras.callbacks.Callback):
    """This must be the first callback, so that the others see the validation metrics in their logs."""

    def __init__(
        self,
        network: Network,
        feeder: BaseFeeder,
        scorer: Scorer,
        validation: Batch,
        recipe: Recipe,
        machines: Machines,
    ) -> None:
        super().__init__()
        self.network, self.feeder, self.scorer = network, feeder, scorer
        self.validation, self.recipe = validation, recipe
        self.state = TrainingState()
        self.best_weights: list[np.ndarray] = []
        self.machines = machines
        self._user_sets_rate = network.optimizer is not None
        self._last_rate: float | None = None

    def on_train_begin(self, logs: dict | None = None) -> None:
        self.feeder.epoch.assign(self.state.epoch)
        self._last_rate = None

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        if self._user_sets_rate:
            return
        rate, optimizer = self._learning_rate(epoch), self.model.optimizer
        current_rate = float(optimizer.learning_rate.numpy())
        if self._last_rate is not None and not math.isclose(current_rate, self._last_rate, rel_tol=1e-5):
            self._user_sets_rate = True  # One of the user's callbacks has taken over.
            return
        optimizer.learning_rate = self._last_rate = rate

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        steps = self.recipe.steps
        description = f"Training, epoch {self.state.epoch + 1} of at most {self.recipe.epochs}"
        progress.report(description, min(batch + 1, steps), steps)

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        state = self.state
        if self.recipe.averages_weights:
            self.model.optimizer.finalize_variable_values(self.model.trainable_weights)
        loss, truth, outputs = self.scorer(self.validation)
        loss = self.machines.chiefs_value(loss)
        rate = float(self.model.optimizer.learning_rate.numpy())
        training_loss = self.machines.chiefs_value(logs["loss"])
        if not (abs(training_loss) < _DIVERGED_LOSS and math.isfinite(loss)):
            raise Diverged(
                f"The loss became {training_loss if math.isfinite(loss) else loss:.3g} in epoch {epoch + 1}. The "
                f"inputs and the label are scaled and finite, so the likely cause is the learning rate, {rate:g}: try "
                "a tenth of it. If the model or the loss is your own, also look for a log, a root or a division that "
                "can be applied to zero."
            )
        metrics = {"loss": loss, **self.scorer.metrics(self.validation, truth, outputs)}
        logs |= {f"val_{name}": value for name, value in metrics.items()}
        logs["learning_rate"] = rate
        state.epoch, state.step = epoch + 1, 0
        state.history.append({name: float(value) for name, value in logs.items()})
        if loss < state.best_loss or state.epoch <= self.recipe.unsettled_epochs + 1:
            self.best_weights = self.network.weights()
            if loss < state.best_loss - 1e-4:
                state.best_epoch = state.epoch
            state.best_loss = loss
        epochs_without_gain = state.epoch - state.best_epoch
        if epochs_without_gain > 0 and epochs_without_gain % _PLATEAU_EPOCHS == 0:
            state.plateaus += 1
        if epochs_without_gain >= self.recipe.patience and state.epoch > self.recipe.frozen_epochs:
            self.model.stop_training = True
        self.feeder.epoch.assign(state.epoch)

    def _learning_rate(self, epoch: int) -> float:
        recipe = self.recipe
        if recipe.schedule == "plateau":
            return recipe.learning_rate * _PLATEAU_FACTOR**self.state.plateaus
        if epoch < recipe.frozen_epochs:
            return recipe.learning_rate
        done = (epoch - recipe.frozen_epochs) / (recipe.epochs - recipe.frozen_epochs)
        peak = recipe.learning_rate * (recipe.fine_tuning_factor if recipe.frozen_epochs else 1)
        return peak * (1 + math.cos(math.pi * done)) / 2  # Cosine decay.
