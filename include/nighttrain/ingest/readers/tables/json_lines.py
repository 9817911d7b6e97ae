"""The reader for JSON Lines, which has one object on each line."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.base import RawBatch, Source, SourceInfo, UnreadRow
from nighttrain.ingest.readers.tables.nested import NestingError, SizedRow, batches_of_mappings, flattened
from nighttrain.ingest.readers.text import open_text, read_line


class JsonLinesSource(Source):
    unit = "line"
    sparse = True

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        with open_text(self.path, self.name, self.reading.encoding) as text:
            for batch in batches_of_mappings(self, self._rows(text.stream)):
                yield replace(batch, source_info=SourceInfo(notes=text.notes))

    def _rows(self, text: IO[str]) -> Iterator[SizedRow | UnreadRow]:
        number = 0
        while line := read_line(text, self.name):
            number += 1
            line = line.strip()
            if not line:
                continue
            if number == 1 and (line.startswith("[") or line == "{"):
                raise DataError(
                    f"{self.name}: expected JSON Lines, one object on each line, got one JSON document. "
                    "Convert it, for example with `jq -c '.[]'`."
                )
            try:
                row = flattened(json.loads(line))
            except NestingError as error:
                raise DataError(f"{self.place(number)}: {error}") from None
            except (ValueError, RecursionError, AttributeError):
                yield UnreadRow(number, f"expected one JSON object, got {quote(line)}.")
            else:
                yield SizedRow(number, row, len(line))
