"""Normal random numbers that, unlike NumPy's, are the same in every version of every library."""

import numpy as np

from nighttrain.features.hashing import mix


def fixed_normal(seeds: np.ndarray, size: int) -> np.ndarray:
    """Draw `size` standard normal numbers for each seed, by the Box-Muller transform."""
    counters = mix(seeds.astype(np.uint64) + np.uint64(1))[:, None] + np.arange(2 * size, dtype=np.uint64)
    uniform = ((mix(counters) >> np.uint64(11)) + 0.5) / 2.0**53
    radius, angle = np.split(uniform, 2, axis=1)
    return (np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)).astype(np.float32)
