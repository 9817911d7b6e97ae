"""The readers, one for each file format.

To add a format of table, write a subclass of `Source`, and name it in `_reader_for` and `_TABLE_NAME`.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow
from nighttrain.ingest.readers.image_columns import TableWithImages
from nighttrain.ingest.readers.image_search import ImageSearch
from nighttrain.ingest.readers.streams import open_bytes
from nighttrain.ingest.readers.tables.delimited import CsvSource
from nighttrain.ingest.readers.tables.excel import WorkbookSource
from nighttrain.ingest.readers.tables.idx import IdxSource
from nighttrain.ingest.readers.tables.json_lines import JsonLinesSource
from nighttrain.ingest.readers.tables.parquet import ParquetSource
from nighttrain.ingest.readers.tables.tfrecords import TfRecordSource
from nighttrain.ingest.records.framing import starts_a_record
from nighttrain.spec.data import Reading

__all__ = ["RawBatch", "Source", "UnreadRow", "is_table_name", "open_table"]

_TABLE_NAME = re.compile(
    r"(\.(csv|tsv|tab|parquet|pq|jsonl|ndjson|xlsx|xlsm|xlsb|xls|ods)|(tf)?records?(-\d+-of-\d+)?|idx\d.ubyte)(\.gz)?$"
)


def is_table_name(name: str) -> bool:
    return bool(_TABLE_NAME.search(name.lower()))


def open_table(
    path: Path,
    name: str,
    reading: Reading,
    label: str | None,
    home: Path,
    not_images: Sequence[str] = (),
    search: ImageSearch | None = None,
) -> Source:
    """Return the source for a table. Its format is detected from its content, since extensions are often wrong.

    `home` is a further folder from which paths of images may start, and `not_images` names the columns that must not be
    taken for images.
    """
    with open_bytes(path, name) as file:
        start = file.read(64)
    reader = _reader_for(start, path.name.lower())
    return TableWithImages(reader(path, name, reading, label), home, not_images, search)


def _reader_for(start: bytes, file_name: str) -> type[Source]:
    if starts_a_record(start):
        return TfRecordSource
    if re.match(rb"PAR1[^ -~\t\r\n]", start):
        return ParquetSource
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return WorkbookSource
    if re.match(rb"\0\0\x08[\1-\4]", start):
        return IdxSource
    if re.search(r"\.(jsonl?|ndjson)(\.gz)?$", file_name) or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start):
        return JsonLinesSource
    return CsvSource
