"""How text reaches a model on iOS and the web, whose runtimes have no string tensors: as a fixed number of bytes."""

from collections.abc import Iterable

import numpy as np

TEXT_BYTES = 256


def as_padded_bytes(texts: Iterable[bytes], size: int = TEXT_BYTES) -> np.ndarray:
    """Return one row of bytes for each text. Shorter texts are padded with zeros, and longer ones are cut."""
    return np.array(list(texts), f"S{size}").view(np.uint8).reshape(-1, size)
