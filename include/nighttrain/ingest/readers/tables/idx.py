"""The reader for IDX, the format of MNIST. It has one file of images, and a file of labels beside it."""

import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError
from nighttrain.features.image import IMAGE
from nighttrain.features.image.decoding import MOST_PIXELS, encode_png
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, RawBatch, Source, files_digest
from nighttrain.ingest.readers.streams import open_bytes


def is_idx_labels(path: Path) -> bool:
    return bool(re.search(r"labels.idx1", path.name))


class IdxSource(Source):
    unit = "image"
    label_column = "label"

    def files(self) -> list[Path]:
        return [self.path, self._labels_file]

    def digest(self) -> str:
        return files_digest(self.files())

    @property
    def _labels_file(self) -> Path:
        return self.path.with_name(re.sub(r"images(.)idx\d", r"labels\1idx1", self.path.name))

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        with open_bytes(self.path, self.name) as file:
            count, *shape = self._read_shape(file)
            has_image_axes = len(shape) >= 2 and shape[2:] in ([], [1], [3])
            if not has_image_axes or not 0 < math.prod(shape) <= MOST_PIXELS:
                raise DataError(f"{self.name}: expected IDX images, got an array of the shape {[count, *shape]}.")
            labels = self._read_labels(count)
            size = math.prod(shape)
            step = max(1, min(8192, BATCH_BYTES // size))
            for first in range(0, max(count, 1), step):
                rows = min(step, count - first)
                images = np.frombuffer(self._read_exactly(file, rows * size), np.uint8).reshape(rows, *shape)
                columns = {IMAGE: pa.array([encode_png(image) for image in images], pa.large_binary())}
                if labels is not None:
                    columns[self.label_column] = pa.array(labels[first : first + rows])
                yield RawBatch(columns, np.arange(first + 1, first + rows + 1))

    def _read_labels(self, images: int) -> np.ndarray | None:
        path = self._labels_file
        if path == self.path or not path.exists():
            return None
        with open_bytes(path, str(path)) as file:
            shape = self._read_shape(file)
            if shape != (images,):
                raise DataError(f"{path}: expected {images:,} labels, one for each image, got the shape {shape}.")
            return np.frombuffer(self._read_exactly(file, images), np.uint8)

    def _read_shape(self, file: IO[bytes]) -> tuple[int, ...]:
        dimensions = self._read_exactly(file, 4)[3]
        return struct.unpack(f">{dimensions}I", self._read_exactly(file, 4 * dimensions))

    def _read_exactly(self, file: IO[bytes], size: int) -> bytes:
        content = file.read(min(size, limits.RECORD_BYTES))
        if len(content) < size:
            raise DataError(
                f"{self.name}: this file or its labels file is shorter than its header says. Copy both again."
            )
        return content
