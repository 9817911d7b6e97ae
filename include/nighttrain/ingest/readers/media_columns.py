"""Finding the column of a table that holds images or audio, their paths or their ids, whatever the table's format."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import pyarrow as pa

from nighttrain.errors import DataError, listing, quote
from nighttrain.features.base import MediaType
from nighttrain.features.cells import as_text, cell_at, is_text
from nighttrain.features.image import IMAGE, ImageType
from nighttrain.features.registry import MEDIA_TYPES, media_type_of_content, media_type_of_name
from nighttrain.features.schema import fold
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow, files_digest
from nighttrain.ingest.readers.media_files import commonest_type, is_media_name, path_parts, read_files
from nighttrain.ingest.readers.media_search import MediaSearch, contradict, is_remote, local_path, shown, split_of_table
from nighttrain.ingest.splits import is_split_folder, split_named_by

_CELLS_LOOKED_AT = 100
_MOST_CELLS = 0.8
_FEWEST_UNNAMED_IDS = 20
_NAMED_LIKE_A_FILE = re.compile(r"image|img|photo|picture|audio|clip|sound|file|fname", re.IGNORECASE)
_NAMED_LIKE_AN_ID = re.compile(r"(?i:(^|[ _.-])(id|uuid)($|[ _.-]))|[a-z](Id|ID)$")
_POOLED = (
    "it lists files from both a train and a test folder, and they are pooled and split anew. To keep the splits, list "
    "each in its own table, such as train.csv and test.csv."
)


@dataclass(frozen=True)
class _FileColumn:
    name: str
    kind: MediaType
    folder: Path | None = None
    """The folder from which its paths start. Without one, each file is searched for by its name."""


class TableWithMedia(Source):
    """A wrapper around any table. A column that holds files, or names them, becomes the column `image` or `audio`."""

    def __init__(self, table: Source, home: Path, not_media: Sequence[str], search: MediaSearch | None = None) -> None:
        super().__init__(table.path, table.name, table.reading, table.label)
        self._table = table
        self._not_media = set(map(fold, not_media))
        self._search = search or MediaSearch()
        self._home = home
        self.unit = table.unit
        self.sparse = table.sparse
        self.label_column = table.label_column

    def files(self) -> Sequence[Path]:
        return self._table.files()

    def digest(self) -> str:
        """Return the table's digest. It is marked if ids name files, which may have arrived since it was last read."""
        if self._search.has_files_near(self.path):
            with suppress(DataError):  # It is raised again when the rows are read.
                if self._optional_column(next(self._table.batches())):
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
                notes += [] if column else self._unused_files(batch)
            if column and not notes:
                folders = {path_parts(cell)[:-1] for cell in _texts(batch.column(column.name))}
                splits |= {split_named_by(filter(is_split_folder, parts)) for parts in folders}
                notes += [_POOLED] if {"train", "test"} <= splits else []
            info = replace(batch.source_info, notes=(*batch.source_info.notes, *notes))
            noted = replace(batch, source_info=info)
            yield from self._with_files_read(noted, column) if column else [self._with_own_files(noted)]

    def _encoded_columns(self, batch: RawBatch) -> list[str]:
        encoded = [name for name, cells in batch.columns.items() if pa.types.is_large_binary(cells.type)]
        return [name for name in encoded if fold(name) not in self._not_media]

    def _with_own_files(self, batch: RawBatch) -> RawBatch:
        """Hugging Face stores a path beside each file's bytes. It is that of another machine, and is left out."""
        encoded = self._encoded_columns(batch)
        stale = {f"{name.removesuffix('.bytes')}.path" for name in encoded}
        columns = {name: cells for name, cells in batch.columns.items() if name not in stale}
        if len(encoded) > 1:
            raise DataError(
                f"{self.name}: {listing(encoded)} all hold images or audio. Only one may: add the others to data.drop."
            )
        if not encoded:
            return batch
        starts = (content[:16] for content in batch.columns[encoded[0]][:_CELLS_LOOKED_AT].drop_null().to_pylist())
        kind = next(filter(None, map(media_type_of_content, starts)), MEDIA_TYPES[IMAGE])
        return _renamed(replace(batch, columns=columns), encoded[0], kind)

    def _file_column(self, batch: RawBatch) -> _FileColumn | None:
        """Return the column that names files, if there is one and the table does not hold the files itself."""
        if self._encoded_columns(batch):
            return None
        for name, kind, paths in self._columns_of_paths(batch):
            if isinstance(kind, ImageType):
                return self._located(name, kind, paths) or self._refuse(name, "images", paths)
        column = self._optional_column(batch) if self._takes_ids else None
        for name, _, paths in self._columns_of_paths(batch) if self._search.folder and not column else ():
            self._refuse(name, "audio", paths)
        return column

    def _optional_column(self, batch: RawBatch) -> _FileColumn | None:
        """Return a column that names files, but that a model of a table may also read as plain text."""
        of_paths = (self._located(*each) for each in self._columns_of_paths(batch) if each[1].name != IMAGE)
        return self._id_column(batch) or next(filter(None, of_paths), None)

    def _columns_of_paths(self, batch: RawBatch) -> Iterator[tuple[str, MediaType, list[str]]]:
        """Yield each column whose cells end as files of one type do, with that type and its first cells."""
        for name, cells in batch.columns.items():
            paths = list(filter(None, _texts(cells[:_CELLS_LOOKED_AT]))) if is_text(cells) else []
            kind = commonest_type(paths)
            matching = sum(media_type_of_name(path) is kind for path in paths)
            if kind and fold(name) not in self._not_media and matching > len(paths) * _MOST_CELLS:
                yield name, kind, paths

    def _located(self, name: str, kind: MediaType, names: Sequence[str]) -> _FileColumn | None:
        """Find where the paths start. Return None if none of the files exists."""
        beside = self.path.parent
        folders = [
            beside,
            beside / ("images" if kind.name == IMAGE else kind.name),
            self.path.with_suffix(""),
            self._home,
        ]
        named, split = self._search.folder, split_of_table(self.path)
        if named and not contradict(split, split_named_by([named.name])):
            folders.insert(0, named)
        if is_remote(beside):  # A bucket is not searched, so the usual place is tried.
            folders.append(beside / ("test" if split == "test" else "train"))
        for folder in folders:
            paths = [local_path(folder, file) for file in names]
            self._search.download(paths)
            if any(map(os.path.isfile, paths)):  # Path.is_file can raise.
                return _FileColumn(name, kind, folder)
        return _FileColumn(name, kind) if any(self._search.find(self.path, file) for file in names) else None

    def _refuse(self, name: str, key: str, names: Sequence[str]) -> NoReturn:
        raise DataError(
            f"{self.name}, column {quote(name)}: it names {key} such as {quote(names[0])}, and none is in "
            f"{shown(self._search.folder or self.path.parent)}. Correct the paths, or name their folder in data.{key}. "
            "If the files are not wanted, add the column to data.drop."
        )

    def _id_column(self, batch: RawBatch) -> _FileColumn | None:
        """Return the column whose values are the names of files without their ending, if there is one.

        Ages or colours may happen to match files too, so it must be named like an id, or hold many distinct texts.
        """
        if not self._search.has_files_near(self.path):
            return None
        found = []
        for name, cells in batch.columns.items():
            if fold(name) in self._not_media or not (is_text(cells) or pa.types.is_integer(cells.type)):
                continue
            ids = list(filter(None, _texts(cells[:_CELLS_LOOKED_AT])))
            is_named = _NAMED_LIKE_A_FILE.search(name) or _NAMED_LIKE_AN_ID.search(name)
            is_varied = len(set(ids)) >= _FEWEST_UNNAMED_IDS and not any(map(str.isdigit, ids))
            if not (is_named or is_varied) or len(set(ids)) < len(ids) / 2 or any(map(is_media_name, ids)):
                continue
            files = [file.name for cell in ids if (file := self._search.likeliest(self.path, cell))]
            if len(files) > len(ids) * _MOST_CELLS and (kind := commonest_type(files)):
                found.append(_FileColumn(name, kind))
        return max(found, key=lambda column: bool(_NAMED_LIKE_A_FILE.search(column.name)), default=None)

    def _unused_files(self, batch: RawBatch) -> list[str]:
        column = None if self._encoded_columns(batch) else self._optional_column(batch)
        if column is None:
            return []
        key = "images" if column.kind.name == IMAGE else column.kind.name
        return [
            f"column {quote(column.name)} names {column.kind.name} files, which the current release does not see. To "
            f"train on them, name their folder in data.{key} and run once with force. That begins a new contract."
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
        """Yield the batch in smaller ones, with the contents of the files in place of their paths."""
        name, paths = column.name, self._paths(batch, column)
        for start, contents, problems in read_files(paths, column.kind):
            rows = slice(start, start + len(contents))
            columns = {other: cells[rows] for other, cells in batch.columns.items()} | {name: contents}
            file_names = [path.name for path in paths[rows]]
            part = RawBatch(columns, batch.positions[rows], file_names=file_names, source_info=batch.source_info)
            unread = list(batch.unread) if start == 0 else []
            for row, reason in problems.items():
                row_cells = {other: str(cell_at(cells, row)) for other, cells in columns.items()}
                unread.append(UnreadRow(int(part.positions[row]), reason, row_cells))
            readable = contents.is_valid().to_numpy(zero_copy_only=False)
            yield _renamed(part.where(readable, unread), name, column.kind)


def _renamed(batch: RawBatch, column: str, kind: MediaType) -> RawBatch:
    others = {name: cells for name, cells in batch.columns.items() if name != column and fold(name) != kind.name}
    return replace(batch, columns={kind.name: batch.columns[column], **others})


def _texts(cells: pa.Array) -> list[str]:
    return [(cell or "").strip() for cell in as_text(cells).to_pylist()]
