"""What ingest learns from decoding each sound: that it can be decoded, and a few numbers."""

import numpy as np
import pyarrow as pa

from nighttrain.features.audio.decoding import UnreadableAudio, mono_blocks, opened

SECONDS = "audio seconds"
RATE = "audio sample rate"
LOUDNESS = "audio loudness"
"""In decibels below the loudest possible sound."""
CROSSINGS = "audio zero crossings"
"""In a second. They rise with the pitch, and with hiss."""
TRAITS = (SECONDS, RATE, LOUDNESS, CROSSINGS)

SILENCE = -100.0


def inspect_sounds(sounds: pa.Array) -> tuple[dict[str, pa.Array], dict[int, str]]:
    """Return the traits as columns, and the reason for each row that cannot be decoded."""
    traits, problems = np.zeros((len(TRAITS), len(sounds))), {}
    for row, content in enumerate(sounds):
        try:
            traits[:, row] = _traits_of(content.as_py() or b"")
        except UnreadableAudio as error:
            problems[row] = f"expected a sound, {error}."
    return dict(zip(TRAITS, map(pa.array, traits), strict=True)), problems


def _traits_of(content: bytes) -> tuple[float, ...]:
    frames, energy, crossings = 0, 0.0, 0
    with opened(content) as file:
        for block in mono_blocks(file):
            frames += len(block)
            energy += np.square(block, dtype=np.float64).sum()
            crossings += int(np.count_nonzero(np.diff(block > 0)))
        seconds = frames / file.samplerate
        return seconds, file.samplerate, 10 * np.log10(max(energy / frames, 10 ** (SILENCE / 10))), crossings / seconds
