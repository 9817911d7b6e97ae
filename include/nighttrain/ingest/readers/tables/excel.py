"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from itertools import chain, islice

from nighttrain.ingest.readers.base import BATCH_ROWS, RawBatch, Source
from nighttrain.ingest.readers.streams import check_expansion, open_file
from nighttrain.ingest.readers.tables.grid import SAMPLE_ROWS, find_layout
from nighttrain.ingest.readers.workbook_worker import Rows, cannot_be_opened, read_sheet


class Workbook(Source):
    def _batches(self) -> Iterator[RawBatch]:
        rows = ((number, [_text(cell) for cell in row]) for number, row in self._sheet())
        sample = list(islice(rows, SAMPLE_ROWS))
        layout = find_layout(self, sample)
        body = chain((row for row in sample if row[0] > layout.header_position), rows)
        chunk = list(islice(body, BATCH_ROWS))
        while True:
            following = list(islice(body, BATCH_ROWS))
            yield layout.batch_of_rows(chunk, (), last=not following)
            if not (chunk := following):
                return

    def _sheet(self) -> Rows:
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
        # A trailing zero shows that the point of 1.234 is no thousands mark.
        return f"{cell!r}0" if repr(cell)[-4:-3] == "." and "e" not in repr(cell) else repr(cell)
    if isinstance(cell, date | datetime):
        return cell.isoformat()
    return str(cell)
