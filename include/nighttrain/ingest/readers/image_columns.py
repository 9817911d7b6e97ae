"""What every table has in common, whatever its format: a column may hold images, or name their files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import pyarrow as pa

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.cells import cell_at, is_text
from nighttrain.features.image import IMAGE
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source, Unread, files_digest
from nighttrain.ingest.readers.image_files import is_image_name, read_files


class TableSource(Source):
    """A table in any format. If a column holds images, or the paths of images, that column is named `image`."""

    def __init__(self, table: Source, home: Path, not_images: Sequence[str]) -> None:
        super().__init__(table.path, table.name, table.reading, table.label)
        self._table, self._not_images = table, set(map(fold, not_images))
        self._folders = [table.path.parent, table.path.parent / "images", table.path.with_suffix(""), home]
        self.unit, self.sparse, self.label_column = table.unit, table.sparse, table.label_column

    def files(self) -> Sequence[Path]:
        return self._table.files()

    def digest(self) -> str:
        return self._table.digest()

    def linked_digest(self) -> str | None:
        column = self._path_column(next(self._table.batches()))
        return column and files_digest(path for batch in self._table.batches() for path in _paths(batch, *column))

    def _batches(self) -> Iterator[RawBatch]:
        self._table.keeps_empty_rows = self.keeps_empty_rows
        for number, batch in enumerate(self._table.batches()):
            self.notes, self.point_is_doubtful = self._table.notes, self._table.point_is_doubtful
            self.ends_with_line_end = self._table.ends_with_line_end
            if number == 0:
                column = self._path_column(batch)
            if column:
                yield from self._with_files_read(batch, *column)
            else:
                encoded = [name for name, cells in batch.columns.items() if pa.types.is_large_binary(cells.type)]
                yield self._with_image_named(batch, [name for name in encoded if fold(name) not in self._not_images])

    def _path_column(self, batch: RawBatch) -> tuple[str, Path] | None:
        """The column that names image files, and the folder from which its paths start."""
        for name, cells in batch.columns.items():
            names = [cell.strip() for cell in cells[:100].to_pylist() if cell] if is_text(cells) else []
            if fold(name) in self._not_images or sum(map(is_image_name, names)) <= len(names) * 0.8:
                continue
            for folder in self._folders:
                if any(os.path.isfile(_path(folder, file)) for file in names):  # noqa: PTH113 - never raises
                    return name, folder
            raise DataError(
                f"{self.name}, column {quote(name)}: it names images such as {quote(names[0])}, and none is in "
                f"{self._folders[0]}. Correct the paths, or, if the images are not wanted, add the column to data.drop."
            )
        return None

    def _with_files_read(self, batch: RawBatch, name: str, folder: Path) -> Iterator[RawBatch]:
        paths = _paths(batch, name, folder)
        for start, contents, unread in read_files(paths):
            rows = slice(start, start + len(contents))
            columns = {other: cells[rows] for other, cells in batch.columns.items()} | {name: contents}
            part = RawBatch(columns, batch.positions[rows], (), [path.name for path in paths[rows]])
            problems = [
                Unread(int(part.positions[row]), why, {n: str(cell_at(c, row)) for n, c in columns.items()})
                for row, why in unread.items()
            ]
            keep = contents.is_valid().to_numpy(False)
            yield self._with_image_named(part.where(keep, [*(() if start else batch.unread), *problems]), [name])

    def _with_image_named(self, batch: RawBatch, images: Sequence[str]) -> RawBatch:
        if len(images) > 1:
            raise DataError(f"{self.name}: {listing(images)} all hold images. Name all but one in data.drop.")
        if not images:
            return batch
        others = {name: cells for name, cells in batch.columns.items() if name != images[0] and fold(name) != IMAGE}
        return replace(batch, columns={IMAGE: batch.columns[images[0]], **others})


def _paths(batch: RawBatch, column: str, folder: Path) -> list[Path]:
    cells = batch.columns[column].to_pylist() if column in batch.columns else [None] * len(batch)
    return [_path(folder, str(cell or "").strip()) for cell in cells]


def _path(folder: Path, cell: str) -> Path:
    return folder / PurePath(cell.replace("\\", "/").replace("\0", ""))
