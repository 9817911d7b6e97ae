"""A sound becomes a mel spectrogram inside the model, and is augmented during training."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from nighttrain.features.audio.decoding import stacked_clips
from nighttrain.features.audio.spectrogram import BANDS, RANGE_DB, fourier_basis, hop, mel_filters
from nighttrain.features.encoder import Compact, Encoder, FittingData, Tensors
from nighttrain.features.schema import Input
from nighttrain.features.window.resampling import read_at

SAMPLES = "samples"
SPECTROGRAM_BRANCH = "spectrogram"

# The logarithm is a sum of ramps, of which each reaches its top at a quarter of the level of the one before.
_RAMPS, _RAMP_DB, _RAMP_TOP = 8, 12, 6
_FULL_SCALE = 256.0
"""The loudest possible band has about this value, which puts the slopes of all ramps within the range of float16."""


class AudioEncoder(Encoder):
    branch: ClassVar[str] = SPECTROGRAM_BRANCH
    learns_from_data: ClassVar[bool] = False

    input: Input
    augmentations: tuple[str, ...]

    @classmethod
    def from_records(cls, item: Input, values: tf.Tensor) -> tf.Tensor:
        def decode(contents: Sequence[bytes]) -> np.ndarray:
            assert item.sample_rate
            return stacked_clips(contents, item.sample_rate, *item.shape)

        return tf.ensure_shape(tf.numpy_function(decode, [values], tf.float32, stateful=False), [None, *item.shape])

    @classmethod
    def fit(cls, inputs: Sequence[Input], data: FittingData) -> Self:
        (audio,) = inputs
        return cls(input=audio, augmentations=data.augmentations)

    def compact(self, resources: list[Any]) -> Callable[[Tensors], Compact]:
        return lambda raw: Compact(tensors={SAMPLES: raw[self.input.name]})

    def keras_inputs(self) -> dict[str, Any]:
        return {SAMPLES: keras.Input(self.input.shape, name=SAMPLES)}

    def expand(self, inputs: Mapping[str, Any]) -> list[Any]:
        assert self.input.sample_rate
        return [Spectrogram(self.input.sample_rate, dtype="float32", name="prepare_spectrogram")(inputs[SAMPLES])]

    def augment(self, batch: Tensors, seed: tf.Tensor) -> Tensors:
        return {**batch, SAMPLES: _augmented(batch[SAMPLES], self.augmentations, seed)}

    def sounds(self, batch: Tensors) -> tuple[tf.Tensor, int]:
        assert self.input.sample_rate
        return batch[SAMPLES], self.input.sample_rate


class Spectrogram(keras.layers.Layer):
    """Gives (rows, frames, bands), from 0 for silence to 1 for the clip's loudest band, whatever its volume.

    It is made of convolutions, so that it runs on every platform, and in integers too. An integer LOG op is a table
    that is too coarse for quiet sounds.
    """

    def __init__(self, rate: int, **options: Any) -> None:
        super().__init__(**options)
        self._hop = hop(rate)
        slopes = _RAMP_TOP * 4.0 ** np.arange(_RAMPS) / _FULL_SCALE
        kernels = (
            fourier_basis(rate)[None, :, None] * 16,
            mel_filters(rate)[None, None] * _FULL_SCALE / 16,
            slopes.reshape(1, 1, 1, _RAMPS),
            np.full((1, 1, _RAMPS, 1), _RAMP_DB / _RAMP_TOP / RANGE_DB),
        )
        # With these rounded, a float16 file gives the same answers as the model that was trained.
        self._basis, self._filters, self._slopes, self._sum = (k.astype("float16").astype("float32") for k in kernels)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], 1 + (shape[1] - self._basis.shape[1]) // self._hop, BANDS)

    def call(self, samples: tf.Tensor) -> tf.Tensor:
        _, frames, _ = self.compute_output_shape(samples.shape)
        waves = tf.nn.conv2d(tf.reshape(samples, [-1, 1, samples.shape[1], 1]), self._basis, [1, self._hop], "VALID")
        bands = tf.reshape(tf.nn.conv2d(tf.abs(waves), self._filters, 1, "VALID"), [-1, frames, BANDS, 1])
        ramps = tf.nn.relu6(tf.nn.conv2d(bands, self._slopes, 1, "VALID"))
        levels = tf.reshape(tf.nn.conv2d(ramps, self._sum, 1, "VALID"), [-1, frames, BANDS])
        # The floor keeps digital silence from counting as its own loudest moment.
        loudest = tf.maximum(tf.reduce_max(levels, axis=[1, 2], keepdims=True), 1.0)
        return tf.nn.relu(levels - loudest + 1)


def _augmented(clips: tf.Tensor, augmentations: Collection[str], seed: tf.Tensor) -> tf.Tensor:
    rows, length = tf.shape(clips)[0], clips.shape[1]
    shift, speed, gain, noise = tf.unstack(tf.random.stateless_uniform([4, rows, 1], seed, -1, 1))
    if "shift" in augmentations or "speed" in augmentations:
        from_middle = tf.range(length, dtype=tf.float32)[None] - length / 2
        places = from_middle * 1.15 ** (speed * float("speed" in augmentations)) + length / 2
        places += shift * length * 0.15 * float("shift" in augmentations)
        is_inside = tf.logical_and(places >= 0, places <= length - 1)
        clips = tf.where(is_inside, read_at(clips[..., None], places)[..., 0], 0.0)
    if "noise" in augmentations:  # It is 20 to 70 dB below the clip's peak.
        level = tf.reduce_max(tf.abs(clips), axis=1, keepdims=True) * 10 ** ((-45 + 25 * noise) / 20)
        clips += level * tf.random.stateless_uniform(tf.shape(clips), seed + 2**20, -1, 1)
    if "gain" in augmentations:
        clips = tf.clip_by_value(clips * 10 ** (gain * 10 / 20), -1, 1)
    return tf.ensure_shape(clips, [None, length])
