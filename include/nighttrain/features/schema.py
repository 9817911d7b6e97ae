"""The columns of a run, and the inputs of a model."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from nighttrain.features.frequency import Frequency
from nighttrain.store import Record

PixelRange = tuple[float, float]


class Windowing(Record):
    """How rows of sensor readings are cut into windows."""

    channels: tuple[str, ...]
    length: int
    """The number of readings in a window."""
    interval: float | None
    """The time from one reading to the next, in the time column's unit. It is None if there is no such column."""


class Timeline(Record):
    """How the rows of a table are the steps of time series."""

    time: str
    series: tuple[str, ...]
    """The carried columns that name a series."""
    known: tuple[str, ...]
    """The features that are known in advance."""
    frequency: Frequency
    horizon: int
    gaps_are_zero: bool


class Steps(Record):
    """The run of a column's values that one input holds."""

    column_type: str
    frequency: Frequency
    past: int
    """The number of steps up to the forecast's origin, which is the last of them."""
    future: int = 0
    """The number of steps after the origin, if the column is known in advance."""
    categories: tuple[str, ...] | None = None
    """A category is given as its position here, counted from 1. Later releases only append to this list."""
    is_label: bool = False


class Column(Record):
    name: str
    type: str
    """The name of its feature type."""
    whole: bool = False
    """Whether it holds numbers without fractions, which the records keep as exact integers."""
    lenient: bool = False
    """If true, a source may lack the column, and an unreadable cell counts as missing rather than costing its row."""
    windowing: Windowing | None = None


NO_LABEL = Column(name="", type="category")
"""This stands in for the label where the task needs none and the data has none."""


class Schema(Record):
    features: tuple[Column, ...]
    label: Column
    carried: tuple[Column, ...] = ()
    """The model never sees these columns. They slice the test rows, or they are inputs of earlier releases."""
    hashed: tuple[str, ...] = ()
    """The columns whose values decide a row's split, if those are not the features. They are the baseline's, so that
    adding or dropping a feature moves no row to another split."""
    by_position: tuple[str, ...] | None = None
    """The lists that were read by position whatever their items. It is None in a schema of version 0.1.0, which read
    all lists so."""
    declared_splits: bool = False
    """Whether splits in lists and file names are kept. Earlier versions pooled them, and their pipelines still do."""
    weight: str | None = None
    """The carried column that holds the rows' weights."""
    grouped_by: tuple[str, ...] = ()
    """Rows that share a value in any of these columns, or a split key, are not independent in a standard error."""
    kept_apart: tuple[str, ...] = ()
    """The carried columns that name a recording or a person. Each of their values should be in only one split."""
    timeline: Timeline | None = None

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The carried columns that say whose rows these are. New values in them are no drift."""
        return (*self.kept_apart, *(self.timeline.series if self.timeline else ()))

    @property
    def columns(self) -> tuple[Column, ...]:
        return (*self.features, *self.carried, *([self.label] if self.labelled else []))

    @property
    def labelled(self) -> bool:
        return self.label != NO_LABEL

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if fold(column.name) == fold(name)), None)


class Input(Record):
    """One raw, named input of a model."""

    name: str
    column: str
    """The column that it comes from. It is empty for an input that no column holds, such as noise."""
    type: str
    shape: tuple[int, ...] = ()
    """The shape of one row's value, such as (height, width, channels) for an image."""
    pixel_range: PixelRange | None = None
    """For an image of more than 8 bits: the values that become 0 and 255. None stands for 0 and 65,535."""
    sample_rate: int | None = None
    """For audio: the number of samples in a second."""
    windowing: Windowing | None = None
    steps: Steps | None = None

    @property
    def source(self) -> Column:
        """The column that the records must have for this input."""
        return Column(
            name=self.column, type=self.steps.column_type if self.steps else self.type, windowing=self.windowing
        )


@lru_cache(maxsize=100_000)
def fold(name: str) -> str:
    """Normalise a name, so that names which differ only by case, padding or Unicode form are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def by_folded(names: Iterable[str]) -> dict[str, str]:
    """Map each folded name to the first spelling of it."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(fold(name), name)
    return spellings
