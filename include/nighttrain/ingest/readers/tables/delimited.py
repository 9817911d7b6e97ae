"""The reader for CSV, TSV and other delimited text.

The file is read in blocks. Arrow parses a block in which every line is one regular row, which is nearly every block.
Any other block goes to Python's csv module, which is slower, but can tell on which line a row starts and can carry on
after a broken row.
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
from nighttrain.ingest.readers.base import BATCH_ROWS, RawBatch, Source, SourceInfo, UnreadRow
from nighttrain.ingest.readers.tables.escapes import count_unescaped_quotes, uses_backslashes, with_doubled_quotes
from nighttrain.ingest.readers.tables.layout import SAMPLE_ROWS, NumberedRow, TableLayout, find_layout
from nighttrain.ingest.readers.text import open_text, read_line

_BLOCK_CHARACTERS = 8_000_000
# If two split the lines equally well, the first wins, because a comma may be a decimal mark.
_SEPARATORS = ("\t", ";", ",", "|")
_UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


class CsvSource(Source):
    unit = "line"

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        with open_text(self.path, self.name, self.reading.encoding) as text:
            block = self._read_block(text.stream)
            head = list(islice(io.StringIO(block, newline=""), 5 * SAMPLE_ROWS))
            self._refuse_other_formats("".join(head[:20])[:4096])
            separator = self.reading.separator or _detect_separator(head)
            sample = list(islice(_readable_rows(head, separator), SAMPLE_ROWS))
            table_rows = [(line, row) for line, row in sample if not head[line - 1].startswith("sep=")]
            layout = replace(find_layout(self, table_rows), keep_empty_rows=keep_empty_rows)
            info = SourceInfo(notes=text.notes + layout.notes, point_is_doubtful=separator == ";")

            line = _first_data_line(layout, sample)
            block = block[sum(map(len, head[: line - 1])) :]
            while True:
                next_block = self._read_block(text.stream)
                line_count = _count_lines(block)
                info = replace(info, ends_with_line_end=bool(next_block) or block.endswith(("\r", "\n")))
                for batch in _parse_block(block, line, line_count, separator, layout, last=not next_block.strip()):
                    has_last_line = len(batch) > 0 and batch.positions[-1] == line + line_count - 1
                    if has_last_line and not info.ends_with_line_end:
                        info = replace(info, notes=info.notes + _truncation_notes(batch))
                    yield replace(batch, source_info=info)
                if not next_block:
                    return
                block = next_block
                line += line_count

    def _read_block(self, text: IO[str]) -> str:
        """Read a block of whole lines, and go on until no quoted cell is cut in two. Undo Spark's escapes."""
        parts = [text.read(_BLOCK_CHARACTERS), read_line(text, self.name)]
        start, separators = "".join(parts), self.reading.separator or "".join(_SEPARATORS)
        has_escapes = uses_backslashes(start, separators)
        quotes = count_unescaped_quotes(start) if has_escapes else start.count('"')
        extra_characters = 0
        while quotes % 2 and extra_characters < limits.CELL_BYTES:
            line = read_line(text, self.name)
            if not line:
                break
            parts.append(line)
            quotes += count_unescaped_quotes(line) if has_escapes else line.count('"')
            extra_characters += len(line)
        block = "".join(parts)
        return with_doubled_quotes(block, separators) if has_escapes else block

    def _refuse_other_formats(self, start: str) -> None:
        control_characters = re.findall(r"[\x01-\x08\x0e-\x19]", start)
        if len(control_characters) + start.count(_UNDECODABLE) > len(start) / 20 + 2:
            raise DataError(
                f"{self.name}: expected a table, but the file is not text in a known format or encoding. "
                "Save it as CSV, Parquet or JSON Lines, or set data.encoding."
            )
        if re.match(r"\s*<(!doctype|html|\?xml)", start, re.IGNORECASE):
            raise DataError(
                f"{self.name}: expected a table, got HTML or XML. "
                "If an error page was saved in its place, replace or remove it. If it is data, export it as CSV."
            )


def _first_data_line(layout: TableLayout, sample: Sequence[NumberedRow]) -> int:
    """Return the number of the line after the header, whose quoted names may span several lines."""
    if not layout.header_position:
        return 1
    header = dict(sample)[layout.header_position]
    line_breaks = re.findall(r"\r\n|\r|\n", "".join(header))
    return layout.header_position + len(line_breaks) + 1


def _truncation_notes(last_batch: RawBatch) -> tuple[str, ...]:
    """Return a warning if the file seems to be cut inside its last cell.

    Such a file still parses, but the cell is then only the start of a value that is common in its column.
    """
    name, cells = list(last_batch.columns.items())[-1]
    last_cell = cells[-1].as_py()
    counts = count_values(cells)
    if not last_cell or counts[last_cell] > 1 or is_number(last_cell):
        return ()
    completions = [value for value, count in counts.items() if value.startswith(last_cell) and count > 1]
    if not completions:
        return ()
    usual = max(completions, key=counts.__getitem__)
    return (
        f"it is probably cut short: it has no final line end, and column {quote(name)} ends with "
        f"{quote(last_cell)}, which looks like the start of {quote(usual)}. Export it again.",
    )


def _detect_separator(head: Sequence[str]) -> str:
    """Return the separator that Excel's `sep=` line names, or else the one that splits the lines most evenly."""
    if declared := re.match(r'sep=([^"\0\r\n])\s*$', "".join(head[:1])):
        return declared.group(1)
    lines = [line for line in head if line.strip()][:SAMPLE_ROWS]

    def evenness(separator: str) -> float:
        """Return the share of the lines that have the most common number of cells."""
        widths = Counter(len(row) for _, row in _readable_rows(lines, separator))
        width = max(widths, key=lambda cells: (widths[cells], cells), default=1)
        return widths[width] / widths.total() if width > 1 else 0

    best = max(_SEPARATORS, key=evenness)
    if evenness(best) >= 0.5:
        return best
    # Spaces also stand between words, so they separate only a regular table of numbers.
    if len(lines) > 1 and evenness(" ") >= 0.9 and all(map(is_number, lines[-1].split()[:2])):
        return " "
    return ","


def _count_lines(block: str) -> int:
    lines = block.count("\n")
    if "\r" in block:
        lines += block.count("\r") - block.count("\r\n")
    if block and not block.endswith(("\r", "\n")):
        lines += 1
    return lines


def _parse_block(
    block: str, first_line: int, line_count: int, separator: str, layout: TableLayout, last: bool
) -> Iterator[RawBatch]:
    # Arrow cannot tell a blank line from a row of nothing but separators.
    blank_lines_matter = layout.keep_empty_rows and re.search(r"^[\r\n]|\n[\r\n]|\r\r", block)
    cells = None if blank_lines_matter else _parse_with_arrow(block, line_count, separator, len(layout.names))
    if cells is not None:
        yield layout.batch(cells, np.arange(first_line, first_line + line_count), (), last)
        return
    unread: list[UnreadRow] = []
    rows: list[NumberedRow] = []
    has_undecodable = _UNDECODABLE in block
    for parsed in _parse_with_csv(io.StringIO(block, newline="").readlines(), first_line, separator):
        if isinstance(parsed, UnreadRow):
            unread.append(parsed)
            continue
        line, row = parsed
        if not (any(row) or layout.keep_empty_rows):
            continue
        if len(rows) + len(unread) >= BATCH_ROWS:  # A block of short lines would be millions of Python objects.
            yield layout.batch_of_rows(rows, unread, last=False)
            rows, unread = [], []
        if has_undecodable and any(_UNDECODABLE in cell for cell in row):
            reason = "the row holds bytes that are not valid in the file's encoding. Check data.encoding."
            unread.append(UnreadRow(line, reason, dict(zip(layout.names, row, strict=False))))
        else:
            rows.append((line, row))
    yield layout.batch_of_rows(rows, unread, last)


def _parse_with_arrow(block: str, line_count: int, separator: str, width: int) -> list[pa.Array] | None:
    """Return the block's columns, or None unless each of its lines is one regular row."""
    has_odd_quotes = '"' in block and (block.count('"') % 2 or f'{separator} "' in block)
    if separator == " " or not separator.isascii() or _UNDECODABLE in block or has_odd_quotes:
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
    return [column.combine_chunks() for column in table.columns] if table.num_rows == line_count else None


def _readable_rows(lines: Sequence[str], separator: str) -> Iterator[NumberedRow]:
    return (row for row in _parse_with_csv(lines, 1, separator) if not isinstance(row, UnreadRow))


def _parse_with_csv(lines: Sequence[str], first_line: int, separator: str) -> Iterator[NumberedRow | UnreadRow]:
    """Yield each row with its line number. A quote that never closes loses its own line, not all those after it."""
    done = failed_at = 0
    while done < len(lines):
        start = done
        # The lines that a broken row ran over are parsed one at a time. Otherwise each open quote among them would run
        # on to the same failure, which takes quadratic time.
        end = start + 1 if start < failed_at - 2 else len(lines)
        rest = (lines[index] for index in range(start, end))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if _are_whole_rows(lines[done : start + reader.line_num], separator):
                    raise csv.Error
                yield first_line + done, row
                done = start + reader.line_num
        except csv.Error:
            failed_at = max(failed_at, start + reader.line_num)
            if lines[done].count('"') % 2:
                yield UnreadRow(first_line + done, 'a quote (") opens a cell and is never closed.')
            else:  # There is text after a closing quote, as in "a" ,b. The lenient parser accepts that.
                yield first_line + done, next(csv.reader([lines[done]], delimiter=separator, skipinitialspace=True))
            done += 1


def _are_whole_rows(lines: Sequence[str], separator: str) -> bool:
    """Return whether the lines that were parsed as one row are really several rows between two stray quotes."""
    return len(lines) > 2 and separator in lines[0] and len({line.count(separator) for line in lines}) == 1
