"""Images that are files: reading many at a time, and a class folder of them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.errors import quote
from nighttrain.features.image import IMAGE
from nighttrain.features.image.decoding import ENDINGS
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, RawBatch, Source, Unread, files_digest
from nighttrain.spec.data import Reading

_IMAGES_IN_BATCH = 4096


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in ENDINGS


def printable(name: str) -> str:
    """A file name as text, also where its bytes are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


class ImageFolder(Source):
    """Image files under one folder, all of one class."""

    label_column = "label"

    def __init__(
        self, folder: Path, name: str, files: Sequence[Path], class_name: str | None, label: str | None
    ) -> None:
        super().__init__(folder, name, Reading(), label)
        self._files = list(files)
        self.class_name = class_name and printable(class_name)

    def files(self) -> Sequence[Path]:
        return self._files

    def digest(self) -> str:
        return f"{files_digest(self._files)} {self.class_name}"

    def place(self, position: int) -> str:
        return printable(str(self.name / self._files[position - 1].relative_to(self.path)))

    def _batches(self) -> Iterator[RawBatch]:
        for start, contents, unread in read_files(self._files):
            positions = np.arange(start + 1, start + len(contents) + 1)
            columns = {
                IMAGE: contents,
                self.label or self.label_column: pa.array([self.class_name] * len(contents), "str"),
            }
            names = [printable(file.name) for file in self._files[start : start + len(contents)]]
            problems = [Unread(start + row + 1, reason) for row, reason in unread.items()]
            yield RawBatch(columns, positions, (), names).where(contents.is_valid().to_numpy(False), problems)


def read_files(paths: Sequence[Path]) -> Iterator[tuple[int, pa.Array, dict[int, str]]]:
    """Runs of files: the index of the first, their contents (null where unreadable), and why by row."""
    start, size = 0, 0
    contents: list[bytes | None] = []
    unread: dict[int, str] = {}
    for index, path in enumerate(paths):
        if size >= BATCH_BYTES or len(contents) >= _IMAGES_IN_BATCH:
            yield start, pa.array(contents, pa.large_binary()), unread
            start, size, contents, unread = index, 0, [], {}
        content = None
        try:
            if not path.is_file():
                unread[len(contents)] = f"expected an image, and there is no file {quote(path, 200)}."
            elif path.stat().st_size > limits.RECORD_BYTES:
                unread[len(contents)] = f"an image may have {limits.RECORD_BYTES:,} bytes, and this has more."
            else:
                content = path.read_bytes()
        except OSError as error:
            unread[len(contents)] = f"cannot read {quote(path, 200)} ({error.strerror})."
        contents.append(content)
        size += len(content or b"")
    yield start, pa.array(contents, pa.large_binary()), unread
