"""Recognising the folders of Delta, Iceberg and Hudi tables, on a disk and among the names in a bucket.

Such a folder also holds Parquet files that are no longer part of the table, so it must never be read as plain files.
"""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

DELTA, ICEBERG, HUDI = "Delta", "Iceberg", "Hudi"
DELTA_LOG = "_delta_log"

METADATA_PREFIXES = (f"{DELTA_LOG}/", "deletion_vector_", "metadata/", ".hoodie/hoodie.properties")
"""The names of a table's metadata files start with one of these, below the table's folder."""

_ICEBERG_METADATA = r"(?:v\d+|\d+-[^/]+)(?:\.gz)?\.metadata\.json(?:\.gz)?"
_METADATA = re.compile(
    rf"(.*/)?(?:{DELTA_LOG}/.+|deletion_vector_[^/]+|metadata/{_ICEBERG_METADATA}|\.hoodie/hoodie\.properties)"
)
_DATA_ENDINGS = (".parquet", ".orc", ".avro")


def format_of(folder: Path) -> str | None:
    """Return the format of the table whose top folder this is, or None if it is a plain folder."""
    if _has_match(folder / DELTA_LOG, r"\d+\..+"):
        return DELTA  # It comes first, because a Delta table may also keep metadata for readers of the other formats.
    if _has_match(folder / ".hoodie", r"hoodie\.properties"):
        return HUDI
    if _has_match(folder / "metadata", _ICEBERG_METADATA):
        return ICEBERG
    return None


def is_data_file(name: str) -> bool:
    return name.lower().endswith(_DATA_ENDINGS)


def is_metadata(name: str) -> bool:
    return bool(_METADATA.fullmatch(name))


def folders_that_may_be_tables(matched: Iterable[str], listed: Iterable[str], listed_folder: str) -> set[str]:
    """Return the folders of a bucket whose metadata must be fetched to tell how the `matched` objects are read.

    These are the tables that the listing showed around the objects, and the one that the listed folder may be part of.
    """
    above = {parent for name in matched if is_data_file(name) for parent in PurePosixPath(name).parents}
    if not above:
        return set()
    shown = {PurePosixPath(match[1] or "") for match in map(_METADATA.fullmatch, listed) if match}
    top = PurePosixPath(listed_folder)
    around = {top}
    while "=" in top.name or top.name == "data":  # Partition folders, and Iceberg's folder of data files.
        top = top.parent
        around.add(top)
    return {str(folder) for folder in (shown & above) | around}


def _has_match(folder: Path, pattern: str) -> bool:
    try:
        return any(re.fullmatch(pattern, path.name) for path in folder.iterdir())
    except OSError:
        return False
