"""The training step of a GAN."""

import keras
import tensorflow as tf

from nighttrain.features.encoder import Tensors
from nighttrain.models.batch import Batch

CLASSES = "classes"


class GAN(keras.Model):
    """One step takes one batch, generates once, and updates both networks from those same pictures.

    Adam keeps its moments for each weight, so one optimizer for both networks does what two would, and neither can
    be a step ahead of the other, in training or in a checkpoint.
    """

    def __init__(self, generator: keras.Model, discriminator: keras.Model) -> None:
        super().__init__(name="gan")
        self.generator, self.discriminator = generator, discriminator
        self._means = [keras.metrics.Mean(name=name) for name in ("loss", "generator_loss", "discriminator_loss")]
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self._means)

    def call(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        return self.generator(inputs, training=training)

    def losses_on(self, batch: Batch, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Give the generator's loss and the discriminator's. They are the non-saturating losses of the original GAN."""
        inputs, pixels = batch.inputs, batch.targets
        real = self.discriminator(tf.cast(pixels, tf.float32) / 127.5 - 1, training=training)
        made = self.discriminator(self.generator(inputs, training=training), training=training)
        of_generator = tf.nn.softplus(-_realness(made, inputs))
        of_discriminator = tf.nn.softplus(-_realness(real, inputs)) + tf.nn.softplus(_realness(made, inputs))
        if CLASSES in inputs:
            # Naming the class of real images teaches it early what sets classes apart. The generator is not scored
            # on that, which would pull it towards a few unmistakable pictures of each class.
            of_discriminator += tf.nn.sparse_softmax_cross_entropy_with_logits(inputs[CLASSES], real["class"])
        return tf.reduce_mean(of_generator), tf.reduce_mean(of_discriminator)

    def own_loss(self, batch: Batch) -> tf.Tensor:
        """Give the loss of the generator, which is the model that ships, without changing it."""
        return self.losses_on(batch, training=False)[0]

    def train_step(self, data: tuple) -> dict[str, tf.Tensor]:
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        with tf.GradientTape(persistent=True) as tape:
            losses = self.losses_on(Batch(*data), training=True)
            scaled = [self.optimizer.scale_loss(loss / replicas) for loss in losses]
        gradients, variables = [], []
        for network, loss in zip((self.generator, self.discriminator), scaled, strict=True):
            gradients += tape.gradient(loss, network.trainable_variables)
            variables += network.trainable_variables
        if replicas > 1 and isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            # It skips a step in which float16 overflowed, as a GAN's first ones do, but looks at one device only.
            gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
        self.optimizer.apply(gradients, variables)
        for mean, loss in zip(self._means, (sum(losses), *losses), strict=True):
            mean.update_state(loss)
        return self.get_metrics_result()


def _realness(verdict: Tensors, inputs: Tensors) -> tf.Tensor:
    """Give the logit of being real. With classes, a projection discriminator adds that of being real for the class."""
    logits = verdict["real"][:, 0]
    return logits + tf.gather(verdict["real_in_class"], inputs[CLASSES], batch_dims=1) if CLASSES in inputs else logits
