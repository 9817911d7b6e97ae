"""One reader for each format. To add a format, write a `Source`, and name it in `_reader` and `_TABLE_NAME`."""

import re
from collections.abc import Sequence
from pathlib import Path

from nighttrain.ingest.readers.base import RawBatch, Source, Unread
from nighttrain.ingest.readers.image_columns import TableSource
from nighttrain.ingest.readers.streams import open_bytes
from nighttrain.ingest.readers.tables.delimited import Delimited
from nighttrain.ingest.readers.tables.excel import Workbook
from nighttrain.ingest.readers.tables.idx import Idx
from nighttrain.ingest.readers.tables.json_lines import JsonLines
from nighttrain.ingest.readers.tables.parquet import Parquet
from nighttrain.ingest.readers.tables.tfrecords import TfRecords
from nighttrain.ingest.records.framing import starts_a_record
from nighttrain.spec.data import Reading

__all__ = ["RawBatch", "Source", "Unread", "is_table_name", "open_table"]

_TABLE_NAME = re.compile(
    r"(\.(csv|tsv|tab|parquet|pq|jsonl|ndjson|xlsx|xlsm|xlsb|xls|ods)|(tf)?records?(-\d+-of-\d+)?|idx\d.ubyte)(\.gz)?$"
)


def is_table_name(name: str) -> bool:
    return bool(_TABLE_NAME.search(name.lower()))


def open_table(
    path: Path, name: str, reading: Reading, label: str | None, home: Path, not_images: Sequence[str] = ()
) -> Source:
    """A file's rows. Its format is told by its content, since endings are so often wrong."""
    with open_bytes(path, name) as file:
        start = file.read(64)
    return TableSource(_reader(start, path.name.lower())(path, name, reading, label), home, not_images)


def _reader(start: bytes, file_name: str) -> type[Source]:
    if starts_a_record(start):
        return TfRecords
    if re.match(rb"PAR1[^ -~\t\r\n]", start):
        return Parquet
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook
    if re.match(rb"\0\0\x08[\1-\4]", start):
        return Idx
    if re.search(r"\.(jsonl?|ndjson)(\.gz)?$", file_name) or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start):
        return JsonLines
    return Delimited
