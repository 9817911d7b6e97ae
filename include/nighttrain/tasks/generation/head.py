"""A convolutional GAN for small images, which takes a class if the data has classes."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.category import CategoryType
from nighttrain.features.category.layers import Lookup
from nighttrain.features.encoder import COLUMNS_BRANCH, Compact, Encoder, FittingData, Tensors
from nighttrain.features.image import image_input
from nighttrain.features.image.encoder import augment_pixels
from nighttrain.features.schema import Input
from nighttrain.models.batch import Batch
from nighttrain.models.network import Network
from nighttrain.models.preprocessor import EncodedInputs, Preprocessor
from nighttrain.models.recipe import Recipe
from nighttrain.tasks.base.head import Head, UnsuitableModel
from nighttrain.tasks.generation.distance import PICTURE, as_truth
from nighttrain.tasks.generation.gan import CLASSES, GAN
from nighttrain.tasks.generation.task import CONDITION, Generation

_COARSEST_SIDE = 8
_CLASS_SCALE = 4.0  # A plain 1 would be lost among the 64 numbers of noise.


class ConditionEncoder(Encoder):
    """Encodes the class that is asked for as a one-hot vector. Its indices are the task's, so they only ever grow."""

    learns_from_data: ClassVar[bool] = False

    classes: tuple[str, ...]

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        raise TypeError("The head makes this encoder from the task's classes.")

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        lookup = Lookup(self.classes, unknown=-1)
        resources.append(lookup.table)
        return lambda raw: Compact(tensors={CLASSES: lookup(raw[CONDITION])})

    def keras_inputs(self) -> dict[str, Any]:
        return {CLASSES: keras.Input((), dtype="int32", name=CLASSES)}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        return [_OneHot(len(self.classes), dtype="float32", name="prepare_class")(inputs[CLASSES])]


class GenerationHead(Head[Generation]):
    def __init__(self, task: Generation) -> None:
        super().__init__(task)
        self.target = image_input(task.shape, task.pixel_range)
        self.target_bytes = math.prod(task.shape)

    def own_encoders(self, inputs: Sequence[Input]) -> dict[str, Encoder]:
        return {CategoryType.name: ConditionEncoder(classes=self.task.classes)}

    def default_network(self, encoded: EncodedInputs, recipe: Recipe, backbone: Path | None) -> Network:
        return self._with_discriminator(encoded, _generator(encoded.branches[COLUMNS_BRANCH], self.task.shape))

    def network_around(self, encoded: EncodedInputs, raw: Any, own: keras.Model) -> Network:
        if not isinstance(raw, keras.KerasTensor) or raw.shape[1:] != self.task.shape or own.compiled:
            raise UnsuitableModel(
                f"must give pictures of the shape {self.task.shape}, with values from -1 to 1, and not be compiled. "
                f"It {'is compiled' if own.compiled else f'gives {raw}'}. Nighttrain adds the discriminator."
            )
        pictures = keras.layers.Identity(dtype="float32", name="head")(keras.ops.cast(raw, "float32"))
        return self._with_discriminator(encoded, pictures)

    def targets(self, labels: tf.Tensor) -> tf.Tensor:
        return labels

    def truth(self, batch: Batch) -> np.ndarray:
        return as_truth(np.asarray(batch.inputs.get(CLASSES, 0)), batch.targets.numpy())

    def outputs(self, raw: tf.Tensor, activated: bool) -> dict[str, tf.Tensor]:
        return {PICTURE: tf.cast(tf.round(tf.clip_by_value((raw + 1) * 127.5, 0.0, 255.0)), tf.uint8)}

    def needs_augmentation(self, recipe: Recipe) -> bool:
        """Return True, because every training step needs fresh noise."""
        return True

    def augment(self, batch: Batch, preprocessor: Preprocessor, recipe: Recipe, seed: tf.Tensor) -> Batch:
        for_noise, for_images = tf.unstack(tf.random.split(seed))
        inputs = preprocessor.augment(batch.inputs, for_noise)
        return replace(batch, inputs=inputs, targets=augment_pixels(batch.targets, recipe.augment, for_images))

    def pictures(self, batch: Batch) -> tf.Tensor:
        return batch.targets

    def _with_discriminator(self, encoded: EncodedInputs, pictures: Any) -> Network:
        generator = keras.Model(encoded.inputs, pictures, name="network")
        discriminator = _discriminator(self.task.shape, len(self.task.classes))
        return Network(generator, loss=None, trainer=GAN(generator, discriminator), adam_betas=(0.5, 0.99))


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
    """Build the discriminator. It has no BatchNorm, which would treat real and generated batches differently."""
    pixels = features = keras.Input(shape, name="pictures")
    for number in range(1, max(2, _doublings(shape)) + 1):
        features = keras.layers.Conv2D(min(16 * 2**number, 128), 4, 2, "same", name=f"judge_{number}")(features)
        features = keras.layers.LeakyReLU(0.2, name=f"judge_{number}_relu")(features)
    features = _MinibatchDeviation(dtype="float32", name="spread")(keras.layers.Flatten(name="judge_flatten")(features))
    features = keras.layers.LeakyReLU(0.2, name="judge_relu")(keras.layers.Dense(128, name="judge_dense")(features))
    units = {"real": 1} | ({"real_in_class": classes, "class": classes} if classes else {})
    outputs = {
        name: keras.layers.Dense(n, dtype="float32", name=f"judge_{name}")(features) for name, n in units.items()
    }
    return keras.Model(pixels, outputs, name="discriminator")


class _OneHot(keras.layers.Layer):
    def __init__(self, classes: int, **options: Any) -> None:
        super().__init__(**options)
        self._classes = classes

    def call(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(indices, self._classes, on_value=_CLASS_SCALE)


class _MinibatchDeviation(keras.layers.Layer):
    """Adds how much the batch's rows differ, by which the discriminator can tell a generator that repeats itself."""

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        spread = tf.reduce_mean(tf.sqrt(tf.math.reduce_variance(rows, axis=0) + 1e-8))
        return tf.concat([rows, tf.ones_like(rows[:, :1]) * spread], axis=1)
