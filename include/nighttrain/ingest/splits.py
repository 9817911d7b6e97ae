"""Assigning rows to splits. These hashes are part of the store's format, so they must never change."""

import re
from collections.abc import Iterable, Sequence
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
"""Each record is stored with a hash that identifies its row, the hash of its split key, and its day (0 for none)."""

BLANK_KEY = mix(np.zeros(1, np.uint64))[0]
"""The key of the rows in which every feature is missing."""


@dataclass(frozen=True)
class SplitRule:
    """A rule that assigns rows to splits by the hash of their key.

    The hash is read as a number from 0 to 1. The lowest `test` share is tested on, the next `validation` share is for
    validation, and the rest is trained on.
    """

    test: float
    validation: float
    test_from: int | None = None
    """The first day of a time split's test rows, as an ordinal."""
    block_days: int | None = None
    """If set, validation takes evenly spaced runs of this many days, since rows of one time are not independent."""

    def apply(self, keys: np.ndarray, days: np.ndarray) -> np.ndarray:
        # The top 53 bits of the hash give a float from 0 to 1.
        position = (keys >> np.uint64(11)) / 2.0**53
        splits = np.select([position < self.test, position < self.test + self.validation], [TEST, VALIDATION], TRAIN)
        if self.block_days and self.validation:
            splits = np.where(days // self.block_days % max(2, round(1 / self.validation)) == 0, VALIDATION, TRAIN)
        return splits if self.test_from is None else np.where(days >= self.test_from, TEST, splits)


def split_named_by(names: Iterable[str]) -> SplitName | None:
    """Return the split that names such as images/train, val2017 or instances_test.json refer to. The last one wins."""
    words = [word for name in names for word in re.findall(r"[a-z]+", name.lower())]
    return next((SPLIT_FOLDERS[word] for word in reversed(words) if word in SPLIT_FOLDERS), None)


def is_split_folder(name: str) -> bool:
    """Return whether a folder is named for a split and nothing else, as val2017 is and test_tubes is not."""
    return name.lower().rstrip("0123456789") in SPLIT_FOLDERS


def hash_rows(rows: pa.RecordBatch, features: Sequence[Column]) -> np.ndarray:
    """Return a hash of each row's feature values. It does not depend on the file's format or the order of columns."""
    total = np.zeros(len(rows), np.uint64)
    for column in features:
        values = rows[column.name]
        name_hash = np.uint64(hash_bytes(fold(column.name).encode()))
        hashes = mix(type_of(column).hash(values) ^ name_hash)
        if values.null_count:
            hashes = hashes * values.is_valid().to_numpy(zero_copy_only=False)  # A missing value adds nothing.
        total += hashes
    return mix(total)


def keyed_ids(feature_hashes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the row ids for data with a split key. Rows with equal values and different keys get different ids."""
    return mix(feature_hashes + keys)
