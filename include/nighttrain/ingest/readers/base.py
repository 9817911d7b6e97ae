"""The interface of all readers: a source that yields batches of named cells."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import DataError, quote
from nighttrain.features.category import CategoryType
from nighttrain.features.schema import Windowing, by_folded, fold
from nighttrain.ingest import limits
from nighttrain.ingest.readers.nesting import Nesting
from nighttrain.ingest.readers.streams import open_file
from nighttrain.spec.sections.data import Reading

BATCH_ROWS = 65_536
BATCH_BYTES = 32_000_000


@dataclass(frozen=True)
class UnreadRow:
    """A row that could not be split into its columns, with the reason and any cells that could be recovered."""

    position: int
    reason: str
    cells: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Remark:
    """A warning about one part of a row, such as a box. The row is still used."""

    kind: str
    """A plural phrase under which such remarks are counted, such as "empty boxes"."""
    message: str
    left_out: bool = False
    """Whether the part of the row was dropped."""
    is_routine: bool = False
    """Whether it is only listed, since it calls for no warning."""


@dataclass(frozen=True)
class SourceInfo:
    """What a reader has found out about the source as a whole."""

    notes: tuple[str, ...] = ()
    """Warnings about what the reader had to assume or ignore. Each follows the source's name and a colon."""
    derived_columns: tuple[str, ...] = ()
    """The columns that `data.prepare` made or changed."""
    ends_with_line_end: bool | None = None
    """Whether the last row has a line end. Only the CSV reader knows this."""
    point_is_doubtful: bool = False
    """Whether the format is usual in countries where 1.234 is a whole number."""
    text_columns: frozenset[str] = frozenset()
    """The folded names of the columns that the file's schema declares as text."""
    has_label_sets: bool = False
    """Whether a row may have several labels, which have been gathered into one cell."""
    nesting: Nesting = field(default_factory=Nesting)


@dataclass(frozen=True)
class RawBatch:
    """Some rows of a source. A cell is text, a typed value or a file's bytes (large_binary), and null if empty."""

    columns: dict[str, pa.Array]
    positions: np.ndarray
    """The number of each row's line, record or image in the source."""
    unread: Sequence[UnreadRow] = ()
    file_names: Sequence[str] | None = None
    """The name of each row's image or audio file, if it has one. `data.split.key` is matched against it."""
    remarks: Sequence[Remark] = ()
    source_info: SourceInfo = SourceInfo()
    """What is known of the source so far. It is complete in the last batch."""

    def __len__(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> pa.Array:
        """Return a column, whatever the case of its name.

        A batch of JSON lines or TFRecords lacks a column that none of its rows has. That column is all nulls.
        """
        cells = self.columns.get(name)
        if cells is None:
            cells = self.columns.get(by_folded(self.columns).get(fold(name), name))
        return pa.nulls(len(self), pa.string()) if cells is None else cells

    def where(self, keep: np.ndarray, unread: Sequence[UnreadRow]) -> "RawBatch":
        """Return the rows that the mask keeps, with `unread` in place of this batch's unread rows."""
        if keep.all():
            return replace(self, unread=unread)
        names = self.file_names and [name for name, kept in zip(self.file_names, keep, strict=True) if kept]
        columns = {name: cells.filter(keep) for name, cells in self.columns.items()}
        return replace(self, columns=columns, positions=self.positions[keep], unread=unread, file_names=names)


class Source(ABC):
    """A file or a folder of rows. It is opened only when it is read."""

    unit = "row"
    """What a position counts, for messages."""

    sparse = False
    """Whether a row may simply leave out a column, as in JSON."""

    may_lack_columns = False
    """Whether a column that other files have and this one lacks is empty in its rows, as in a Delta table."""

    is_prepared = False
    """Whether its rows come from `data.prepare`."""

    label_column: str | None = None
    """The column that is the label even if the spec names none."""

    label_type: str = CategoryType.name
    """The feature type of that column."""

    windowing: Windowing | None = None
    """How its rows were cut from sensor readings, if they were."""

    default_key: str | None = None
    """The column that is the split key if the spec names none."""

    kept_apart: Sequence[str] = ()
    """The columns that name a recording or a person."""

    own_columns: Sequence[str] = ()
    """The columns that it has added to say where each row comes from. They are never features."""

    def __init__(self, path: Path, name: str, reading: Reading, label: str | None = None) -> None:
        self.path = path
        self.name = name
        self.reading = reading
        self.label = label

    @abstractmethod
    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]: ...

    def batches(self, keep_empty_rows: bool = False) -> Iterator[RawBatch]:
        """Yield the rows in at least one batch, so that the columns are known even if there are no rows.

        With `keep_empty_rows`, a row of nothing but separators counts as a row. `predict` needs that, or its output
        would no longer line up with its input.
        """
        for batch in self._batches(keep_empty_rows):
            self._check_limits(batch)
            yield batch

    def files(self) -> Sequence[Path]:
        """Return the files that `digest` covers."""
        return [self.path]

    def digest(self) -> str:
        """Return a value that changes when the source's bytes do. For a single file, it is the file's SHA-256."""
        return file_digest(self.path, self.name)

    def linked_digest(self) -> str | None:
        """Return a digest of the files that the rows name, or None if they name none. This reads the rows."""
        return None

    def place(self, position: int) -> str:
        """Return the location of a row for a message, such as "data.csv, line 12"."""
        return f"{self.name}, {self.unit} {position}"

    def checked_names(self, names: Sequence[str]) -> Sequence[str]:
        """Return the column names unchanged. Raise DataError if there are too many, or if one is repeated."""
        if len(names) > limits.COLUMNS:
            raise DataError(f"{self.name}: the table has {len(names):,} columns, and the limit is {limits.COLUMNS:,}.")
        seen = set()
        for name in filter(None, names):
            if fold(name) in seen:
                raise DataError(f"{self.name}: two columns are named {quote(name)} (ignoring case). Rename one.")
            seen.add(fold(name))
        return names

    def _check_limits(self, batch: RawBatch) -> None:
        self.checked_names(list(batch.columns))
        for name, cells in batch.columns.items():
            if pa.types.is_string(cells.type) and cells.nbytes > limits.CELL_BYTES:
                row = pc.index(pc.greater(pc.binary_length(cells), limits.CELL_BYTES), True).as_py()
                if row >= 0:
                    raise DataError(
                        f"{self.place(batch.positions[row])}, column {quote(name)}: a cell may hold "
                        f"{limits.CELL_BYTES:,} bytes, and this one has more. Shorten it, or remove the column."
                    )


def file_digest(path: Path, name: str) -> str:
    with open_file(path, name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    """Return a digest of the files' names and contents, in order. An unreadable file counts by its name alone."""
    total = hashlib.sha256()
    for path in paths:
        total.update(os.fsencode(path.name) + b"\0")
        with suppress(OSError), path.open("rb") as file:
            while block := file.read(1 << 20):
                total.update(block)
    return total.hexdigest()
