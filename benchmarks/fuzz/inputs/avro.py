"""Avro container files."""

import io
import json
from collections.abc import Callable
from random import Random

import fastavro
from fastavro.read import HEADER_SCHEMA

from benchmarks.fuzz.inputs import Files, hostile
from benchmarks.fuzz.inputs.grids import LABEL, table_input
from benchmarks.fuzz.inputs.mutations import overwrite, spoil_bytes, spoiled_json

_CODECS = ("null", "null", "null", "deflate", "snappy", "zstandard", "bzip2", "xz")
_LOGICAL_LONGS = ("timestamp-millis", "timestamp-micros", "timestamp-nanos", "local-timestamp-micros", "time-micros")
_HOSTILE_TYPES = (
    "Root",
    ["null", "Root"],
    {"type": "array", "items": "null"},
    {"type": "array", "items": {"type": "record", "name": "Empty", "fields": []}},
    {"type": "fixed", "name": "Huge", "size": 2**40},
    {"type": "bytes", "logicalType": "decimal", "precision": 10**6, "scale": 10**5},
    {"type": "map", "values": "null"},
    {"type": "enum", "name": "None", "symbols": []},
    [],
)


def container(random: Random) -> Files:
    name, (kind, value) = random.choice(("x", "date")), _field(random)
    fields = [{"name": name, "type": kind}, {"name": LABEL, "type": "int"}]
    schema = {"type": "record", "name": "Root", "fields": fields}
    records = [{name: value(), LABEL: row % 2} for row in range(random.choice((0, 1, 12, 12)))]
    buffer = io.BytesIO()
    codec, interval = random.choice(_CODECS), random.choice((20, 16_000))
    fastavro.writer(buffer, schema, records, codec, interval, sync_marker=random.randbytes(16))
    content, how = buffer.getvalue(), random.random()
    if how < 0.35:
        content = random.choice((overwrite, spoil_bytes))(random, content)
    elif how < 0.5:
        content = _with_schema(content, spoiled_json(random, schema))
    elif how < 0.6:
        fields[0]["type"] = random.choice((*_HOSTILE_TYPES, _field(random)[0]))
        content = _with_schema(content, json.dumps(schema))
    return table_input(random, "table.avro", content, name)


def _with_schema(content: bytes, schema: str) -> bytes:
    """Put another schema above the same blocks."""
    old, new = io.BytesIO(content), io.BytesIO()
    header = fastavro.schemaless_reader(old, HEADER_SCHEMA)
    header["meta"]["avro.schema"] = hostile.encoded(schema)
    fastavro.schemaless_writer(new, HEADER_SCHEMA, header)
    return new.getvalue() + old.read()


def _field(random: Random, depth: int = 0) -> tuple[object, Callable[[], object]]:
    """Return a type, and a function that gives values at its edges."""

    def text() -> str:
        return hostile.text(random).encode(errors="replace").decode()

    match random.randrange(11 if depth < 2 else 7):
        case 0:
            return {"type": "long", "logicalType": random.choice(_LOGICAL_LONGS)}, lambda: hostile.integer(random, 64)
        case 1:
            logical = random.choice(("date", "time-millis", "unknown"))
            return {"type": "int", "logicalType": logical}, lambda: hostile.integer(random, 32)
        case 2:
            return "double", lambda: random.choice(hostile.FLOATS)
        case 3:
            return "string", text
        case 4:
            return "bytes", lambda: random.choice((random.randbytes(3), b"\x89PNG", b""))
        case 5:
            kind = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": random.choice((0, 9, 38))}
            return kind, lambda: random.randbytes(random.choice((1, 16)))
        case 6:
            return ["null", "long", "string"], lambda: random.choice((None, hostile.integer(random, 64), text()))
        case 7:
            kind, value = _field(random, depth + 1)
            return {"type": "array", "items": kind}, lambda: [value() for _ in range(random.randrange(3))]
        case 8:
            kind, value = _field(random, depth + 1)
            return {"type": "map", "values": kind}, lambda: {text()[:50]: value(), "k": value()}
    kind, value = _field(random, depth + 1)
    fields = [{"name": "key", "type": "string"}, {"name": "value", "type": kind}]
    return {"type": "record", "name": f"Pair{depth}", "fields": fields}, lambda: {"key": text()[:50], "value": value()}
