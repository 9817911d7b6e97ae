"""The reader for Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from itertools import chain, islice

from nighttrain.ingest.readers.base import BATCH_ROWS, RawBatch, Source, SourceInfo
from nighttrain.ingest.readers.streams import check_expansion, open_file
from nighttrain.ingest.readers.tables.layout import SAMPLE_ROWS, find_layout
from nighttrain.ingest.readers.workbook_worker import SheetRows, cannot_be_opened, read_sheet


class WorkbookSource(Source):
    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        rows = ((number, [_text(cell) for cell in row]) for number, row in self._sheet())
        sample = list(islice(rows, SAMPLE_ROWS))
        layout = find_layout(self, sample)
        info = SourceInfo(notes=layout.notes)
        below_header = [(number, row) for number, row in sample if number > layout.header_position]
        body = chain(below_header, rows)
        chunk = list(islice(body, BATCH_ROWS))
        while True:
            next_chunk = list(islice(body, BATCH_ROWS))
            yield replace(layout.batch_of_rows(chunk, (), last=not next_chunk), source_info=info)
            if not next_chunk:
                return
            chunk = next_chunk

    def _sheet(self) -> SheetRows:
        with open_file(self.path, self.name) as file:
            content = file.read()
        size = self._unpacked_size(content)
        check_expansion(self.name, len(content), size)
        return read_sheet(content, size, self.name, self.reading.sheet)

    def _unpacked_size(self, content: bytes) -> int:
        if not content.startswith(b"PK"):
            return len(content)
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return sum(member.file_size for member in archive.infolist())
        except (zipfile.BadZipFile, NotImplementedError, OverflowError, ValueError) as error:
            raise cannot_be_opened(self.name, error) from None


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        text = repr(cell)
        has_three_decimals = text[-4:-3] == "." and "e" not in text
        # The added zero shows that the point in 1.234 is not a thousands separator.
        return f"{text}0" if has_three_decimals else text
    if isinstance(cell, date | datetime):
        return cell.isoformat()
    return str(cell)
