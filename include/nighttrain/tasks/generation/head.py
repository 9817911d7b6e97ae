"""A convolutional GAN for small images, which takes a class if the data has classes."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.inputs import Input
from nighttrain.features.schema import IMAGE
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import Preprocessor, Rows, Tensors
from nighttrain.models.recipe import Recipe
from nighttrain.models.simple_networks import ImageFront
from nighttrain.tasks.base.head import Head, UnsuitableModel
from nighttrain.tasks.generation.distance import PICTURE, as_truth
from nighttrain.tasks.generation.gan import CLASSES, GAN
from nighttrain.tasks.generation.task import CONDITION, NOISE, NOISE_SIZE, Generation
from nighttrain.tasks.models.lookup import lookup_table
from nighttrain.tasks.signature import Signature

_COARSEST_SIDE = 8
_CLASS_SCALE = 4.0  # A plain 1 would be lost among the 64 numbers of noise.


class NoiseFront(Preprocessor):
    kind: Literal["noise"] = "noise"
    classes: tuple[str, ...]
    real: ImageFront
    """For the images that the generator is to imitate."""

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Tensors]:
        if not self.classes:
            return lambda raw: {NOISE: raw[NOISE]}
        table = lookup_table(self.classes, unknown=-1)
        resources.append(table)
        return lambda raw: {NOISE: raw[NOISE], CLASSES: tf.cast(table.lookup(raw[CONDITION]), tf.int32)}

    def prepared(self) -> tuple[dict[str, Any], Any]:
        inputs = {NOISE: keras.Input((NOISE_SIZE,), name=NOISE)}
        if not self.classes:
            return inputs, inputs[NOISE]
        inputs[CLASSES] = keras.Input((), dtype="int32", name=CLASSES)
        asked_for = _Mark(len(self.classes), dtype="float32", name="prepare_class")(inputs[CLASSES])
        return inputs, keras.layers.Concatenate(dtype="float32", name="prepare")([inputs[NOISE], asked_for])


class GenerationHead(Head):
    def __init__(self, task: Generation) -> None:
        self._task = task
        self.target = Input(name=IMAGE, column=IMAGE, type="image", shape=task.shape)
        self.target_bytes = math.prod(task.shape)

    def front(self, signature: Signature, recipe: Recipe) -> Preprocessor:
        real = ImageFront(input=IMAGE, shape=self._task.shape, augment=recipe.augment)
        return NoiseFront(classes=self._task.classes, real=real)

    def network(self, inputs: dict[str, Any], features: Any, recipe: Recipe, backbone: Path | None) -> Network:
        return self._opposed(inputs, _generator(features, self._task.shape))

    def around(self, inputs: dict[str, Any], raw: Any, own: keras.Model) -> Network:
        if not isinstance(raw, keras.KerasTensor) or raw.shape[1:] != self._task.shape or own.compiled:
            raise UnsuitableModel(
                f"must give pictures of the shape {self._task.shape}, with values from -1 to 1, and not be compiled. "
                f"It {'is compiled' if own.compiled else f'gives {raw}'}. Nighttrain adds the discriminator."
            )
        return self._opposed(
            inputs, keras.layers.Identity(dtype="float32", name="head")(keras.ops.cast(raw, "float32"))
        )

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return labels

    def truth(self, rows: Rows) -> np.ndarray:
        return as_truth(np.asarray(rows[0].get(CLASSES, 0)), rows[1].numpy())

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        return {PICTURE: tf.cast(tf.round(tf.clip_by_value((raw + 1) * 127.5, 0.0, 255.0)), tf.uint8)}

    def varies(self, recipe: Recipe) -> bool:
        return True

    def varied(self, front: Preprocessor, rows: Rows, seed: tf.Tensor) -> Rows:
        """The noise is part of the batch, so a resumed run draws what an unbroken one would."""
        assert isinstance(front, NoiseFront)
        for_noise, for_images = tf.unstack(tf.random.split(seed))
        noise = tf.random.stateless_normal([tf.shape(rows[1])[0], NOISE_SIZE], for_noise)
        return {**rows[0], NOISE: noise}, front.real.augmented({"pixels": rows[1]}, for_images)["pixels"]

    def pictures(self, rows: Rows) -> tf.Tensor:
        return rows[1]

    def _opposed(self, inputs: dict[str, Any], pictures: Any) -> Network:
        generator = keras.Model(inputs, pictures, name="network")
        discriminator = _discriminator(self._task.shape, len(self._task.classes))
        return Network(generator, loss=None, coach=GAN(generator, discriminator), decays=(0.5, 0.99))


def _doublings(shape: tuple[int, ...]) -> int:
    return max(1, math.ceil(math.log2(max(shape[:2]) / _COARSEST_SIDE)))


def _generator(features: Any, shape: tuple[int, ...]) -> Any:
    def normalised(values: Any, name: str) -> Any:
        # The statistics that ship must keep up with weights that never settle.
        values = keras.layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(values)
        return keras.layers.ReLU(name=f"{name}_relu")(values)

    doublings = _doublings(shape)
    start = (*(math.ceil(side / 2**doublings) for side in shape[:2]), max(64, 32 * doublings))
    features = keras.layers.Dense(math.prod(start), use_bias=False, name="project")(features)
    features = normalised(keras.layers.Reshape(start, name="unfold")(features), "project")
    for left in range(doublings - 1, 0, -1):
        name = f"grow_{doublings - left}"
        grow = keras.layers.Conv2DTranspose(32 + 16 * left, 4, 2, "same", use_bias=False, name=name)
        features = normalised(grow(features), name)
    paint = keras.layers.Conv2DTranspose(shape[2], 4, 2, "same", activation="tanh", dtype="float32", name="paint")
    features = paint(features)
    spare = [(0, made - wanted) for made, wanted in zip(features.shape[1:3], shape, strict=False)]
    return keras.layers.Cropping2D(spare, dtype="float32", name="crop")(features) if np.any(spare) else features


def _discriminator(shape: tuple[int, ...], classes: int) -> keras.Model:
    """It has no BatchNorm, through whose batch statistics real and generated pictures would be treated unlike."""
    pixels = features = keras.Input(shape, name="pictures")
    for number in range(1, max(2, _doublings(shape)) + 1):
        features = keras.layers.Conv2D(min(16 * 2**number, 128), 4, 2, "same", name=f"judge_{number}")(features)
        features = keras.layers.LeakyReLU(0.2, name=f"judge_{number}_relu")(features)
    features = _WithSpread(dtype="float32", name="spread")(keras.layers.Flatten(name="judge_flatten")(features))
    features = keras.layers.LeakyReLU(0.2, name="judge_relu")(keras.layers.Dense(128, name="judge_dense")(features))
    units = {"real": 1} | ({"real_in_class": classes, "class": classes} if classes else {})
    outputs = {
        name: keras.layers.Dense(n, dtype="float32", name=f"judge_{name}")(features) for name, n in units.items()
    }
    return keras.Model(pixels, outputs, name="discriminator")


class _Mark(keras.layers.Layer):
    """One number for each class, all but one of them 0."""

    def __init__(self, classes: int, **options: Any) -> None:
        super().__init__(**options)
        self._classes = classes

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(indices, self._classes, on_value=_CLASS_SCALE)


class _WithSpread(keras.layers.Layer):
    """Adds how much the batch's rows differ, by which the discriminator can tell a generator that repeats itself."""

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        spread = tf.reduce_mean(tf.sqrt(tf.math.reduce_variance(rows, axis=0) + 1e-8))
        return tf.concat([rows, tf.ones_like(rows[:, :1]) * spread], axis=1)
