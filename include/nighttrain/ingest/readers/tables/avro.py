"""The reader for Avro container files.

fastavro decodes the records. The blocks are unpacked here, because fastavro sets no limit on what a block expands to.
"""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any

import fastavro
import numpy as np
import pyarrow as pa
from fastavro.read import HEADER_SCHEMA
from fastavro.schema import SchemaParseException, UnknownType

from nighttrain.errors import DataError, quote
from nighttrain.ingest import limits
from nighttrain.ingest.readers.base import BATCH_BYTES, BATCH_ROWS, RawBatch, Source
from nighttrain.ingest.readers.streams import check_expansion, open_file
from nighttrain.ingest.readers.tables.arrow_columns import ColumnConverter, unreadable_column

AvroRecord = dict[str, Any]

_DEEPEST_NESTING = 50
_PLAIN_TYPES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "enum": pa.string(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL_TYPES = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{word}"): pa.timestamp(unit, "UTC") for word, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{word}"): pa.timestamp(unit) for word, unit in _UNITS.items()},
}
_STREAM_CODECS: dict[str, Any] = {
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstandard": lambda block: pa.CompressedInputStream(block, "zstd"),
}
# fastavro has no error of its own for damaged bytes, and lets through whatever Python raises.
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, EOFError, OSError, RecursionError),
    *(SchemaParseException, UnknownType, zlib.error, lzma.LZMAError, pa.ArrowException),
)


class AvroSource(Source):
    unit = "record"

    def _batches(self, keep_empty_rows: bool) -> Iterator[RawBatch]:
        converter, first = ColumnConverter(self), 1
        for fields, records in self._chunks(converter):
            columns = {
                field.name: self._cells(field, records) for field in fields if not converter.is_unread(field.name)
            }
            yield converter.batch(fields, columns, np.arange(first, first + len(records)))
            first += len(records)

    def _cells(self, field: pa.Field, records: Sequence[AvroRecord]) -> pa.Array | list[Any]:
        values = [record[field.name] for record in records]
        try:
            return values if pa.types.is_null(field.type) else pa.array(values, field.type)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise unreadable_column(self, field, error) from None

    def _chunks(self, converter: ColumnConverter) -> Iterator[tuple[list[pa.Field], list[AvroRecord]]]:
        """Yield the file's fields with some of its records, at least once."""
        try:
            with open_file(self.path, self.name) as file:
                start = io.BytesIO(file.read(limits.LINE_BYTES))
                header: Any = fastavro.schemaless_reader(start, HEADER_SCHEMA)
                file.seek(start.tell())
                translation = _Translation(self, json.loads(header["meta"]["avro.schema"]), converter)
                self.checked_names([field.name for field in translation.fields])
                records: list[Any] = []
                size = 0
                for count, content in self._blocks(file, header):
                    stream = io.BytesIO(content)
                    for _ in range(count):
                        if len(records) >= BATCH_ROWS or size >= BATCH_BYTES / 4:
                            yield translation.fields, records
                            records, size = [], 0
                        records.append(fastavro.schemaless_reader(stream, translation.schema))
                        size += len(content) // count
                    if stream.read(1):
                        raise ValueError("a block is longer than its records")
                yield translation.fields, records
        except _DAMAGE as error:
            cause = quote(str(error) or "it ends too early", 200)[1:-1]
            raise DataError(f"{self.name}: the Avro file is cut short or damaged ({cause}). Copy it again.") from None

    def _blocks(self, file: io.BufferedReader, header: AvroRecord) -> Iterator[tuple[int, bytes]]:
        """Yield the number of records in each block, and their bytes."""
        codec = header["meta"].get("avro.codec", b"null").decode()
        packed, unpacked = self.path.stat().st_size, 0
        while file.peek(1):
            count, size = _read_long(file), _read_long(file)
            if not 0 <= size <= packed - file.tell():
                raise ValueError("a block is longer than the rest of the file")
            content = bytearray()
            for part in self._unpacked(codec, file.read(size)):
                unpacked += len(part)
                check_expansion(self.name, packed, unpacked)
                content += part
            if file.read(len(header["sync"])) != header["sync"] or not 0 <= count <= len(content):
                raise ValueError("a block does not end where it should")
            yield count, bytes(content)

    def _unpacked(self, codec: str, block: bytes) -> Iterator[bytes]:
        """Yield a block's content in parts, so that the caller can stop one that expands too far."""
        if codec == "null":
            yield block
        elif codec == "snappy":  # It starts with its unpacked size, and a checksum follows it.
            size = _read_varint(block)
            check_expansion(self.name, len(block), size)
            content = pa.decompress(block[:-4], size, "snappy", asbytes=True)
            if zlib.crc32(content) != int.from_bytes(block[-4:]):
                raise ValueError("a block does not match its checksum")
            yield content
        elif codec == "deflate":
            inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            while part := inflater.decompress(block, 1 << 20):
                yield part
                block = inflater.unconsumed_tail
        elif codec in _STREAM_CODECS:
            with _STREAM_CODECS[codec](io.BytesIO(block)) as stream:
                yield from iter(lambda: stream.read(1 << 20), b"")
        else:
            raise DataError(
                f"{self.name}: the Avro file is compressed with {quote(codec)}, which cannot be read. "
                "Export it with deflate, snappy or zstandard."
            )


class _Translation:
    """An Avro schema as Arrow fields, and as the schema with which fastavro gives the values for those fields.

    A field that has no Arrow type, such as a union of a number and a text, gets the null type. Its Python values are
    then read as those of JSON are.
    """

    def __init__(self, source: Source, written: Any, converter: ColumnConverter) -> None:
        self._source = source
        self._named: dict[str, Any] = {}
        self._types_seen = 0
        whole = fastavro.parse_schema(written, self._named)
        if not isinstance(whole, dict) or whole["type"] != "record":
            raise DataError(f"{source.name}: expected Avro records with named fields. Export it as a table.")
        self.fields: list[pa.Field] = []
        to_decode = []
        for field in whole["fields"]:
            kind = self._arrow_type(field["name"], field["type"], 0)
            self.fields.append(pa.field(field["name"], pa.null() if kind is None else kind))
            # Arrow converts the dates, because Python's end with the year 9999 and one such value would end the file.
            raw = kind is not None or converter.is_unread(field["name"])
            to_decode.append({"name": field["name"], "type": self._written_out(field["type"], raw)})
        self.schema = fastavro.parse_schema({"type": "record", "name": "Row", "fields": to_decode})

    def _arrow_type(self, column: str, schema: Any, depth: int) -> pa.DataType | None:
        self._types_seen += 1
        if depth > _DEEPEST_NESTING or self._types_seen > 10 * limits.COLUMNS:
            raise self._refusal(column, "contains itself, or is nested too deeply")
        if isinstance(schema, list):
            kinds = [self._arrow_type(column, branch, depth + 1) for branch in schema if branch != "null"]
            return kinds[0] if len(kinds) == 1 else None
        schema = self._definition(schema)
        if schema["type"] in ("record", "error"):
            inner = {field["name"]: self._arrow_type(column, field["type"], depth + 1) for field in schema["fields"]}
            return pa.struct(inner) if all(kind is not None for kind in inner.values()) else None
        if schema["type"] == "array":
            item = self._arrow_type(column, schema["items"], depth + 1)
            if self._takes_no_bytes(schema["items"]):  # A few bytes could claim endless items.
                raise self._refusal(column, "is a list whose items can hold nothing")
            return None if item is None else pa.list_(item)
        if schema["type"] == "map":
            value = self._arrow_type(column, schema["values"], depth + 1)
            return None if value is None else pa.map_(pa.string(), value)
        logical = schema.get("logicalType")
        if logical in ("decimal", "duration"):
            return None
        return _LOGICAL_TYPES.get((schema["type"], logical), _PLAIN_TYPES[schema["type"]])

    def _takes_no_bytes(self, schema: Any) -> bool:
        if isinstance(schema, list):
            return False
        schema = self._definition(schema)
        if "fields" in schema:
            return all(self._takes_no_bytes(field["type"]) for field in schema["fields"])
        return schema["type"] == "null" or (schema["type"] == "fixed" and schema["size"] <= 0)

    def _written_out(self, schema: Any, raw: bool) -> Any:
        """Return the schema with each named type written out under a new name. If `raw`, it has no logical types."""
        if isinstance(schema, list):
            return [self._written_out(branch, raw) for branch in schema]
        schema = {key: value for key, value in self._definition(schema).items() if not (raw and key == "logicalType")}
        if "name" in schema:
            self._types_seen += 1
            schema["name"] = f"Type{self._types_seen}"
        for key in schema.keys() & {"items", "values"}:
            schema[key] = self._written_out(schema[key], raw)
        if "fields" in schema:
            fields = schema["fields"]
            schema["fields"] = [{"name": one["name"], "type": self._written_out(one["type"], raw)} for one in fields]
        return schema

    def _definition(self, schema: Any) -> AvroRecord:
        return self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema

    def _refusal(self, column: str, problem: str) -> DataError:
        return DataError(
            f"{self._source.name}: the Avro type of column {quote(column)} {problem}, so it cannot become columns. "
            "Export the table without that column."
        )


def _read_long(file: IO[bytes]) -> Any:
    return fastavro.schemaless_reader(file, "long")


def _read_varint(content: bytes) -> int:
    """Read the number at the start, which has seven bits in each byte, the lowest first."""
    number = 0
    for index, byte in enumerate(content[:5]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    return number
