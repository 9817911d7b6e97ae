"""Finding the table in a grid of cells, as a CSV file or a sheet has it: below titles, above totals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.errors import DataError, counted, quote
from nighttrain.features.date.parsing import is_date
from nighttrain.features.number.parsing import is_number
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source, Unread

SAMPLE_ROWS = 200
GENERATED_NAME = "column_{}"

_TOTALS = frozenset(["total", "totals", "grand total", "sum", "summe", "gesamt", "합계", "合計", "合计"])

Row = Sequence[str]
Numbered = tuple[int, Row]


@dataclass(frozen=True)
class Layout:
    names: Sequence[str]
    """One for each cell of a row. Cells under an empty name, such as row names, are not data."""
    header_position: int
    """Where the header starts, or 0 if there is none. The data is what follows it."""
    keeps_empty_rows: bool = False

    def batch(self, cells: Sequence[pa.Array], positions: np.ndarray, unread: Sequence[Unread], last: bool) -> RawBatch:
        """A batch without the rows that are empty, repeat the header or add up the others."""
        named = {name: column for name, column in zip(self.names, cells, strict=True) if name}
        batch = RawBatch(named, positions)
        keep, unread = np.ones(len(batch), bool), list(unread)
        first_name, first = next(iter(named.items()))
        suspects = pc.is_in(pc.utf8_trim_whitespace(first).fill_null(""), pa.array(["", first_name]))
        rows = np.flatnonzero(suspects.to_numpy(zero_copy_only=False))
        if len(rows):
            text = {name: pc.utf8_trim_whitespace(column.take(rows)).fill_null("") for name, column in named.items()}
            keep[rows[np.all([pc.equal(column, "") for column in text.values()], axis=0)]] = self.keeps_empty_rows
            for row in rows[np.all([pc.equal(column, name) for name, column in text.items()], axis=0)]:
                keep[row] = False
                unread.append(
                    Unread(int(positions[row]), "it repeats the header. If the file has none, set data.columns.")
                )
        if last and keep.any():
            row = np.flatnonzero(keep)[-1]
            if _is_total(cells, row):
                keep[row] = False
                unread.append(Unread(int(positions[row]), "it is a total of the rows above, not a row of data."))
        return batch.where(keep, unread)

    def batch_of_rows(self, rows: Sequence[Numbered], unread: Sequence[Unread], last: bool) -> RawBatch:
        width = len(self.names)
        needed = max(index for index, name in enumerate(self.names) if name) + 1
        good, positions, unread = [], [], list(unread)
        for position, row in rows:
            if len(row) == width or (len(row) >= needed and not _filled(row[width:])):
                good.append(row if len(row) == width else [*row, *[""] * width][:width])
                positions.append(position)
            elif _filled(row):
                reason = f"expected {counted(needed, 'cell')}, got {len(row)}, starting with {quote(row[0], 30)}."
                unread.append(Unread(position, reason, dict(zip(self.names, row, strict=False))))
        columns = zip(*good, strict=True) if good else [()] * width
        cells = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        return self.batch(cells, np.array(positions, np.int64), unread, last)


def find_layout(source: Source, sample: Sequence[Numbered]) -> Layout:
    """The column names, from the first rows of a source."""
    rows = [(position, row) for position, row in sample if _filled(row)]
    if not rows:
        raise DataError(f"{source.name}: the file is empty. Expected a header and rows of data.")
    reading = source.reading
    if reading.header_line:
        rows = [(position, row) for position, row in rows if position >= reading.header_line]
        if not rows or rows[0][0] != reading.header_line:
            raise DataError(f"{source.place(reading.header_line)}: it is empty, and data.header_line names it.")
    start = 0 if reading.header_line else _table_start([row for _, row in rows], source.label)
    (position, first), body = rows[start], [row for _, row in rows[start + 1 :]]
    width = Counter(map(len, body or [first])).most_common(1)[0][0]
    used = max(map(_extent, [row for row in body if len(row) == width] or [first]))

    if reading.columns and not _names_the_columns(first, reading.columns):
        names = _given_names(source, reading.columns, used, width)
        return Layout(source.checked_names(names), position if reading.header_line else 0)
    if not reading.header_line and _is_data(first, body, source.label):
        source.notes.append("it seems to have no header. Name its columns in data.columns, or set data.header_line.")
        names = [GENERATED_NAME.format(index + 1) if index < used else "" for index in range(width)]
        return Layout(source.checked_names(names), 0)

    if start:
        source.notes.append(f"what stands above the header on {source.unit} {position} was taken as a title.")
    names = [" ".join(name.split()).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}") for name in first]
    if len(names) == used - 1 == width - 1:
        names.insert(0, "")  # R writes no name above its row names.
    names = [*names, *[""] * width][: max(width, _extent(names))]
    for index in range(1, len(names)):
        if not names[index] and any(_filled(row[index : index + 1]) for row in body if len(row) == width):
            names[index] = GENERATED_NAME.format(index + 1)
    return Layout(source.checked_names(names), position)


def _table_start(rows: Sequence[Row], label: str | None) -> int:
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda cells: (widths[cells], cells))
    fullest = max(_filled(row) for row in rows if len(row) == width)
    candidates = [index for index, row in enumerate(rows[:30]) if _filled(row) > fullest / 2 or _is_indexed(row, width)]
    if label:
        for index in candidates:
            if fold(label) in map(fold, rows[index]):
                return index
    start = candidates[0] if candidates else 0
    for index in candidates[1:]:  # A fuller row of plain words, above quantities, is the better header.
        row, below = rows[index], rows[index + 1 : index + 6]
        if _filled(rows[start]) >= fullest or _is_indexed(rows[start], width) or len(rows[start]) == width - 1 > 2:
            break
        if _filled(row) > _filled(rows[start]) and not _quantities(row) and below and all(map(_quantities, below)):
            start = index
        elif _filled(row) >= fullest:
            break
    return start


def _is_indexed(row: Row, width: int) -> bool:
    """pandas writes an empty name above its index."""
    return len(row) == width and not row[0].strip() and _filled(row) == width - 1


def _is_data(first: Row, body: Sequence[Row], label: str | None) -> bool:
    if not body or (label and fold(label) in map(fold, first)):
        return False
    quantities = [first[index].strip() for index in _quantities(first)]
    if len(quantities) > 1 and all(cell.isdecimal() and len(cell) < 6 for cell in quantities):
        steps = {int(b) - int(a) for a, b in pairwise(quantities)}
        if steps == {1} or (len(steps) == 1 and len(quantities) > 2 and min(steps) > 0):
            return False  # Names such as 0, 1, 2 or 2022, 2023.
    usual = Counter(index for row in body for index in _quantities(row))
    return len(quantities) >= max(1, 0.4 * sum(count > len(body) / 2 for count in usual.values()))


def _names_the_columns(row: Row, columns: Sequence[str]) -> bool:
    cells = {fold(cell) for cell in row if cell.strip()}
    return len(cells & set(map(fold, columns))) > max(len(cells), len(columns) - 1) / 2 and not _quantities(row)


def _given_names(source: Source, columns: Sequence[str], used: int, width: int) -> list[str]:
    if not used <= len(columns) <= width:
        raise DataError(
            f"{source.name}: data.columns has {counted(len(columns), 'name')}, and the rows have "
            f"{counted(used, 'cell')}. Give one name for each cell, in order."
        )
    return [*columns, *[""] * (width - len(columns))]


def _is_total(cells: Sequence[pa.Array], row: int) -> bool:
    for column in cells:
        if text := (column[row].as_py() or "").strip():
            return fold(text).rstrip(":") in _TOTALS and pc.sum(pc.equal(column, column[row])).as_py() == 1
    return False


def _quantities(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row) if is_number(cell) or is_date(cell)]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)
