"""Reading image files in batches, and the source for a folder of images of one class."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.errors import quote
from nighttrain.features.image import IMAGE
from nighttrain.features.image.decoding import ENDINGS
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, RawBatch, Source, UnreadRow, files_digest
from nighttrain.spec.data import Reading

_IMAGES_IN_BATCH = 4096


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in ENDINGS


def printable(name: str) -> str:
    """Return a file name as valid text, with escapes for any bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


class ImageFolder(Source):
    """The image files under one folder, which are all of one class."""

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

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        for start, contents, problems in read_files(self._files):
            positions = np.arange(start + 1, start + len(contents) + 1)
            labels = pa.array([self.class_name] * len(contents), pa.string())
            columns = {IMAGE: contents, self.label or self.label_column: labels}
            names = [printable(file.name) for file in self._files[start : start + len(contents)]]
            unread = [UnreadRow(start + row + 1, reason) for row, reason in problems.items()]
            readable = contents.is_valid().to_numpy(zero_copy_only=False)
            yield RawBatch(columns, positions, file_names=names).where(readable, unread)


def read_files(paths: Sequence[Path]) -> Iterator[tuple[int, pa.Array, dict[int, str]]]:
    """Read files in batches of a limited size.

    Each batch has the index of its first file, the contents (null for an unreadable file), and the reason for each
    unreadable file by its row in the batch.
    """
    start, size = 0, 0
    contents: list[bytes | None] = []
    problems: dict[int, str] = {}
    for index, path in enumerate(paths):
        if size >= BATCH_BYTES or len(contents) >= _IMAGES_IN_BATCH:
            yield start, pa.array(contents, pa.large_binary()), problems
            start, size, contents, problems = index, 0, [], {}
        content = None
        try:
            if not path.is_file():
                problems[len(contents)] = f"expected an image, and there is no file {quote(path, 200)}."
            elif path.stat().st_size > limits.RECORD_BYTES:
                problems[len(contents)] = f"an image may have {limits.RECORD_BYTES:,} bytes, and this one has more."
            else:
                content = path.read_bytes()
        except OSError as error:
            problems[len(contents)] = f"cannot read {quote(path, 200)} ({error.strerror})."
        contents.append(content)
        size += len(content or b"")
    yield start, pa.array(contents, pa.large_binary()), problems
