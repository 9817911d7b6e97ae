"""Finding the column of a table that holds images, their paths or their ids, whatever the table's format."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.cells import as_text, cell_at, is_text
from nighttrain.features.image import IMAGE
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow, files_digest
from nighttrain.ingest.readers.image_files import is_image_name, path_parts, read_files
from nighttrain.ingest.readers.image_search import ImageSearch, contradict, is_remote, local_path, shown, split_of_table
from nighttrain.ingest.splits import is_split_folder, split_named_by

_CELLS_LOOKED_AT = 100
_MOST_CELLS = 0.8
_FEWEST_UNNAMED_IDS = 20
_NAMED_LIKE_AN_IMAGE = re.compile(r"image|img|photo|picture|file", re.IGNORECASE)
_NAMED_LIKE_AN_ID = re.compile(r"(?i:(^|[ _.-])(id|uuid)($|[ _.-]))|[a-z](Id|ID)$")
_POOLED = (
    "it lists images from both a train and a test folder, and they are pooled and split anew. To keep the splits, list "
    "each in its own table, such as train.csv and test.csv."
)


@dataclass(frozen=True)
class _FileColumn:
    name: str
    folder: Path | None = None
    """The folder from which its paths start. Without one, each image is searched for by its name."""


class TableWithImages(Source):
    """A wrapper around any table. If a column holds images or names their files, it becomes the column `image`."""

    def __init__(self, table: Source, home: Path, not_images: Sequence[str], search: ImageSearch | None = None) -> None:
        super().__init__(table.path, table.name, table.reading, table.label)
        self._table = table
        self._not_images = set(map(fold, not_images))
        self._search = search or ImageSearch()
        self._home = home
        self.unit = table.unit
        self.sparse = table.sparse
        self.label_column = table.label_column

    def files(self) -> Sequence[Path]:
        return self._table.files()

    def digest(self) -> str:
        """Return the table's digest. It is marked if ids name images, which may have arrived since it was last read."""
        if self._search.has_images_near(self.path):
            with suppress(DataError):  # It is raised again when the rows are read.
                if self._id_column(next(self._table.batches())):
                    return f"{self._table.digest()} {'with' if self._takes_ids else 'beside'} images"
        return self._table.digest()

    def linked_digest(self) -> str | None:
        column = self._file_column(next(self._table.batches()))
        if column is None:
            return None
        return files_digest(path for batch in self._table.batches() for path in self._paths(batch, column))

    @property
    def _takes_ids(self) -> bool:
        return self._search.takes_ids or self._search.folder is not None

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        notes: list[str] = []
        splits = set()
        for number, batch in enumerate(self._table.batches(keep_empty_rows)):
            if number == 0:
                column = self._file_column(batch)
                notes += [] if column else self._unused_ids(batch)
            if column and not notes:
                folders = {path_parts(cell)[:-1] for cell in _texts(batch.column(column.name))}
                splits |= {split_named_by(filter(is_split_folder, parts)) for parts in folders}
                notes += [_POOLED] if {"train", "test"} <= splits else []
            info = replace(batch.source_info, notes=(*batch.source_info.notes, *notes))
            noted = replace(batch, source_info=info)
            yield from self._with_files_read(noted, column) if column else [self._with_own_images(noted)]

    def _encoded_columns(self, batch: RawBatch) -> list[str]:
        encoded = [name for name, cells in batch.columns.items() if pa.types.is_large_binary(cells.type)]
        return [name for name in encoded if fold(name) not in self._not_images]

    def _with_own_images(self, batch: RawBatch) -> RawBatch:
        """Hugging Face stores a path beside each image's bytes. It is that of another machine, and is left out."""
        encoded = self._encoded_columns(batch)
        stale = {f"{name.removesuffix('.bytes')}.path" for name in encoded}
        columns = {name: cells for name, cells in batch.columns.items() if name not in stale}
        return self._with_image_named(replace(batch, columns=columns), encoded)

    def _file_column(self, batch: RawBatch) -> _FileColumn | None:
        """Return the column that names image files, if there is one and the table does not hold the images itself."""
        if self._encoded_columns(batch):
            return None
        for name, cells in batch.columns.items():
            names = list(filter(None, _texts(cells[:_CELLS_LOOKED_AT]))) if is_text(cells) else []
            if fold(name) not in self._not_images and sum(map(is_image_name, names)) > len(names) * _MOST_CELLS:
                return self._path_column(name, names)
        ids = self._id_column(batch) if self._takes_ids else None
        return _FileColumn(ids) if ids else None

    def _path_column(self, name: str, names: Sequence[str]) -> _FileColumn:
        beside = self.path.parent
        folders = [beside, beside / "images", self.path.with_suffix(""), self._home]
        named, split = self._search.folder, split_of_table(self.path)
        if named and not contradict(split, split_named_by([named.name])):
            folders.insert(0, named)
        if is_remote(beside):  # A bucket is not searched, so the usual place is tried.
            folders.append(beside / ("test" if split == "test" else "train"))
        for folder in folders:
            paths = [local_path(folder, file) for file in names]
            self._search.download(paths)
            if any(map(os.path.isfile, paths)):  # Path.is_file can raise.
                return _FileColumn(name, folder)
        if any(self._search.find(self.path, file) for file in names):
            return _FileColumn(name)
        raise DataError(
            f"{self.name}, column {quote(name)}: it names images such as {quote(names[0])}, and none is in "
            f"{shown(self._search.folder or beside)}. Correct the paths, or name their folder in data.images. If the "
            "images are not wanted, add the column to data.drop."
        )

    def _id_column(self, batch: RawBatch) -> str | None:
        """Return the column whose values are the names of images without their ending, if there is one.

        Ages or colours may happen to match files too, so it must be named like an id, or hold many distinct texts.
        """
        if not self._search.has_images_near(self.path):
            return None
        found = []
        for name, cells in batch.columns.items():
            if fold(name) in self._not_images or not (is_text(cells) or pa.types.is_integer(cells.type)):
                continue
            ids = list(filter(None, _texts(cells[:_CELLS_LOOKED_AT])))
            is_named = _NAMED_LIKE_AN_IMAGE.search(name) or _NAMED_LIKE_AN_ID.search(name)
            is_varied = len(set(ids)) >= _FEWEST_UNNAMED_IDS and not any(map(str.isdigit, ids))
            if not (is_named or is_varied) or len(set(ids)) < len(ids) / 2 or any(map(is_image_name, ids)):
                continue
            if sum(self._search.has(self.path, cell) for cell in ids) > len(ids) * _MOST_CELLS:
                found.append(name)
        return max(found, key=lambda name: bool(_NAMED_LIKE_AN_IMAGE.search(name)), default=None)

    def _unused_ids(self, batch: RawBatch) -> list[str]:
        name = None if self._encoded_columns(batch) else self._id_column(batch)
        if name is None:
            return []
        return [
            f"column {quote(name)} names image files, which the current release does not see. To train on them, name "
            "their folder in data.images and run once with force. That begins a new contract."
        ]

    def _paths(self, batch: RawBatch, column: _FileColumn) -> list[Path]:
        cells = _texts(batch.column(column.name))
        folder = column.folder or self._search.folder or self.path.parent
        paths = [local_path(folder, cell) for cell in cells]
        if column.folder is None:
            paths = [self._search.find(self.path, cell) or path for cell, path in zip(cells, paths, strict=True)]
        self._search.download([path for cell, path in zip(cells, paths, strict=True) if cell])
        return paths

    def _with_files_read(self, batch: RawBatch, column: _FileColumn) -> Iterator[RawBatch]:
        """Yield the batch in smaller ones, with the contents of the image files in place of their paths."""
        name, paths = column.name, self._paths(batch, column)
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


def _texts(cells: pa.Array) -> list[str]:
    return [(cell or "").strip() for cell in as_text(cells).to_pylist()]
