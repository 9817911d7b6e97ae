"""The one way in which a sound file becomes samples, in training, scoring and `predict` alike."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from soundfile import SoundFile

# The last two cannot be read. They are listed so that each such file is skipped with that reason.
ENDINGS = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".m4a", ".aac")
MOST_SECONDS = 3600
MOST_SAMPLES = 400_000_000
"""This counts all channels. A small file can unpack to hours of silence."""
LOWEST_RATE, HIGHEST_RATE = 1000, 384_000

_FORMATS = ("WAV", "WAVEX", "RF64", "W64", "FLAC", "OGG", "MP3", "AIFF")
_SIGNATURE = re.compile(rb"(RIFF|RF64)....WAVE|fLaC\0|OggS\0|ID3[\2-\4]\0|\xff[\xe3\xf3\xfb]|FORM....AIF", re.DOTALL)
_SAMPLES_IN_A_BLOCK = 2**20
_UNKNOWN_FORMAT = "and it is not WAV, FLAC, OGG, MP3 or AIFF"


class UnreadableAudio(Exception):
    """Its text completes the sentence "expected a sound, ..."."""


def looks_encoded(content: bytes) -> bool:
    return bool(_SIGNATURE.match(content))


@contextmanager
def opened(content: bytes) -> Iterator["SoundFile"]:
    import soundfile

    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            if file.format not in _FORMATS:
                raise UnreadableAudio(_UNKNOWN_FORMAT)
            if not LOWEST_RATE <= file.samplerate <= HIGHEST_RATE:
                raise UnreadableAudio(
                    f"and its sample rate of {file.samplerate:,} is not between {LOWEST_RATE:,} and {HIGHEST_RATE:,}"
                )
            yield file
    except soundfile.LibsndfileError as error:
        if looks_encoded(content):
            raise UnreadableAudio(f"and it is damaged ({error.error_string.strip('. ')})") from None
        raise UnreadableAudio(_UNKNOWN_FORMAT if content else "and it is empty") from None


def mono_blocks(file: "SoundFile") -> Iterator[np.ndarray]:
    """Yield the mean of the channels. The limits are checked on the way, since a header may be wrong."""
    frames = 0
    while len(block := file.read(_SAMPLES_IN_A_BLOCK // file.channels, "float32", always_2d=True)):
        frames += len(block)
        if frames > MOST_SECONDS * file.samplerate or frames * file.channels > MOST_SAMPLES:
            raise UnreadableAudio(f"and it has more than {MOST_SECONDS:,} seconds or {MOST_SAMPLES:,} samples")
        if not (np.abs(block) < 2**32).all():
            raise UnreadableAudio("and it is damaged (some samples are not numbers, or far too large)")
        yield block.mean(axis=1)
    if not frames:
        raise UnreadableAudio("and it has no samples")


def decode(content: bytes, rate: int) -> np.ndarray:
    """Return the whole sound in mono at this rate, with samples from -1 to 1."""
    import soxr

    with opened(content) as file:
        blocks = mono_blocks(file)
        if file.samplerate == rate:
            samples = np.concatenate(list(blocks))
        else:
            stream = soxr.ResampleStream(file.samplerate, rate, 1)
            parts = list(map(stream.resample_chunk, blocks))
            samples = np.concatenate([*parts, stream.resample_chunk(np.zeros(0, np.float32), last=True)])
    # Only a file of floats can go beyond 1, as when it holds the values of 16-bit samples.
    return samples / max(1, np.abs(samples).max(initial=0))


def fitted(samples: np.ndarray, length: int) -> np.ndarray:
    """Put a short sound in the middle of silence, or take the loudest part of a long one."""
    if len(samples) <= length:
        before = (length - len(samples)) // 2
        return np.pad(samples, (before, length - len(samples) - before))
    # Of parts that all hold the whole of a short event, this takes the one that has it in the middle.
    hop = max(1, length // 100)
    energies = np.square(samples[: len(samples) // hop * hop]).reshape(-1, hop).sum(axis=1, dtype=np.float64)
    weights = 1 + np.hanning(length // hop)
    start = min(hop * int(np.correlate(energies, weights).argmax()), len(samples) - length)
    return samples[start : start + length]


def stacked_clips(contents: Iterable[bytes], rate: int, length: int) -> np.ndarray:
    return np.array([fitted(decode(content, rate), length) for content in contents], np.float32)


def encode(samples: np.ndarray, rate: int, file_format: str = "WAV", subtype: str | None = "FLOAT") -> bytes:
    import soundfile

    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=file_format)
    return buffer.getvalue()


def for_listening(samples: np.ndarray, rate: int) -> bytes:
    """Return a small MP3 file, which every browser plays. MP3 has only a few sample rates."""
    import soxr

    return encode(soxr.resample(samples, rate, 16_000), 16_000, "MP3", None)
