"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from itertools import chain, islice
from typing import Any

from nighttrain.data.readers.base import BATCH_ROWS, Batch, Source
from nighttrain.data.readers.grid import SAMPLE_ROWS, find_layout
from nighttrain.data.readers.streams import check_expansion, open_file
from nighttrain.data.schema import by_folded, fold
from nighttrain.errors import DataError, listing, quote, suggestion


class Workbook(Source):
    def _batches(self) -> Iterator[Batch]:
        rows = ((number, [_text(cell) for cell in row]) for number, row in enumerate(self._sheet(), 1))
        sample = list(islice(rows, SAMPLE_ROWS))
        layout = find_layout(self, sample)
        body = chain((row for row in sample if row[0] > layout.header_position), rows)
        chunk = list(islice(body, BATCH_ROWS))
        while True:
            following = list(islice(body, BATCH_ROWS))
            yield layout.batch_of_rows(chunk, (), last=not following)
            if not (chunk := following):
                return

    def _sheet(self) -> list[list[Any]]:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            if zipfile.is_zipfile(self.path):
                with zipfile.ZipFile(self.path) as archive:
                    unpacked = sum(member.file_size for member in archive.infolist())
                check_expansion(self.name, self.path.stat().st_size, unpacked)
            with open_file(self.path, self.name) as file:
                workbook = CalamineWorkbook.from_filelike(file)
            return workbook.get_sheet_by_name(self._sheet_name(workbook)).to_python(skip_empty_area=False)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise DataError(
                f"{self.name}: expected a workbook, and it cannot be opened ({error}). "
                "If it is an archive, unpack it; if it has a password, save it without."
            ) from None

    def _sheet_name(self, workbook: Any) -> str:
        names, wanted = workbook.sheet_names, self.reading.sheet
        if wanted:
            if fold(wanted) not in by_folded(names):
                hint = suggestion(wanted, names)
                raise DataError(f"{self.name}: data.sheet is {quote(wanted)}; its sheets are {listing(names)}.{hint}")
            return by_folded(names)[fold(wanted)]
        filled = [name for name in names if workbook.get_sheet_by_name(name).height]
        if len(filled) > 1:
            raise DataError(
                f"{self.name}: it has several sheets with cells, {listing(filled)}. Name one in data.sheet."
            )
        return (filled or names)[0]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        # A trailing zero shows that the point of 1.234 is no thousands mark.
        return f"{cell!r}0" if repr(cell)[-4:-3] == "." and "e" not in repr(cell) else repr(cell)
    if isinstance(cell, date | datetime):
        return cell.isoformat()
    return str(cell)
