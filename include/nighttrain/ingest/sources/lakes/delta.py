"""Asking a Delta table's log which files the table consists of. Only local files are opened."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, SpecError, listing, quote
from nighttrain.ingest.sources.lakes.table_formats import DELTA_LOG

if TYPE_CHECKING:
    from deltalake import DeltaTable

EXPORT_ADVICE = "Export the table to another folder as plain Parquet files, and make that folder data.source."

# These features do not change what a data file's rows mean, or are dealt with here.
_KNOWN_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck"),
}


@dataclass(frozen=True)
class DeltaFile:
    partition_values: Mapping[str, str | None]
    deleted_rows: np.ndarray
    """The numbers of the rows that a deletion vector has removed, counted from 1."""


def live_files(folder: Path, name: str) -> Mapping[Path, DeltaFile]:
    """Return the files of the table's newest version. A process reads an unchanged log only once."""
    log = folder / DELTA_LOG
    return _live_files(folder, name, log.stat().st_mtime_ns, log.stat().st_size)


@lru_cache(maxsize=8)
def _live_files(folder: Path, name: str, *cache_key: int) -> Mapping[Path, DeltaFile]:
    try:
        import deltalake
    except ImportError:
        raise SpecError(
            f"{name} is a Delta table, and reading its {DELTA_LOG} needs the package deltalake. "
            'Install it with: pip install "nighttrain[delta]"'
        ) from None
    try:
        table = deltalake.DeltaTable(folder.resolve().as_uri())
        _require_known_features(table, name)
        return _read_log(table, folder, name)
    except DataError:
        raise
    except Exception as error:  # The library raises plain exceptions as well as its own.
        first_line = str(error).partition("\n")[0]  # Rust's backtrace may follow it.
        cause = quote(first_line, 300)[1:-1]
        raise DataError(
            f"{name}/{DELTA_LOG}: the Delta table's log cannot be read ({cause}). If the table was copied, copy it "
            f"again with the whole of its log. Otherwise: {EXPORT_ADVICE}"
        ) from None


def _require_known_features(table: "DeltaTable", name: str) -> None:
    unknown = set(table.protocol().reader_features or ()) - _KNOWN_FEATURES
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        unknown.add("columnMapping")
    if unknown:
        raise DataError(
            f"{name}: this Delta table uses {listing(sorted(unknown))}, which Nighttrain cannot read. {EXPORT_ADVICE}"
        )


def _read_log(table: "DeltaTable", folder: Path, name: str) -> dict[Path, DeltaFile]:
    actions = pa.table(table.get_add_actions(flatten=False))
    if not len(actions):
        return {}
    paths = actions["path"].to_pylist()
    has_vectors = "deletion_vector" in actions.column_names
    vectors = list(filter(None, actions["deletion_vector"].to_pylist())) if has_vectors else []
    elsewhere = [path for path in paths if urlsplit(path).scheme or unquote(path).startswith(("/", "../"))]
    elsewhere += [vector["pathOrInlineDv"] for vector in vectors if vector["storageType"] == "p"]
    if elsewhere:
        raise DataError(
            f"{name}: this Delta table has files outside its folder, as a shallow clone does, such as "
            f"{quote(elsewhere[0], 200)}. {EXPORT_ADVICE}"
        )
    values = {
        column: actions["partition"].combine_chunks().field(column).cast(pa.string()).to_pylist()
        for column in table.metadata().partition_columns
    }
    deleted = _deleted_rows(table) if vectors else {}
    files = {}
    for number, path in enumerate(folder / unquote(path) for path in paths):
        rows = deleted.get(path.resolve()) if deleted else None
        own_values = {column: cells[number] for column, cells in values.items()}
        files[path] = DeltaFile(own_values, np.empty(0, np.int64) if rows is None else rows)
    if sum(len(file.deleted_rows) for file in files.values()) != sum(vector["cardinality"] for vector in vectors):
        raise ValueError("its deletion vectors do not have as many rows as it says")
    return files


def _deleted_rows(table: "DeltaTable") -> dict[Path, np.ndarray]:
    vectors = pa.table(table.deletion_vectors())
    deleted = {}
    for uri, kept in zip(vectors["filepath"].to_pylist(), vectors["selection_vector"], strict=True):
        path = Path(unquote(urlsplit(uri).path)).resolve()
        deleted[path] = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False)) + 1
    return deleted
