"""Opening a file as text, in the encoding that the spec names or that chardet detects."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import chardet

from nighttrain.errors import DataError, quote
from nighttrain.ingest import limits
from nighttrain.ingest.readers.streams import open_bytes

# A file in one of these shows it by its first bytes, so it is read that way whatever data.encoding says.
_UNMISTAKABLE = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# More code pages would do harm: with Cyrillic among them, chardet takes a short "café" for Russian.
_CODE_PAGES = ("cp1252", "cp932", "cp949")
_CANDIDATES = ("utf-8", *_UNMISTAKABLE, *_CODE_PAGES)

_SAMPLE_WORDS = 1000
_WORD_AND_ITS_END = re.compile(rb"[0-\xff ]+.?", re.DOTALL)


@dataclass(frozen=True)
class TextFile:
    stream: IO[str]
    """The text, with its line ends unchanged. Bytes that are invalid in the encoding become U+FFFD."""
    notes: tuple[str, ...]
    """What the user should be told about the choice of encoding."""


@contextmanager
def open_text(path: Path, name: str, declared: str | None) -> Iterator[TextFile]:
    """Open a file as text. `declared` is the encoding that the user has named, if any."""
    with open_bytes(path, name) as file:
        sample = _sample(file)
    detected = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)["encoding"]
    encoding = detected if detected in _UNMISTAKABLE else declared or detected or "utf-8"
    if detected not in _UNMISTAKABLE and codecs.lookup(encoding).name in ("utf-16", "utf-32"):
        raise DataError(
            f"{name}: expected {encoding}, but the file does not start with a byte-order mark. "
            f"Remove data.encoding, or set it to {encoding}-le or {encoding}-be."
        )
    notes: tuple[str, ...] = ()
    if encoding in _CODE_PAGES and not declared:
        shown = quote(sample.decode(encoding, "replace").strip())
        notes = (f"it is not UTF-8, so it was read as {encoding}, as in {shown}. If that is wrong, set data.encoding.",)
    with open_bytes(path, name) as file:
        yield TextFile(io.TextIOWrapper(file, encoding, errors="replace", newline=""), notes)


def read_line(text: IO[str], name: str) -> str:
    """Return the next line, or an empty string at the end. Raise DataError if the line is longer than the limit."""
    line = text.readline(limits.LINE_BYTES)
    if len(line) == limits.LINE_BYTES:
        raise DataError(f"{name}: a line has more than {limits.LINE_BYTES:,} characters. Expected a row on each line.")
    return line


def _sample(file: IO[bytes]) -> bytes:
    """Return the bytes that chardet is shown, since a file may be gigabytes long and ASCII until near its end."""
    start = file.read(4096)
    if start.startswith(codecs.BOM_UTF8):
        return codecs.BOM_UTF8
    if b"\0" in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # Characters of two or four bytes must not be cut into words.
        return start
    words = list(islice(_non_ascii_words(start, file), _SAMPLE_WORDS))
    # The rarest quarter is left out, so that one damaged row does not change how all the others are read.
    words.sort(key=Counter(words).__getitem__, reverse=True)
    usual_words = words[: len(words) - len(words) // 4]
    # The space keeps a word from the middle of the file from being taken for a byte-order mark.
    return b" " + b"".join(dict.fromkeys(usual_words)) if usual_words else b""


def _non_ascii_words(start: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    block = start
    while block:
        block += rest.readline(limits.LINE_BYTES)
        if not block.isascii():
            for line in block.splitlines(keepends=True):
                if not line.isascii():
                    yield from (word[0] for word in _WORD_AND_ITS_END.finditer(line) if not word[0].isascii())
        block = rest.read(1 << 20)
