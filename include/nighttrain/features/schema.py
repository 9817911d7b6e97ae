"""The columns of a run, and what each is for."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from nighttrain.store import Record

ColumnType = Literal["number", "category", "date", "image", "boxes"]
IMAGE = "image"


class Column(Record):
    name: str
    type: ColumnType
    whole: bool = False
    """A number column without fractions, which records hold as exact integers."""


NO_LABEL = Column(name="", type="category")
"""Stands for the label where the task needs none and the data has none."""


class Schema(Record):
    features: tuple[Column, ...]
    label: Column
    carried: tuple[Column, ...] = ()
    """In the records for the sake of slices, and never shown to the model."""

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.features, *self.carried, *([self.label] if self.labelled else []))

    @property
    def labelled(self) -> bool:
        return self.label != NO_LABEL

    @property
    def has_images(self) -> bool:
        return any(column.type == "image" for column in self.features)

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if fold(column.name) == fold(name)), None)


@lru_cache(maxsize=100_000)
def fold(name: str) -> str:
    """Names that differ only by case, padding or Unicode form are one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def by_folded(names: Iterable[str]) -> dict[str, str]:
    """Each folded name with its first spelling."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(fold(name), name)
    return spellings
