"""Finding the column of a table that holds images or the paths of images, whatever the table's format."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import pyarrow as pa

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.cells import cell_at, is_text
from nighttrain.features.image import IMAGE
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow, files_digest
from nighttrain.ingest.readers.image_files import is_image_name, read_files


class TableWithImages(Source):
    """A wrapper around any table. If a column holds images or their paths, it becomes the column `image`."""

    def __init__(self, table: Source, home: Path, not_images: Sequence[str]) -> None:
        super().__init__(table.path, table.name, table.reading, table.label)
        self._table = table
        self._not_images = set(map(fold, not_images))
        self._folders = [table.path.parent, table.path.parent / "images", table.path.with_suffix(""), home]
        self.unit = table.unit
        self.sparse = table.sparse
        self.label_column = table.label_column

    def files(self) -> Sequence[Path]:
        return self._table.files()

    def digest(self) -> str:
        return self._table.digest()

    def linked_digest(self) -> str | None:
        found = self._path_column(next(self._table.batches()))
        if found is None:
            return None
        column, folder = found
        return files_digest(path for batch in self._table.batches() for path in _paths(batch, column, folder))

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        for number, batch in enumerate(self._table.batches(keep_empty_rows)):
            if number == 0:
                column = self._path_column(batch)
            if column:
                yield from self._with_files_read(batch, *column)
            else:
                encoded = [name for name, cells in batch.columns.items() if pa.types.is_large_binary(cells.type)]
                yield self._with_image_named(batch, [name for name in encoded if fold(name) not in self._not_images])

    def _path_column(self, batch: RawBatch) -> tuple[str, Path] | None:
        """Return the column that names image files and the folder from which its paths start, if there is one."""
        for name, cells in batch.columns.items():
            names = [cell.strip() for cell in cells[:100].to_pylist() if cell] if is_text(cells) else []
            if fold(name) in self._not_images or sum(map(is_image_name, names)) <= len(names) * 0.8:
                continue
            for folder in self._folders:
                if any(os.path.isfile(_path(folder, file)) for file in names):  # noqa: PTH113 - Path.is_file can raise.
                    return name, folder
            raise DataError(
                f"{self.name}, column {quote(name)}: it names images such as {quote(names[0])}, and none is in "
                f"{self._folders[0]}. Correct the paths, or, if the images are not wanted, add the column to data.drop."
            )
        return None

    def _with_files_read(self, batch: RawBatch, name: str, folder: Path) -> Iterator[RawBatch]:
        """Yield the batch in smaller ones, with the contents of the image files in place of their paths."""
        paths = _paths(batch, name, folder)
        for start, contents, problems in read_files(paths):
            rows = slice(start, start + len(contents))
            columns = {other: cells[rows] for other, cells in batch.columns.items()} | {name: contents}
            file_names = [path.name for path in paths[rows]]
            part = RawBatch(columns, batch.positions[rows], file_names=file_names, source_info=batch.source_info)
            unread = list(batch.unread) if start == 0 else []
            for row, reason in problems.items():
                row_cells = {other: str(cell_at(cells, row)) for other, cells in columns.items()}
                unread.append(UnreadRow(int(part.positions[row]), reason, row_cells))
            readable = contents.is_valid().to_numpy(zero_copy_only=False)
            yield self._with_image_named(part.where(readable, unread), [name])

    def _with_image_named(self, batch: RawBatch, images: Sequence[str]) -> RawBatch:
        if len(images) > 1:
            raise DataError(
                f"{self.name}: {listing(images)} all hold images. Only one may: add the others to data.drop."
            )
        if not images:
            return batch
        others = {name: cells for name, cells in batch.columns.items() if name != images[0] and fold(name) != IMAGE}
        return replace(batch, columns={IMAGE: batch.columns[images[0]], **others})


def _paths(batch: RawBatch, column: str, folder: Path) -> list[Path]:
    cells = batch.columns[column].to_pylist() if column in batch.columns else [None] * len(batch)
    return [_path(folder, str(cell or "").strip()) for cell in cells]


def _path(folder: Path, cell: str) -> Path:
    return folder / PurePath(cell.replace("\\", "/").replace("\0", ""))
