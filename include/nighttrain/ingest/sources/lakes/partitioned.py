"""A file of a partitioned table, whose rows have further columns that are stored outside the file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source
from nighttrain.store import fingerprint


class PartitionedFile(Source):
    """A wrapper around any table. A column of the file itself wins over a partition value of the same name."""

    def __init__(self, table: Source, values: Mapping[str, str | None], deleted_rows: np.ndarray | None = None) -> None:
        """A file of a Delta table has `deleted_rows`, which are the positions of the rows to leave out."""
        super().__init__(table.path, table.name, table.reading, table.label)
        self._table = table
        self._values = values
        self._deleted_rows = np.empty(0, np.int64) if deleted_rows is None else deleted_rows
        self.unit = table.unit
        self.sparse = table.sparse
        self.label_column = table.label_column
        self.may_lack_columns = deleted_rows is not None

    def files(self) -> Sequence[Path]:
        return self._table.files()

    def digest(self) -> str:
        return fingerprint(self._table.digest(), self._values, self._deleted_rows.tolist(), self.may_lack_columns)

    def linked_digest(self) -> str | None:
        return self._table.linked_digest()

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        for batch in self._table.batches(keep_empty_rows):
            if len(self._deleted_rows):
                unread = [row for row in batch.unread if row.position not in self._deleted_rows]
                batch = batch.where(~np.isin(batch.positions, self._deleted_rows), unread)
            own = set(map(fold, batch.columns))
            values = {name: value for name, value in self._values.items() if fold(name) not in own}
            columns = {name: pa.repeat(pa.scalar(value, pa.string()), len(batch)) for name, value in values.items()}
            # A row that cannot be read still has these cells, and one of them may say that it is outside the window.
            cells = {name: value for name, value in values.items() if value is not None}
            unread = [replace(row, cells={**row.cells, **cells}) for row in batch.unread]
            yield replace(batch, columns=batch.columns | columns, unread=unread)
