"""The readers, one for each file format.

To add a format of table, write a subclass of `Source`, and name it in `_reader_for` and `_TABLE_NAME`.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from nighttrain.errors import DataError
from nighttrain.ingest.readers.base import RawBatch, Source, UnreadRow
from nighttrain.ingest.readers.media_columns import TableWithMedia
from nighttrain.ingest.readers.media_search import MediaSearch
from nighttrain.ingest.readers.other_formats import refuse_other_format
from nighttrain.ingest.readers.streams import is_gzip, open_bytes
from nighttrain.ingest.readers.tables.avro import AvroSource
from nighttrain.ingest.readers.tables.delimited import CsvSource
from nighttrain.ingest.readers.tables.excel import WorkbookSource
from nighttrain.ingest.readers.tables.idx import IdxSource
from nighttrain.ingest.readers.tables.json_lines import JsonArraySource, JsonLinesSource
from nighttrain.ingest.readers.tables.parquet import ArrowSource, ParquetSource
from nighttrain.ingest.readers.tables.tfrecords import TfRecordSource
from nighttrain.ingest.records.framing import starts_a_record
from nighttrain.spec.sections.data import Reading

__all__ = ["RawBatch", "Source", "UnreadRow", "is_table_name", "open_table"]

_TABLE_NAME = re.compile(
    r"(\.(csv|tsv|tab|parquet|pq|avro|arrow|feather|jsonl|ndjson|xlsx|xlsm|xlsb|xls|ods)"
    r"|(tf)?records?(-\d+-of-\d+)?|idx\d.ubyte)(\.gz)?$"
)


def is_table_name(name: str) -> bool:
    return bool(_TABLE_NAME.search(name.lower()))


def open_table(
    path: Path,
    name: str,
    reading: Reading,
    label: str | None,
    home: Path,
    not_media: Sequence[str] = (),
    search: MediaSearch | None = None,
) -> Source:
    """Return the source for a table. Its format is detected from its content, since extensions are often wrong.

    `home` is a further folder from which paths of images may start, and `not_media` names the columns that must not be
    taken for images.
    """
    with open_bytes(path, name) as file:
        start = file.read(4096)
    reader = _reader_for(start, path.name.lower())
    if reader in (CsvSource, JsonLinesSource, WorkbookSource):  # These take the files that nothing else claims.
        refuse_other_format(start, path.name.lower(), name)
    if reader in (ParquetSource, ArrowSource, AvroSource, WorkbookSource) and is_gzip(path, name):
        raise DataError(f"{name}: this format has its own compression, and cannot be read inside gzip. Unpack it.")
    return TableWithMedia(reader(path, name, reading, label), home, not_media, search)


def _reader_for(start: bytes, file_name: str) -> type[Source]:
    if starts_a_record(start):
        return TfRecordSource
    if re.match(rb"PAR1[^ -~\t\r\n]", start):
        return ParquetSource
    if start.startswith(b"Obj\x01"):
        return AvroSource
    if re.match(rb"ARROW1\0\0|\xff{4}...\0", start, re.DOTALL):
        return ArrowSource
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return WorkbookSource
    if re.match(rb"\0\0\x08[\1-\4]", start):
        return IdxSource
    text = start.replace(b"\0", b"").lstrip(
        b"\xef\xbb\xbf\xfe\xff \t\r\n"
    )  # It may be UTF-16, or have a byte-order mark.
    is_named_json = re.search(r"\.(jsonl?|ndjson)(\.gz)?$", file_name)
    if re.match(rb'\[\s*\{\s*"', text) or (is_named_json and text.startswith(b"[")):
        return JsonArraySource
    if is_named_json or re.match(rb'\{\s*"', text):
        return JsonLinesSource
    return CsvSource
