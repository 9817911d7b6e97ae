"""The machines and devices that train one model together."""

import logging
from typing import Any

import tensorflow as tf

from nighttrain.training.job import Rank

log = logging.getLogger(__name__)


def devices() -> list[tf.config.LogicalDevice]:
    return tf.config.list_logical_devices("GPU")


class Machines:
    """The distribution strategy, and the values that the machines must agree on.

    Machines find each other through TF_CONFIG, so this must be created before TensorFlow does anything else.
    """

    def __init__(self, rank: Rank) -> None:
        self.index, self.count = rank
        self.strategy = tf.distribute.get_strategy()
        if self.count > 1:
            log.info("Training as machine %d of %d.", self.index + 1, self.count)
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
        elif len(devices()) > 1:
            log.info("Training on %d devices.", len(devices()))
            self.strategy = tf.distribute.MirroredStrategy(devices())

    @property
    def is_chief(self) -> bool:
        """Return whether this machine is the chief, which is the only one that writes."""
        return self.index == 0

    def chiefs_value(self, value: float) -> float:
        """Return the chief's value on every machine.

        Batch statistics differ between machines, so decisions based on their own values would differ too.
        """
        return self._sum(value if self.is_chief else 0.0)

    def any(self, condition: bool) -> bool:
        return self._sum(float(condition)) > 0

    def on_each_device(self, batch: Any) -> Any:
        """Divide this machine's batch among its devices."""
        local = self.strategy.num_replicas_in_sync // self.count
        if local == 1:
            return batch

        def part(context: tf.distribute.experimental.ValueContext) -> Any:
            return tf.nest.map_structure(lambda rows: rows[context.replica_id_in_sync_group % local :: local], batch)

        return self.strategy.experimental_distribute_values_from_function(part)

    def _sum(self, value: float) -> float:
        """Sum a value over all machines. Every machine must make the same calls in the same order."""
        if self.count == 1:
            return value
        on_each = self.strategy.run(tf.identity, args=(tf.constant(value, tf.float64),))
        return float(self.strategy.reduce("MEAN", on_each, axis=None)) * self.count
