"""Finding the table in a CSV file or a sheet: its header, any titles above it, and any total below it."""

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
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow

SAMPLE_ROWS = 200
GENERATED_NAME = "column_{}"

_TOTALS = frozenset(["total", "totals", "grand total", "sum", "summe", "gesamt", "합계", "合計", "合计"])

Cells = Sequence[str]
NumberedRow = tuple[int, Cells]


@dataclass(frozen=True)
class TableLayout:
    names: Sequence[str]
    """One name for each cell of a row. Cells under an empty name, such as R's row names, are not data."""
    header_position: int
    """The line or row on which the header starts, or 0 if there is no header."""
    notes: tuple[str, ...] = ()
    """Warnings about what had to be assumed to find the header."""
    keep_empty_rows: bool = False

    def batch(
        self, cells: Sequence[pa.Array], positions: np.ndarray, unread: Sequence[UnreadRow], last: bool
    ) -> RawBatch:
        """Make a batch from columns, without the rows that are empty, repeat the header or total the others."""
        named = {name: column for name, column in zip(self.names, cells, strict=True) if name}
        keep = np.ones(len(positions), bool)
        unread = list(unread)

        # Only a row whose first cell is empty or is the column's name needs a closer look.
        first_name, first_column = next(iter(named.items()))
        is_suspect = pc.is_in(_trimmed(first_column), pa.array(["", first_name]))
        suspects = np.flatnonzero(is_suspect.to_numpy(zero_copy_only=False))
        if len(suspects):
            text = {name: _trimmed(column.take(suspects)) for name, column in named.items()}
            is_empty = np.all([pc.equal(column, "") for column in text.values()], axis=0)
            is_header = np.all([pc.equal(column, name) for name, column in text.items()], axis=0)
            keep[suspects[is_empty]] = self.keep_empty_rows
            keep[suspects[is_header]] = False
            reason = "the row repeats the header. If the file has no header, set data.columns."
            unread += [UnreadRow(int(position), reason) for position in positions[suspects[is_header]]]

        if last and keep.any():
            row = np.flatnonzero(keep)[-1]
            if _is_total(cells, row):
                keep[row] = False
                unread.append(UnreadRow(int(positions[row]), "it is a total of the rows above, not a row of data."))
        return RawBatch(named, positions).where(keep, unread)

    def batch_of_rows(self, rows: Sequence[NumberedRow], unread: Sequence[UnreadRow], last: bool) -> RawBatch:
        """Make a batch from rows. A row with too few cells, or with values beyond the last column, is unread."""
        width = len(self.names)
        needed = max(index for index, name in enumerate(self.names) if name) + 1
        regular, positions = [], []
        unread = list(unread)
        for position, row in rows:
            if len(row) == width or (len(row) >= needed and not _count_filled(row[width:])):
                regular.append(row if len(row) == width else _resized(row, width))
                positions.append(position)
            elif _count_filled(row):
                reason = f"expected {counted(needed, 'cell')}, got {len(row)}, starting with {quote(row[0], 30)}."
                unread.append(UnreadRow(position, reason, dict(zip(self.names, row, strict=False))))
        columns = zip(*regular, strict=True) if regular else [()] * width
        cells = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
        return self.batch(cells, np.array(positions, np.int64), unread, last)


def find_layout(source: Source, sample: Sequence[NumberedRow]) -> TableLayout:
    """Find the header and the column names in the first rows of a source."""
    rows = [(position, row) for position, row in sample if _count_filled(row)]
    if not rows:
        raise DataError(f"{source.name}: the file is empty. Expected a header and rows of data.")
    header_line, given_names = source.reading.header_line, source.reading.columns
    if header_line:
        rows = [(position, row) for position, row in rows if position >= header_line]
        if not rows or rows[0][0] != header_line:
            raise DataError(
                f"{source.place(header_line)}: expected the header, but it is empty. Correct data.header_line."
            )
    start = 0 if header_line else _table_start([row for _, row in rows], source.label)
    position, first = rows[start]
    body = [row for _, row in rows[start + 1 :]]
    width = Counter(map(len, body or [first])).most_common(1)[0][0]
    regular_rows = [row for row in body if len(row) == width]
    used_width = max(map(_used_width, regular_rows or [first]))

    if given_names and not _names_the_columns(first, given_names):
        names = _given_names(source, given_names, used_width, width)
        return TableLayout(source.checked_names(names), position if header_line else 0)
    if not header_line and _is_data(first, body, source.label):
        names = _resized([GENERATED_NAME.format(index + 1) for index in range(used_width)], width)
        note = "it seems to have no header. Name its columns in data.columns, or set data.header_line."
        return TableLayout(source.checked_names(names), 0, (note,))

    if len(first) == 1 and width == 2 and not all(is_number(row[0]) for row in regular_rows):
        used_width = width = 1  # These are texts that have a comma and no quotes, and not R's numbered rows.
    names = _header_names(first, regular_rows, used_width, width)
    if not any(names):
        raise DataError(
            f"{source.name}, {source.unit} {position}: expected a header, and it has no names. Set data.separator, "
            "data.header_line or data.columns."
        )
    title_note = f"the text above the header on {source.unit} {position} was taken as a title and ignored."
    return TableLayout(source.checked_names(names), position, (title_note,) if start else ())


def _header_names(header: Cells, rows: Sequence[Cells], used_width: int, width: int) -> list[str]:
    """Return the tidied names of a header. A column that has values but no name gets one, unless it is the first."""
    names = [" ".join(name.split()).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}") for name in header]
    if len(names) == used_width - 1 == width - 1:
        names.insert(0, "")  # R writes no name above its row names.
    names = _resized(names, max(width, _used_width(names)))
    for index in range(1, width):
        if not names[index] and any(row[index].strip() for row in rows):
            names[index] = GENERATED_NAME.format(index + 1)
    return names


def _table_start(rows: Sequence[Cells], label: str | None) -> int:
    """Return the index of the table's first row. Any rows before it are titles."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda cells: (widths[cells], cells))
    fullest = max(_count_filled(row) for row in rows if len(row) == width)
    candidates = [
        index
        for index, row in enumerate(rows[:30])
        if _count_filled(row) > fullest / 2 or _is_pandas_header(row, width)
    ]
    if label:
        for index in candidates:
            if fold(label) in map(fold, rows[index]):
                return index

    # A later row is the better header if it is fuller, has only words, and stands above numbers or dates.
    start = candidates[0] if candidates else 0
    for index in candidates[1:]:
        header, row, below = rows[start], rows[index], rows[index + 1 : index + 6]
        is_r_header = len(header) == width - 1 and len(header) > 2
        if _count_filled(header) >= fullest or _is_pandas_header(header, width) or is_r_header:
            break
        is_fuller = _count_filled(row) > _count_filled(header)
        if is_fuller and not _quantity_columns(row) and below and all(map(_quantity_columns, below)):
            start = index
        elif _count_filled(row) >= fullest:
            break
    return start


def _is_pandas_header(row: Cells, width: int) -> bool:
    """Return whether only the first cell is empty, as it is where pandas has written its index."""
    return len(row) == width and not row[0].strip() and _count_filled(row) == width - 1


def _is_data(first: Cells, body: Sequence[Cells], label: str | None) -> bool:
    """Return whether the first row is data rather than a header, because it has numbers or dates as the others do."""
    if not body or (label and fold(label) in map(fold, first)):
        return False
    quantities = [first[index].strip() for index in _quantity_columns(first)]
    if _are_numbered_names(quantities):
        return False
    counts = Counter(index for row in body for index in _quantity_columns(row))
    quantities_in_a_usual_row = sum(count > len(body) / 2 for count in counts.values())
    return len(quantities) >= max(1, 0.4 * quantities_in_a_usual_row)


def _are_numbered_names(cells: Sequence[str]) -> bool:
    """Return whether the cells rise in even steps, as the column names 0, 1, 2 or 2022, 2023 do."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells)}
    return steps == {1} or (len(steps) == 1 and len(cells) > 2 and min(steps) > 0)


def _names_the_columns(row: Cells, columns: Sequence[str]) -> bool:
    """Return whether the row is a header that has most of the names in `data.columns`."""
    cells = {fold(cell) for cell in row if cell.strip()}
    matches = cells & set(map(fold, columns))
    return len(matches) > max(len(cells), len(columns) - 1) / 2 and not _quantity_columns(row)


def _given_names(source: Source, columns: Sequence[str], used_width: int, width: int) -> list[str]:
    if not used_width <= len(columns) <= width:
        raise DataError(
            f"{source.name}: data.columns has {counted(len(columns), 'name')}, and the rows have "
            f"{counted(used_width, 'cell')}. Give one name for each cell, in order."
        )
    return _resized(columns, width)


def _is_total(cells: Sequence[pa.Array], row: int) -> bool:
    """Return whether the row starts with a word such as "Total" that no other row has in that column."""
    for column in cells:
        if text := (column[row].as_py() or "").strip():
            return fold(text).rstrip(":") in _TOTALS and pc.sum(pc.equal(column, column[row])).as_py() == 1
    return False


def _quantity_columns(row: Cells) -> list[int]:
    """Return the indices of the cells that are numbers or dates."""
    return [index for index, cell in enumerate(row) if is_number(cell) or is_date(cell)]


def _count_filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _used_width(row: Cells) -> int:
    """Return the number of cells up to the last one that is not empty."""
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def _resized(row: Cells, width: int) -> list[str]:
    """Cut the row to that width, or pad it with empty cells."""
    return list(row[:width]) + [""] * (width - len(row))


def _trimmed(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column).fill_null("")
