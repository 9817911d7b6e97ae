"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator

from nighttrain.errors import DataError, quote
from nighttrain.ingest.readers.base import RawBatch, Source, Unread
from nighttrain.ingest.readers.streams import open_text, read_line
from nighttrain.ingest.readers.tables.nested import BadNesting, Sized, batches_from, flattened


class JsonLines(Source):
    unit = "line"
    sparse = True

    def _batches(self) -> Iterator[RawBatch]:
        return batches_from(self, self._rows())

    def _rows(self) -> Iterator[Sized | Unread]:
        with open_text(self.path, self.name, self.reading.encoding, self.notes) as text:
            for number, padded in enumerate(iter(lambda: read_line(text, self.name), ""), 1):
                if not (line := padded.strip()):
                    continue
                if number == 1 and (line.startswith("[") or line == "{"):
                    raise DataError(
                        f"{self.name}: expected JSON Lines, one object on each line, got one JSON document. "
                        "Convert it, as with `jq -c '.[]'`."
                    )
                try:
                    row = flattened(json.loads(line))
                except BadNesting as error:
                    raise DataError(f"{self.place(number)}: {error}") from None
                except (ValueError, RecursionError, AttributeError):
                    yield Unread(number, f"expected one JSON object, got {quote(line)}.")
                else:
                    yield number, row, len(line)
