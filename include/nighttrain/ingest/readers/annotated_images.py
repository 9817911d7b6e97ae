"""Image files with the boxes that their annotations give."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from nighttrain.features.boxes import BoxesType
from nighttrain.features.boxes.cells import BOXES
from nighttrain.features.image import IMAGE
from nighttrain.features.image.decoding import UnreadableImage, geometry
from nighttrain.ingest import limits
from nighttrain.ingest.readers.annotations import Annotation, Annotations
from nighttrain.ingest.readers.annotations.placing import place_boxes
from nighttrain.ingest.readers.base import RawBatch, Remark, Source, Unread, files_digest
from nighttrain.ingest.readers.image_files import printable, read_files
from nighttrain.spec.data import Data


class AnnotatedImages(Source):
    """Those of one folder and one split."""

    label_column = BOXES
    label_type = BoxesType.name

    def __init__(self, name: str, files: Sequence[Path], annotations: Annotations, data: Data) -> None:
        super().__init__(files[0].parent, name, data)
        self._files, self._annotations, self._drawn_on = files, annotations, data.boxes_drawn_on
        self.without_image: Sequence[str] = ()
        """The places of annotations whose images are missing. They count as rows of this source, and are skipped."""

    def files(self) -> Sequence[Path]:
        return self._files

    def digest(self) -> str:
        """Of these images' own annotations, so that a COCO file may grow without all its days being read anew."""
        annotations = hashlib.sha256(ascii([self._read, self.without_image, self._drawn_on]).encode())
        return f"{files_digest(self._files)} {annotations.hexdigest()}"

    def place(self, position: int) -> str:
        if position > len(self._files):
            return self.without_image[position - len(self._files) - 1]
        return f"{self.name}/{printable(self._files[position - 1].name)}"

    @property
    def has_boxes(self) -> bool:
        return any(annotation.boxes for annotation in self._read)

    @cached_property
    def _read(self) -> list[Annotation]:
        return [self._annotations.read(file) for file in self._files]

    def _batches(self) -> Iterator[RawBatch]:
        for start, contents, problems in read_files(self._files):
            positions = np.arange(start + 1, start + len(contents) + 1)
            cells: list[str | None] = [None] * len(contents)
            remarks: list[Remark] = []
            for row, position in enumerate(positions.tolist()):
                if problem := problems.get(row) or _problem(self._read[position - 1]):
                    problems[row] = problem
                    continue
                try:
                    image = geometry(contents[row].as_py())
                except UnreadableImage as error:
                    problems[row] = f"expected an image, {error}."
                    continue
                marked, found = place_boxes(self._read[position - 1], image, self._drawn_on, self.place(position))
                cells[row] = marked.to_cell()
                remarks += found

            unread = [Unread(start + row + 1, reason) for row, reason in problems.items()]
            if positions[-1] == len(self._files):
                why = "there is no image of its name in data.source. Add the image, or remove the annotation."
                unread += [Unread(len(self._files) + n, why) for n in range(1, len(self.without_image) + 1)]
            names = [printable(file.name) for file in self._files[start : start + len(contents)]]
            batch = RawBatch({IMAGE: contents, BOXES: pa.array(cells, pa.string())}, positions, (), names, remarks)
            yield batch.where(np.array([cell is not None for cell in cells]), unread)


def _problem(annotation: Annotation) -> str | None:
    if len(annotation.boxes) > limits.BOXES:
        return f"an image may have {limits.BOXES:,} boxes, and it has {len(annotation.boxes):,}. Cut it into tiles."
    return annotation.problem
