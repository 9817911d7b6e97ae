"""CSV and its kin.

Arrow reads a block in which each line is one regular row, which is nearly every block. Any other goes to Python's
csv module, which is slower but can tell on which line a row starts and carry on after a broken one.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nighttrain.errors import DataError, quote
from nighttrain.features.cells import count_values
from nighttrain.features.number.parsing import is_number
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_ROWS, RawBatch, Source, Unread
from nighttrain.ingest.readers.streams import open_text, read_line
from nighttrain.ingest.readers.tables.grid import SAMPLE_ROWS, Layout, Numbered, find_layout

_BLOCK_CHARACTERS = 8_000_000
_SEPARATORS = ("\t", ";", ",", "|")  # Of two that cut equally well, the first wins: a comma may be a decimal mark.
_UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


class Delimited(Source):
    unit = "line"

    def _batches(self) -> Iterator[RawBatch]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        with open_text(self.path, self.name, self.reading.encoding, self.notes) as text:
            block = self._block(text)
            head = list(islice(io.StringIO(block, newline=""), 5 * SAMPLE_ROWS))
            self._refuse_other_formats("".join(head[:20])[:4096])
            separator = self.reading.separator or _separator(head)
            self.point_is_doubtful = separator == ";"
            sample = list(islice(_rows(head, 1, separator, []), SAMPLE_ROWS))
            layout = find_layout(self, [(line, row) for line, row in sample if not head[line - 1].startswith("sep=")])
            layout = replace(layout, keeps_empty_rows=self.keeps_empty_rows)
            line = 1
            if layout.header_position:
                header = next(row for position, row in sample if position == layout.header_position)
                line = layout.header_position + 1 + len(re.findall(r"\r\n|\r|\n", "".join(header)))
                block = block[sum(map(len, head[: line - 1])) :]
            while True:
                following = self._block(text)
                lines = _count_lines(block)
                self.ends_with_line_end = bool(following) or block.endswith(("\r", "\n"))
                for batch in _parse(block, line, lines, separator, layout, last=not following.strip()):
                    if not self.ends_with_line_end and len(batch) and batch.positions[-1] == line + lines - 1:
                        self._note_cut_cell(batch)
                    yield batch
                if not following:
                    return
                block, line = following, line + lines

    def _block(self, text: IO[str]) -> str:
        """Whole lines, and so many of them that no quoted cell is cut in two."""
        pieces = [text.read(_BLOCK_CHARACTERS), read_line(text, self.name)]
        quotes, extra = sum(piece.count('"') for piece in pieces), 0
        while quotes % 2 and extra < limits.CELL_BYTES and (line := read_line(text, self.name)):
            pieces.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
        return "".join(pieces)

    def _note_cut_cell(self, last_batch: RawBatch) -> None:
        """A file that is cut inside its last cell still parses, but that cell is then the start of a usual value."""
        name, cells = list(last_batch.columns.items())[-1]
        cell, counts = cells[-1].as_py(), count_values(cells)
        if not cell or counts[cell] > 1 or is_number(cell):
            return
        whole = [value for value, count in counts.items() if value.startswith(cell) and count > 1]
        if whole:
            usual = max(whole, key=counts.__getitem__)
            self.notes.append(
                f"it is probably cut short: it has no final line end, and column {quote(name)} ends with "
                f"{quote(cell)}, which looks like the start of {quote(usual)}. Export it again."
            )

    def _refuse_other_formats(self, start: str) -> None:
        if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) + start.count(_UNDECODABLE) > len(start) / 20 + 2:
            raise DataError(f"{self.name}: expected a table, and it is not text in a known format or encoding.")
        if re.match(r"\s*<(!doctype|html|\?xml)", start, re.IGNORECASE):
            raise DataError(
                f"{self.name}: expected a table, got HTML or XML. "
                "Was an error page saved in its place? Replace or remove it."
            )


def _separator(head: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of cells."""
    if declared := re.match(r'sep=([^"\0\r\n])\s*$', "".join(head[:1])):
        return declared.group(1)
    lines = [line for line in head if line.strip()][:SAMPLE_ROWS]

    def evenness(separator: str) -> float:
        widths = Counter(len(row) for _, row in _rows(lines, 1, separator, []))
        width = max(widths, key=lambda cells: (widths[cells], cells), default=1)
        return widths[width] / widths.total() if width > 1 else 0

    best = max(_SEPARATORS, key=evenness)
    if evenness(best) >= 0.5:
        return best
    return " " if len(lines) > 1 and evenness(" ") >= 0.9 and all(map(is_number, lines[-1].split()[:2])) else ","


def _count_lines(block: str) -> int:
    ends = block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
    return ends + (bool(block) and not block.endswith(("\r", "\n")))


def _parse(block: str, first_line: int, lines: int, separator: str, layout: Layout, last: bool) -> Iterator[RawBatch]:
    # Arrow cannot tell a blank line from a row of bare separators.
    blank_lines_matter = layout.keeps_empty_rows and re.search(r"^[\r\n]|\n[\r\n]|\r\r", block)
    cells = None if blank_lines_matter else _regular_cells(block, lines, separator, len(layout.names))
    if cells is not None:
        yield layout.batch(cells, np.arange(first_line, first_line + lines), (), last)
        return
    unread: list[Unread] = []
    rows: list[Numbered] = []
    undecodable = _UNDECODABLE in block
    for line, row in _rows(io.StringIO(block, newline="").readlines(), first_line, separator, unread):
        if not (any(row) or layout.keeps_empty_rows):
            continue
        if len(rows) + len(unread) >= BATCH_ROWS:  # A block of short lines is millions of Python objects.
            yield layout.batch_of_rows(rows, unread, last=False)
            rows.clear()
            unread.clear()
        if undecodable and any(_UNDECODABLE in cell for cell in row):
            reason = "it holds bytes that are not text in the file's encoding. Check data.encoding."
            unread.append(Unread(line, reason, dict(zip(layout.names, row, strict=False))))
        else:
            rows.append((line, row))
    yield layout.batch_of_rows(rows, unread, last)


def _regular_cells(block: str, lines: int, separator: str, width: int) -> list[pa.Array] | None:
    if (
        separator == " "
        or not separator.isascii()
        or _UNDECODABLE in block
        or ('"' in block and (block.count('"') % 2 or f'{separator} "' in block))
    ):
        return None
    names = list(map(str, range(width)))
    content = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns] if table.num_rows == lines else None


def _rows(lines: Sequence[str], first_line: int, separator: str, unread: list[Unread]) -> Iterator[Numbered]:
    """Each row with its line. A quote that never closes costs its own line, not all the lines after it."""
    done = failed_at = 0
    while done < len(lines):
        start = done
        # Among the lines that a broken row ran over, another open quote would run on to the same failure.
        end = start + 1 if start < failed_at - 2 else len(lines)
        rest = (lines[index] for index in range(start, end))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                spanned = lines[done : start + reader.line_num]
                if (
                    len(spanned) > 2
                    and len({line.count(separator) for line in spanned}) == 1
                    and separator in spanned[0]
                ):
                    raise csv.Error  # Two stray quotes, with whole rows between them.
                yield first_line + done, row
                done = start + reader.line_num
        except csv.Error:
            failed_at = max(failed_at, start + reader.line_num)
            if lines[done].count('"') % 2:
                unread.append(Unread(first_line + done, 'a quote (") opens a cell and is never closed.'))
            else:  # Text after a closing quote, as in "a" ,b.
                yield first_line + done, next(csv.reader([lines[done]], delimiter=separator, skipinitialspace=True))
            done += 1
