"""What the rest of Nighttrain asks of a feature type.

A `ColumnType` takes a value from a file's cell into the records, and knows its statistics. An `InputType` takes it
from the records into a model. Most types are both, and derive from `FeatureType`. Boxes are only ever a label, and
noise is only ever an input.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
from PIL.Image import Image

from nighttrain.features.drift import DriftTest
from nighttrain.features.evidence import Evidence
from nighttrain.features.hashing import hash_text
from nighttrain.features.schema import Column, Input
from nighttrain.features.statistics import ColumnStatistics, Statistics
from nighttrain.spec.sections.data import Data, Reading

MISSING_INTEGER = -(2**63)
"""This stands for a missing value in a tensor of int64, which has no NaN."""

Feed = dict[str, np.ndarray]
"""A model's raw inputs by name. Each has one entry for each row."""

Slices = Iterator[tuple[str, np.ndarray]]
"""Groups of rows, each as its name and a mask."""


@dataclass(frozen=True)
class ParseOptions:
    reading: Reading
    timezone: str = "UTC"
    spelling: str = ""
    """Which of the type's `spellings` this source uses."""
    declared: bool = False
    """Whether the spec names the column's type, as opposed to its being inferred."""


@dataclass(frozen=True)
class ParsedColumn:
    values: pa.Array
    """They have the type's `arrow_type`, and are null where a cell is missing or unreadable."""
    unreadable: np.ndarray | None = None
    """This marks the cells that are neither missing nor a value of the type. Their rows are skipped."""
    problems: Mapping[int, str] = field(default_factory=dict)
    """Further rows to skip, by index, where the type has a better explanation than the usual one."""
    extras: Mapping[str, pa.Array] = field(default_factory=dict)
    """Columns that parsing found out on the way. They travel with the rows, but do not go into the records."""


@dataclass(frozen=True)
class Snippet:
    """Code for the model card, which gives one input a value for one row."""

    value: str
    setup: str = ""
    imports: str = ""
    packages: str = ""
    """What the reader must install to run it."""


@dataclass(frozen=True)
class TensorForm:
    """The tensor in which a TFLite file takes one input."""

    dtype: str
    shape: tuple[int, ...]
    """The shape of one row's value."""
    meaning: str


class ColumnType(ABC):
    name: ClassVar[str]
    """The word for it in specs, schemas and stored models. It must never change."""
    description: ClassVar[str]
    """It completes "expected ..." in a message, as "a number" does."""

    is_numeric: ClassVar[bool] = False
    """Whether a value is one number, on which arithmetic makes sense."""
    is_categorical: ClassVar[bool] = False
    """Whether a value is a name, which tells only which rows are alike."""
    accepts_any_text: ClassVar[bool] = False
    """Whether no cell is unreadable. A column keeps such a type from night to night, whatever its cells are like."""
    has_classes: ClassVar[bool] = False
    """Whether it holds the names of classes when it is the label."""
    has_several_classes: ClassVar[bool] = False
    """Whether one cell lists any number of classes, so that an empty one is a valid label."""
    is_bulky: ClassVar[bool] = False
    """Whether a value is large, as a whole file is. Such values come in small batches, and a row without one is
    skipped. The readers give them as bytes, in a column that has the type's own name."""
    spellings: ClassVar[tuple[str, ...]] = ()
    """The two conventions by which a cell can be read, if there are two. The first is the usual one."""

    # Inference

    def is_likely(self, evidence: Evidence) -> bool:
        """Whether a column with these cells has this type, when the spec does not say."""
        return False

    def stated_spelling(self, reading: Reading) -> str | None:
        """The spelling that the spec prescribes, if any."""
        return None

    def ambiguity(self, cell: str, point_is_doubtful: bool) -> str | None:
        """Explain a cell that the two spellings read differently, or return None if the usual one is a safe guess."""
        return None

    def doubts(self, evidence: Evidence, is_declared: bool) -> Iterator[str]:
        """Yield what is lost if such cells are read as this type. Each sentence continues "Column NAME".

        `is_declared` says whether the spec gives the column this type.
        """
        return iter(())

    def refined(self, column: Column, sources: Sequence[tuple[Evidence, str]]) -> Column:
        """Complete the column from the evidence and the spelling of each source."""
        return column

    # Parsing and records

    @abstractmethod
    def parse(self, column: Column, cells: pa.Array, options: ParseOptions) -> ParsedColumn:
        """Turn a reader's cells, which are text or typed, into values."""

    def parsing_advice(self, spec_name: str) -> str:
        """What to do about an unreadable cell."""
        return f"If that means missing, add it to data.missing in {spec_name}."

    @abstractmethod
    def arrow_type(self, column: Column) -> pa.DataType:
        """The records can hold text, large_binary, int64, float64, and lists of float64 with a fixed size."""

    def hash(self, values: pa.Array) -> np.ndarray:
        """Give each value 64 bits that depend on nothing else. They decide a row's split, so they must never change."""
        return hash_text(values)

    def side_files(self, rows: pa.RecordBatch) -> dict[str, np.ndarray]:
        """Arrays with one entry for each row, to store beside each shard of records, by their file endings."""
        return {}

    # Labels

    def class_names(self, values: pa.Array) -> pa.Array:
        """Every class name in these labels, as often as it occurs."""
        return values

    def relabel(self, values: pa.Array, renamed: Mapping[str, str], refused: Container[str]) -> pa.Array:
        """Rename classes. A type whose value has several labels also drops the refused ones from it."""
        return values

    # Statistics and validation

    def measurements(self, column: Column, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        """The named columns of numbers or text that the statistics summarise for this column."""
        return {column.name: rows[column.name]}

    @abstractmethod
    def drift_tests(self, column: Column) -> dict[str, DriftTest]:
        """The test for each of the `measurements` that is watched for drift."""

    def as_numbers(self, values: pa.Array) -> np.ndarray | None:
        """One number for each value, for the search for leakage. A type that has no such form returns None."""
        return None

    def slices(self, column: Column, values: pa.Array, edges: tuple[float, ...], timezone: str) -> Slices | None:
        """Group the test rows by this column, or return None if the type cannot, or cannot with `edges`."""
        return None

    # Showing values to people

    def to_text(self, value: Any, timezone: str) -> str:
        return str(value)

    def to_json(self, value: Any, timezone: str) -> Any:
        """A value as `nighttrain preview` shows it."""
        return value

    def to_pandas(self, values: pa.Array, timezone: str) -> pa.Array:
        """The values as they should appear in a pandas frame."""
        return values

    def summary(self, statistics: ColumnStatistics) -> str | None:
        """A few words on the values that were seen, for a comment in the schema file."""
        return None


class InputType(ABC):
    name: ClassVar[str]
    dtype: ClassVar[str]
    """The type of the input's tensor, in TensorFlow's words."""
    shape: ClassVar[tuple[int, ...]] = ()
    """The shape of one row's value, unless the recipe chooses one."""
    meaning: ClassVar[str]
    """What the model card tells an app's developer to give. It may hold {timezone}."""
    holds: ClassVar[Literal["values", "pixels", "samples"]] = "values"
    """What is in the tensor, for the TFLite metadata and for a page on which to try the model."""
    given_as: ClassVar[Literal["number", "text", "date", "array"]] = "array"
    """What an app passes to a generated client. An array is flat, and has the tensor's own `dtype`."""
    depends_on_timezone: ClassVar[bool] = False
    encoder: ClassVar[str]
    """Its `Encoder`, as "module:class". It is named and not imported, because it needs TensorFlow."""

    def planned(self, item: Input, before: Input | None, statistics: Statistics, data: Data) -> Input:
        """Complete a new model's input from the training rows. `before` is the baseline's, on which apps rely."""
        return item

    @abstractmethod
    def to_input(self, item: Input, rows: pa.RecordBatch, row_numbers: np.ndarray) -> np.ndarray:
        """Make the array that a caller gives the model for these parsed rows."""

    def tensor(self, item: Input, portable: bool) -> TensorForm:
        """Describe the input's tensor. A portable file, for iOS and the web, has only float32, int32 and uint8."""
        return TensorForm(self.dtype, item.shape, self.meaning)

    def to_portable(self, values: np.ndarray) -> np.ndarray:
        """Convert what `to_input` gives to the portable tensor."""
        return values

    def made_up_values(self, statistics: ColumnStatistics) -> list[Any]:
        """Return a few values for a release's known answers, in the form `given_as`. They go to every device.

        None stands for a missing value, and a list is repeated until it fills the tensor.
        """
        steps = np.arange(97)
        if self.dtype == "uint8":
            return [(steps * factor % 256).tolist() for factor in (3, 89)]
        return [np.sin(steps * factor).round(2).tolist() for factor in (0.7, 2.3)]

    def compact_bytes(self, item: Input) -> int:
        """How much memory one row takes while it waits to be trained on."""
        return 4 * math.prod(item.shape)

    @abstractmethod
    def python_snippet(self, item: Input, example: str) -> Snippet:
        """`example` is a value that is known to be valid for this input, or else empty."""

    @abstractmethod
    def kotlin_snippet(self, item: Input, example: str) -> Snippet: ...

    def instructions(self, item: Input) -> str | None:
        """What the caller must do to a value before the model gets it, if anything."""
        return None

    def convention(self, item: Input) -> str | None:
        """What an app relies on although the tensor's type and shape do not show it, such as a sample rate."""
        return None

    def drawing(self, item: Input, value: np.ndarray) -> Image | None:
        """Draw one row's value, where that shows more than its numbers would."""
        return None

    def sound(self, item: Input, value: np.ndarray) -> bytes | None:
        """Return one row's value as an MP3 file, if it can be listened to."""
        return None


class FeatureType(ColumnType, InputType):
    """A type that is read from a column and given to a model."""


class MediaType(FeatureType):
    """A type whose values are files, which lie in class folders or which a table names or holds."""

    is_bulky = True
    noun: ClassVar[str]
    """What one such file is called in a message."""
    endings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def recognises(self, content: bytes) -> bool:
        """Whether these bytes start as a file of this type does."""

    def is_likely(self, evidence: Evidence) -> bool:
        return evidence.bulky_type == self.name

    def arrow_type(self, column: Column) -> pa.DataType:
        return pa.large_binary()
