"""The source for image files that have annotations with boxes."""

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
from nighttrain.features.registry import MEDIA_TYPES
from nighttrain.ingest import limits
from nighttrain.ingest.readers.annotations import Annotation, Annotations
from nighttrain.ingest.readers.annotations.box_alignment import align_boxes
from nighttrain.ingest.readers.base import RawBatch, Remark, Source, UnreadRow, files_digest
from nighttrain.ingest.readers.media_files import printable, read_files
from nighttrain.spec.sections.data import Data


class AnnotatedImages(Source):
    """The annotated images of one folder and one split."""

    label_column = BOXES
    label_type = BoxesType.name

    def __init__(
        self, name: str, files: Sequence[Path], annotations: Annotations, data: Data, without_image: Sequence[str] = ()
    ) -> None:
        """`without_image` has the places of annotations whose images are missing. They count as skipped rows."""
        super().__init__(files[0].parent, name, data)
        self._files = files
        self._annotations = annotations
        self._data = data
        self._drawn_on = data.boxes_drawn_on
        self._without_image = without_image

    def files(self) -> Sequence[Path]:
        return self._files

    def only(self, files: Sequence[Path]) -> "AnnotatedImages":
        """Return a source of some of the images. The one that has the first image reports the missing ones."""
        without_image = self._without_image if files[0] == self._files[0] else ()
        return AnnotatedImages(self.name, files, self._annotations, self._data, without_image)

    def digest(self) -> str:
        """Return a digest of these images and their own annotations.

        It does not cover the whole of a COCO file, so that the file may grow without every day being read again.
        """
        described = ascii([self._file_annotations, self._without_image, self._drawn_on])
        annotations = hashlib.sha256(described.encode())
        return f"{files_digest(self._files)} {annotations.hexdigest()}"

    def place(self, position: int) -> str:
        if position > len(self._files):
            return self._without_image[position - len(self._files) - 1]
        return f"{self.name}/{printable(self._files[position - 1].name)}"

    @property
    def has_boxes(self) -> bool:
        return any(annotation.boxes for annotation in self._file_annotations)

    @cached_property
    def _file_annotations(self) -> list[Annotation]:
        return [self._annotations.read(file) for file in self._files]

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        for start, contents, problems in read_files(self._files, MEDIA_TYPES[IMAGE]):
            positions = np.arange(start + 1, start + len(contents) + 1)
            cells: list[str | None] = [None] * len(contents)
            remarks: list[Remark] = []
            for row, position in enumerate(positions.tolist()):
                annotation = self._file_annotations[position - 1]
                if problem := problems.get(row) or _problem(annotation):
                    problems[row] = problem
                    continue
                try:
                    image = geometry(contents[row].as_py())
                except UnreadableImage as error:
                    problems[row] = f"expected an image, {error}."
                    continue
                boxes, box_remarks = align_boxes(annotation, image, self._drawn_on, self.place(position))
                cells[row] = boxes.to_cell()
                remarks += box_remarks

            unread = [UnreadRow(start + row + 1, reason) for row, reason in problems.items()]
            if positions[-1] == len(self._files):
                why = "there is no image of its name in data.source. Add the image, or remove the annotation."
                unread += [UnreadRow(len(self._files) + n, why) for n in range(1, len(self._without_image) + 1)]
            names = [printable(file.name) for file in self._files[start : start + len(contents)]]
            batch = RawBatch({IMAGE: contents, BOXES: pa.array(cells, pa.string())}, positions, (), names, remarks)
            yield batch.where(np.array([cell is not None for cell in cells]), unread)


def _problem(annotation: Annotation) -> str | None:
    if len(annotation.boxes) > limits.BOXES:
        return f"an image may have {limits.BOXES:,} boxes, and it has {len(annotation.boxes):,}. Cut it into tiles."
    return annotation.problem
