"""Audio. The records hold the file's own bytes, and the model takes mono samples of one rate and length."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
from PIL.Image import Image

from nighttrain.features.audio import spectrogram
from nighttrain.features.audio.decoding import ENDINGS, for_listening, looks_encoded, opened, stacked_clips
from nighttrain.features.audio.traits import RATE, SECONDS, TRAITS, inspect_sounds
from nighttrain.features.base import MediaType, ParsedColumn, ParseOptions, Snippet, TensorForm
from nighttrain.features.drift import DriftTest
from nighttrain.features.number.drift import NumberDrift
from nighttrain.features.schema import Column, Input
from nighttrain.features.statistics import Statistics
from nighttrain.spec.sections.data import Data

AUDIO = "audio"

_LOWEST_RATE, _HIGHEST_DEFAULT_RATE = 2000, 16_000
_LONGEST_DEFAULT_SECONDS = 10

_PYTHON = """\
# This expects a file named sound.wav in the same folder. Of a long sound, it takes the start.
samples, rate = soundfile.read("sound.wav", dtype="float32", always_2d=True)
samples = soxr.resample(samples.mean(axis=1), rate, {rate})[:{length}]
samples = np.pad(samples, (({length} - len(samples)) // 2, ({length} - len(samples) + 1) // 2))"""
_KOTLIN = """\
// `recorder` is a started AudioRecord of {rate} Hz, with CHANNEL_IN_MONO and ENCODING_PCM_FLOAT.
val samples = FloatArray({length})
recorder.read(samples, 0, samples.size, AudioRecord.READ_BLOCKING)"""


class AudioType(MediaType):
    name = AUDIO
    description = "a sound"
    noun = "sound"
    endings = ENDINGS
    dtype = "float32"
    meaning = "samples from -1 to 1"
    holds = "samples"
    encoder = "nighttrain.features.audio.encoder:AudioEncoder"

    def recognises(self, content: bytes) -> bool:
        return looks_encoded(content)

    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        traits, problems = inspect_sounds(cells)
        return ParsedColumn(cells, problems=problems, extras=traits)

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        return {trait: rows[trait] for trait in TRAITS}

    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        return dict.fromkeys(TRAITS, NumberDrift())

    def to_json(self, value: Any, timezone: str) -> str:
        with opened(value) as file:
            channels = {1: "mono", 2: "stereo"}.get(file.channels, f"{file.channels} channels")
            return f"{file.frames / file.samplerate:.2f} s, {file.samplerate} Hz, {channels}"

    def planned(self, item: Input, before: Input | None, statistics: Statistics, data: Data) -> Input:
        if before and before.sample_rate:
            rate, seconds = before.sample_rate, before.shape[0] / before.sample_rate
        else:
            # The median is rounded, since the statistics only approximate it.
            rate = int(np.clip(round(statistics.columns[RATE].median / 25) * 25, _LOWEST_RATE, _HIGHEST_DEFAULT_RATE))
            quarters = math.ceil(4 * statistics.columns[SECONDS].quantiles[94] - 0.05)
            seconds = min(max(quarters, 1) / 4, _LONGEST_DEFAULT_SECONDS)
        rate = data.sample_rate or rate
        return item.model_copy(update={"sample_rate": rate, "shape": (round(rate * (data.clip_seconds or seconds)),)})

    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        return stacked_clips(rows[item.column].to_pylist(), _rate(item), *item.shape)

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        seconds = item.shape[0] / _rate(item)
        return TensorForm(self.dtype, item.shape, f"{seconds:g} s of {self.convention(item)}, as {self.meaning}")

    def convention(self, item: Input) -> str:
        return f"mono sound at {_rate(item):,} Hz"

    def python_snippet(self, item: Input, example: str) -> Snippet:
        setup = _PYTHON.format(rate=_rate(item), length=item.shape[0])
        return Snippet("samples[None]", setup, imports="import soundfile\nimport soxr", packages="soundfile soxr")

    def kotlin_snippet(self, item: Input, example: str) -> Snippet:
        return Snippet("arrayOf(samples)", _KOTLIN.format(rate=_rate(item), length=item.shape[0]))

    def instructions(self, item: Input) -> str:
        return (
            f"Decoding and resampling are the caller's part. Give {item.shape[0]:,} samples of "
            f"{self.convention(item)}. "
            "Put a shorter sound in the middle, with zeros around it. Of a longer one, training took the loudest part."
        )

    def drawing(self, item: Input, value: np.ndarray) -> Image:
        return spectrogram.picture(value, _rate(item))

    def sound(self, item: Input, value: np.ndarray) -> bytes:
        return for_listening(value, _rate(item))


def _rate(item: Input) -> int:
    assert item.sample_rate, "It is set when the model is planned."
    return item.sample_rate
