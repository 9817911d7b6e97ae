"""The readers for JSON Lines, which has one object on each line, and for one JSON array of objects."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import IO, Any

from nighttrain.errors import DataError, quote
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow
from nighttrain.ingest.readers.tables.nested import SizedRow, batches_of_mappings
from nighttrain.ingest.readers.text import open_text, read_line

_BLOCK_CHARACTERS = 1 << 20
_NOT_SPACE = re.compile(r"\S")


class _JsonSource(Source):
    sparse = True

    @abstractmethod
    def _rows(self, text: IO[str]) -> Iterator[SizedRow | UnreadRow]: ...

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        with open_text(self.path, self.name, self.reading.encoding) as text:
            for batch in batches_of_mappings(self, self._rows(text.stream)):
                yield replace(batch, source_info=replace(batch.source_info, notes=text.notes))


class JsonLinesSource(_JsonSource):
    unit = "line"

    def _rows(self, text: IO[str]) -> Iterator[SizedRow | UnreadRow]:
        number = 0
        while line := read_line(text, self.name):
            number += 1
            line = line.strip()
            if not line:
                continue
            if number == 1 and line == "{":
                raise DataError(
                    f"{self.name}: expected one object on each line, or an array of objects, got an object that spans "
                    "several lines. Convert it with `jq -c .` or, if its rows are under a key, `jq -c '.KEY[]'`."
                )
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = None
            yield _row(number, value, line)


class JsonArraySource(_JsonSource):
    unit = "item"

    def _rows(self, text: IO[str]) -> Iterator[SizedRow | UnreadRow]:
        array, number = _Scanner(text), 1
        try:
            array.take("[")
            if array.peek() == "]":
                array.take("]")
            else:
                for number in count(1):
                    yield _row(number, *array.value())
                    if array.take(",]") == "]":
                        break
            if array.peek():
                raise ValueError("more text follows the array")
        except (ValueError, RecursionError) as error:
            # After a fault there is no telling where the next item starts, or how many are lost.
            raise DataError(
                f"{self.place(number)}: expected a JSON array of objects, and it is cut short or malformed here "
                f"({getattr(error, 'msg', error)}). Export it again."
            ) from None


class _Scanner:
    """Reads JSON values one at a time, so that an array need not fit into memory."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._buffer, self._at = text, "", 0
        self._decoder = json.JSONDecoder()

    def peek(self) -> str:
        """Skip white space, and return the next character, or an empty string at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, allowed: str) -> str:
        character = self.peek()
        if not character or character not in allowed:
            raise ValueError(f"expected {' or '.join(map(quote, allowed))}")
        self._at += 1
        return character

    def value(self) -> tuple[Any, str]:
        """Return the next value and its text."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except ValueError:
                if len(self._buffer) - self._at > limits.LINE_BYTES or not self._read_more():
                    raise
                continue
            if end < len(self._buffer) or not self._read_more():  # A number may go on in the next block.
                start, self._at = self._at, end
                return value, self._buffer[start:end]

    def _read_more(self) -> bool:
        block = self._text.read(_BLOCK_CHARACTERS)
        if block:
            self._buffer, self._at = self._buffer[self._at :] + block, 0
        return bool(block)


def _row(position: int, value: Any, text: str) -> SizedRow | UnreadRow:
    if isinstance(value, dict):
        return SizedRow(position, value, len(text))
    return UnreadRow(position, f"expected one JSON object, got {quote(text)}.")
