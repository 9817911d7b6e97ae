"""Opening files as people keep them: compressed, and in whatever encoding their program chose."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from nighttrain.errors import DataError
from nighttrain.ingest import limits

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LINES_TO_GUESS_FROM = 200
_START_BYTES = 32_768
_GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)


def open_file(path: Path, name: str) -> io.BufferedReader:
    try:
        return path.open("rb")
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise DataError(f"{name}: cannot read it ({error.strerror}). Check the file and its permissions.") from None


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzip."""
    with open_file(path, name) as file:
        if file.peek(3)[:3] != b"\x1f\x8b\x08":
            yield file
            return
        try:
            if _starts_like_a_bomb(file):  # Unpacking up to the limit takes a second, and parsing up to it minutes.
                whole = _Unpacked(file, name)
                while whole.read(1 << 20):
                    pass
            yield io.BufferedReader(_Unpacked(file, name), 1 << 20)
        except _GZIP_ERRORS as error:
            raise DataError(f"{name}: the gzip file is cut short or damaged ({error}). Copy it again.") from None


@contextmanager
def open_text(path: Path, name: str, encoding: str | None, notes: list[str]) -> Iterator[IO[str]]:
    """The file's text with its line ends as they are. Bytes that are not in its encoding become U+FFFD."""
    with open_bytes(path, name) as file:
        marked = _marked_encoding(file.read(4096))
    if not marked and encoding and codecs.lookup(encoding).name in ("utf-16", "utf-32"):
        raise DataError(
            f"{name}: expected {encoding}, and the file lacks the byte-order mark with which that starts. "
            f"Remove data.encoding, or set it to {encoding}-le or {encoding}-be."
        )
    encoding = marked or encoding or _guess_encoding(path, name, notes)
    with open_bytes(path, name) as file:
        yield io.TextIOWrapper(file, encoding, errors="replace", newline="")


def read_line(text: IO[str], name: str) -> str:
    line = text.readline(limits.LINE_BYTES)
    if len(line) == limits.LINE_BYTES:
        raise DataError(f"{name}: a line has more than {limits.LINE_BYTES:,} characters. Expected a row on each line.")
    return line


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(limits.EXPANSION_FLOOR, limits.EXPANSION * packed):
        raise DataError(
            f"{name}: it expands to more than {limits.EXPANSION} times its size. "
            "If it is really data, store it uncompressed."
        )


def _starts_like_a_bomb(file: IO[bytes]) -> bool:
    start, size = io.BytesIO(file.read(_START_BYTES)), 0
    with suppress(*_GZIP_ERRORS), gzip.GzipFile(fileobj=start) as unpacked:
        while size < limits.EXPANSION * _START_BYTES and (block := unpacked.read1(1 << 16)):
            size += len(block)
    return size >= limits.EXPANSION * _START_BYTES


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: IO[bytes], name: str) -> None:
        self._name, self._packed_size = name, packed.seek(0, io.SEEK_END)
        packed.seek(0)
        self._file = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        check_expansion(self._name, self._packed_size, self._file.tell())
        return size


def _marked_encoding(start: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _guess_encoding(path: Path, name: str, notes: list[str]) -> str:
    """From the first lines that are not ASCII, wherever in the file they are."""
    lines: list[bytes] = []
    with open_bytes(path, name) as file:
        while len(lines) < _LINES_TO_GUESS_FROM and (block := file.read(1 << 20) + file.readline(1 << 20)):
            if not block.isascii():
                lines += [line for line in block.splitlines() if not line.isascii()]
    sample = b"\n".join(lines[:_LINES_TO_GUESS_FROM])
    beyond_ascii = re.findall(r"[^\0-\x7f]", sample.decode("utf-8", "replace"))
    if beyond_ascii.count("\N{REPLACEMENT CHARACTER}") <= len(beyond_ascii) / 2 or b"\0" in sample:
        return "utf-8"  # If it holds NUL bytes it is no text at all, which the reader will say.
    encoding = _code_page(sample)
    if encoding is None:
        raise DataError(
            f"{name}: it is not UTF-8, and its encoding cannot be told from its bytes. Save it as UTF-8, or name it "
            "in data.encoding, such as cp1251 (Cyrillic), gb18030 (Chinese), cp932 (Japanese) or cp949 (Korean)."
        )
    notes.append(f"it is not UTF-8, so it was read as {encoding}. If its text looks wrong, set data.encoding.")
    return encoding


def _code_page(sample: bytes) -> str | None:
    """Most byte strings are valid in several code pages, so this asks which gives the letters of its language."""

    def share(encoding: str, letters: str) -> float:
        with suppress(UnicodeDecodeError):
            found = re.sub(r"[\0-\x7f]", "", sample.decode(encoding))
            return len(re.findall(letters, found)) / len(found)
        return 0

    high = sum(byte > 0x7F for byte in sample)
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample))) / high
    in_latin_words = sum(map(len, re.findall(rb"(?<=[A-Za-z])[\x80-\xff]+|[\x80-\xff]+(?=[A-Za-z])", sample))) / high
    kana, kanji, hangul = "\u3000-\u30ff\uff01-\uff5e", "\u4e00-\u9fff", "\uac00-\ud7a3"
    if share("cp932", f"[{kana}{kanji}]") > 0.8 and (share("cp932", f"[{kana}]") > 0.05 or in_runs > 0.3):
        return "cp932"
    if share("cp949", f"[{hangul}]") > 0.9 and (in_runs > 0.3 or in_latin_words < 0.2):
        return "cp949"
    return "cp1252" if in_runs < 0.3 and share("cp1252", ".") else None
