"""What every reader is: a source of batches of named cells."""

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
from nighttrain.features.schema import by_folded, fold
from nighttrain.ingest import limits
from nighttrain.ingest.readers.streams import open_file
from nighttrain.spec.data import Reading

BATCH_ROWS = 65_536
BATCH_BYTES = 32_000_000


@dataclass(frozen=True)
class Unread:
    """A row that could not be cut into its columns, with the cells that can be made out."""

    position: int
    reason: str
    cells: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Remark:
    """On a part of a row that is used all the same."""

    kind: str
    """In the plural, as in "empty boxes"."""
    message: str
    left_out: bool = False


@dataclass(frozen=True)
class RawBatch:
    """Rows of a source. Cells are text, typed values, or encoded images (large_binary); an empty one is null."""

    columns: dict[str, pa.Array]
    positions: np.ndarray
    unread: Sequence[Unread] = ()
    file_names: Sequence[str] | None = None
    """For images that are files, which `data.split.key` can match."""
    remarks: Sequence[Remark] = ()

    def __len__(self) -> int:
        return len(self.positions)

    def column(self, name: str) -> pa.Array:
        """A batch of JSON or of Examples lacks a column in which none of its rows has a value. That is all nulls."""
        cells = self.columns.get(name)
        if cells is None:
            cells = self.columns.get(by_folded(self.columns).get(fold(name), name))
        return pa.nulls(len(self), pa.string()) if cells is None else cells

    def where(self, keep: np.ndarray, unread: Sequence[Unread]) -> "RawBatch":
        if keep.all():
            return replace(self, unread=unread)
        names = self.file_names and [name for name, kept in zip(self.file_names, keep, strict=True) if kept]
        columns = {name: cells.filter(keep) for name, cells in self.columns.items()}
        return RawBatch(columns, self.positions[keep], unread, names, self.remarks)


class Source(ABC):
    """A file or a folder of rows. It is opened only when it is read."""

    unit = "row"
    """What a position counts."""

    sparse = False
    """Whether a row may simply leave out a column, as in JSON."""

    label_column: str | None = None
    """The column that is the label even if the spec names none."""

    label_type: str = CategoryType.name
    """That column's."""

    def __init__(self, path: Path, name: str, reading: Reading, label: str | None = None) -> None:
        self.path = path
        self.name = name
        self.reading = reading
        self.label = label
        self.notes: list[str] = []
        """What reading had to assume or pass over."""
        self.derived: list[str] = []
        """The columns that `data.prepare` made or changed."""
        self.keeps_empty_rows = False
        """Whether a row of bare separators counts. For `predict` it must, or the answers would slip out of line."""
        self.ends_with_line_end: bool | None = None
        """Known for delimited text, once it has been read."""
        self.point_is_doubtful = False
        """Whether the format belongs to countries where 1.234 is a whole number."""

    @abstractmethod
    def _batches(self) -> Iterator[RawBatch]: ...

    def batches(self) -> Iterator[RawBatch]:
        """At least one batch, so that the columns are known even if there are no rows."""
        self.notes = []
        for batch in self._batches():
            self._check_limits(batch)
            yield batch

    def files(self) -> Sequence[Path]:
        """The files that `digest` covers."""
        return [self.path]

    def digest(self) -> str:
        """Changes when the source's bytes do. For one file, it is that file's SHA-256."""
        return file_digest(self.path, self.name)

    def linked_digest(self) -> str | None:
        """The same for the image files that the rows name, if they name any. This reads the rows."""
        return None

    def place(self, position: int) -> str:
        return f"{self.name}, {self.unit} {position}"

    def checked_names(self, names: Sequence[str]) -> Sequence[str]:
        if len(names) > limits.COLUMNS:
            raise DataError(f"{self.name}: it has {len(names):,} columns, and the limit is {limits.COLUMNS:,}.")
        seen = set()
        for name in filter(None, names):
            if fold(name) in seen:
                raise DataError(f"{self.name}: two columns are named {quote(name)}, letter case aside. Rename one.")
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
    """Of the files' names and contents, in order. One that cannot be read counts by its name."""
    total = hashlib.sha256()
    for path in paths:
        total.update(os.fsencode(path.name) + b"\0")
        with suppress(OSError), path.open("rb") as file:
            while block := file.read(1 << 20):
                total.update(block)
    return total.hexdigest()
