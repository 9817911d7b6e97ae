"""Reading files of images or audio in batches, and the source for a folder of one class."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.errors import quote
from nighttrain.features.base import MediaType
from nighttrain.features.image import ImageType
from nighttrain.features.registry import media_type_of_name
from nighttrain.features.schema import fold
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, RawBatch, Source, UnreadRow, files_digest
from nighttrain.spec.sections.data import Reading

_FILES_IN_BATCH = 4096


def is_image_name(name: str) -> bool:
    return isinstance(media_type_of_name(name), ImageType)


def is_media_name(name: str) -> bool:
    return media_type_of_name(name) is not None


def commonest_type(names: Iterable[str]) -> MediaType | None:
    """Return the type that most of these files have. The others are strays, such as an album's cover."""
    counts = Counter(filter(None, map(media_type_of_name, names)))
    return max(counts, key=counts.__getitem__, default=None)


def path_parts(text: str) -> tuple[str, ...]:
    """Split a path that may have been written on Windows, or from another folder."""
    return tuple(part for part in text.strip().replace("\\", "/").split("/") if part not in ("", ".", ".."))


class FilesByName:
    """Finds files from paths that may lack their ending, or that start in a folder of another machine."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._by_stem[fold(file.stem)].append(file)

    def __bool__(self) -> bool:
        return bool(self._by_stem)

    def find(self, text: str) -> tuple[list[Path], int]:
        """Return the files of that name that share the most trailing folders with the path, and how many that is."""
        *folders, name = path_parts(text) or [""]
        if is_media_name(name):
            stem = name.rpartition(".")[0]
            files = [file for file in self._by_stem.get(fold(stem), ()) if fold(file.name) == fold(name)]
        else:
            files = self._by_stem.get(fold(name), [])
        shared = [_shared_folders(folders, file.parts[:-1]) for file in files]
        most = max(shared, default=0)
        return [file for file, count in zip(files, shared, strict=True) if count == most], most


def _shared_folders(ours: Sequence[str], theirs: Sequence[str]) -> int:
    same = (fold(one) == fold(other) for one, other in zip(reversed(ours), reversed(theirs), strict=False))
    return sum(takewhile(bool, same))


def printable(name: str) -> str:
    """Return a file name as valid text, with escapes for any bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


class ClassFolder(Source):
    """The image files or the audio files under one folder, which are all of one class."""

    label_column = "label"

    def __init__(
        self, folder: Path, name: str, kind: MediaType, files: Sequence[Path], class_name: str | None, label: str | None
    ) -> None:
        super().__init__(folder, name, Reading(), label)
        self._kind = kind
        self._files = list(files)
        self.class_name = class_name and printable(class_name)

    def files(self) -> Sequence[Path]:
        return self._files

    def only(self, files: Sequence[Path]) -> "ClassFolder":
        """Return a source of some of the files."""
        return ClassFolder(self.path, self.name, self._kind, files, self.class_name, self.label)

    def digest(self) -> str:
        return f"{files_digest(self._files)} {self.class_name}"

    def place(self, position: int) -> str:
        return printable(str(self.name / self._files[position - 1].relative_to(self.path)))

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        for start, contents, problems in read_files(self._files, self._kind):
            positions = np.arange(start + 1, start + len(contents) + 1)
            labels = pa.array([self.class_name] * len(contents), pa.string())
            columns = {self._kind.name: contents, self.label or self.label_column: labels}
            names = [printable(file.name) for file in self._files[start : start + len(contents)]]
            unread = [UnreadRow(start + row + 1, reason) for row, reason in problems.items()]
            readable = contents.is_valid().to_numpy(zero_copy_only=False)
            yield RawBatch(columns, positions, file_names=names).where(readable, unread)


def read_files(paths: Sequence[Path], kind: MediaType) -> Iterator[tuple[int, pa.Array, dict[int, str]]]:
    """Read files in batches of a limited size.

    Each batch has the index of its first file, the contents (null for an unreadable file), and the reason for each
    unreadable file by its row in the batch.
    """
    start, size = 0, 0
    contents: list[bytes | None] = []
    problems: dict[int, str] = {}
    for index, path in enumerate(paths):
        if size >= BATCH_BYTES or len(contents) >= _FILES_IN_BATCH:
            yield start, pa.array(contents, pa.large_binary()), problems
            start, size, contents, problems = index, 0, [], {}
        content = None
        try:
            if not path.is_file():
                problems[len(contents)] = f"expected {kind.description}, and there is no file {quote(path, 200)}."
            elif path.stat().st_size > limits.RECORD_BYTES:
                problems[len(contents)] = f"a file may have {limits.RECORD_BYTES:,} bytes, and this one has more."
            else:
                content = path.read_bytes()
        except OSError as error:
            problems[len(contents)] = f"cannot read {quote(path, 200)} ({error.strerror})."
        contents.append(content)
        size += len(content or b"")
    yield start, pa.array(contents, pa.large_binary()), problems
