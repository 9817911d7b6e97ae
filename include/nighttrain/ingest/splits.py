"""Which split a row belongs to. These hashes are part of the store's format: they must never change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from nighttrain.features.hashing import hash_bytes, mix
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column, fold

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)

SplitName = Literal["train", "validation", "test"]
SPLIT_FOLDERS: dict[str, SplitName] = {
    **dict.fromkeys(["train", "training", "split-train"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing", "eval", "split-eval", "split-test"], "test"),
}

IDENTITY = np.dtype([("id", "<u8"), ("key", "<u8"), ("day", "<i4")])
"""Stored beside each record: what tells the row from others, the hash of its split key, and its day (0 for none)."""


@dataclass(frozen=True)
class SplitRule:
    """A row's key, as a number from 0 to 1, falls into test, then validation, then train."""

    test: float
    validation: float
    test_from: int | None = None
    """The first day of a time split's test rows, as an ordinal."""

    def apply(self, keys: np.ndarray, days: np.ndarray) -> np.ndarray:
        position = (keys >> np.uint64(11)) / 2.0**53
        splits = np.select([position < self.test, position < self.test + self.validation], [TEST, VALIDATION], TRAIN)
        return splits if self.test_from is None else np.where(days >= self.test_from, TEST, splits)


def hash_rows(rows: pa.RecordBatch, features: Sequence[Column]) -> np.ndarray:
    """The same for rows in which the model sees the same values, whatever the format or the order of columns."""
    total = np.zeros(len(rows), np.uint64)
    for column in features:
        values = rows[column.name]
        mixed = mix(type_of(column).hash(values) ^ np.uint64(hash_bytes(fold(column.name).encode())))
        total += mixed * values.is_valid().to_numpy(zero_copy_only=False) if values.null_count else mixed
    return mix(total)


def keyed_ids(feature_hashes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Under a split key, the same values with another key are another row."""
    return mix(feature_hashes + keys)
