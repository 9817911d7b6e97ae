"""Hashes that are the same on every machine. They decide each row's split, so they must never change."""

import hashlib

import numpy as np
import pyarrow as pa


def hash_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little")


def hash_text(values: pa.Array) -> np.ndarray:
    """Hash text or bytes. Each distinct value is hashed only once."""
    encoded = values.cast(pa.large_binary()).fill_null(b"").dictionary_encode()
    digests = np.fromiter(map(hash_bytes, encoded.dictionary.to_pylist()), np.uint64, len(encoded.dictionary))
    return digests[encoded.indices.to_numpy()]


def hash_floats(values: np.ndarray) -> np.ndarray:
    """Give the bits of each number as float32, which is how the model sees it. Adding zero turns -0.0 into 0.0."""
    return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)


def mix(bits: np.ndarray) -> np.ndarray:
    """Scramble 64-bit numbers with the finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
