"""Typed formats are read by their schemas, and formats that are not read are refused by name."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest

from nighttrain.commands.preview import preview_file
from nighttrain.errors import DataError
from nighttrain.store import open_folder
from tests.project import customers, rows_in


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def parquet(table, **options):
    return saved(lambda buffer: pyarrow.parquet.write_table(table, buffer, **options))


def arrow(table):
    return saved(lambda buffer: pyarrow.feather.write_feather(table, buffer))


def avro(types, records, codec="null"):
    schema = {"type": "record", "name": "Root", "fields": [{"name": name, "type": types[name]} for name in types]}
    return saved(lambda buffer: fastavro.writer(buffer, schema, records, codec, sync_interval=300))


def preview(project, content, name="data"):
    return preview_file(project.write(name, content), 1000)


MOMENT, SHOWN = datetime(2024, 3, 1, 12, 30, tzinfo=UTC), "2024-03-01T12:30:00"
ID = uuid.UUID(int=2**127 + 5)
INTEGERS = (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())
DECIMALS = (pa.decimal32(5, 2), pa.decimal64(12, 2), pa.decimal128(38, 9), pa.decimal256(76, 38))
TEXTS = (pa.string(), pa.large_string(), pa.string_view())
LISTS = (pa.list_, pa.large_list, pa.list_view, pa.large_list_view, lambda item: pa.list_(item, 2))
UNITS = ("s", "ms", "us", "ns")


def of(value, kind):
    return pa.array([value, None], kind)


# Each entry has a value and a null, and the columns that the value gives. None means that the type is refused.
ARROW_TYPES = [
    (pa.nulls(2), {"x": None}),
    (of(True, pa.bool_()), {"x": "true"}),
    *((of(7, kind), {"x": 7}) for kind in INTEGERS),
    (of(2**64 - 1, pa.uint64()), {"x": str(2**64 - 1)}),
    *((of(1.5, pa.float64()).cast(kind), {"x": 1.5}) for kind in (pa.float16(), pa.float32(), pa.float64())),
    *((of(Decimal("12.34"), kind), {"x": 12.34}) for kind in DECIMALS),
    (of(Decimal(2**60 + 1), pa.decimal128(38, 0)), {"x": 2**60 + 1}),
    *((of("Zoë", kind), {"x": "Zoë"}) for kind in TEXTS),
    *((of(b"ab", kind), {"x": "ab"}) for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))),
    (of(b"\xff\xfe", pa.binary()), {"x": "\\xff\\xfe"}),
    *((of(date(9999, 12, 31), kind), {"x": "9999-12-31"}) for kind in (pa.date32(), pa.date64())),
    *((of(MOMENT, pa.timestamp(unit, zone)), {"x": SHOWN}) for unit in UNITS for zone in (None, "Asia/Seoul")),
    (of(time(12, 30), pa.time32("ms")), {"x": "12:30:00.000"}),
    (of(time(12, 30), pa.time64("us")), {"x": "12:30:00.000000"}),
    *((of(timedelta(seconds=90), pa.duration(unit)), {"x": 90}) for unit in UNITS),
    (of(timedelta(days=200_000), pa.duration("s")), {"x": 200_000 * 86_400}),
    (of((1, 2, 3), pa.month_day_nano_interval()), None),
    *((of([1, 2], kind(pa.int8())), {"x_0": 1, "x_1": 2}) for kind in LISTS),
    (pa.array([{"at": MOMENT, "for": timedelta(seconds=5)}, None]), {"x.at": SHOWN, "x.for": 5}),
    (pa.array([{"metadata": b"\1", "value": b"\2"}, None]), None),
    (of([("a", 1), ("b", 2)], pa.map_(pa.string(), pa.int8())), {"x.a": 1, "x.b": 2}),
    (of([(7, "a")], pa.map_(pa.int8(), pa.string())), {"x.7": "a"}),
    *((of("a", kind).dictionary_encode(), {"x": "a"}) for kind in TEXTS),
    (of(7, pa.int64()).dictionary_encode(), {"x": 7}),
    (pc.run_end_encode(of("a", pa.string())), {"x": "a"}),
    (pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [of(7, pa.int8()), of("a", pa.string())]), {"x": 7}),
    (pa.UnionArray.from_dense(pa.array([0, 0], pa.int8()), pa.array([0, 1], pa.int32()), [of(7, pa.int8())]), {"x": 7}),
    (of(ID.bytes, pa.uuid()), {"x": str(ID)}),
    (of('{"a": 1}', pa.json_()), {"x": '{"a": 1}'}),
    (of(1, pa.int8()).cast(pa.bool8()), {"x": "true"}),
    (of([1, 2], pa.fixed_shape_tensor(pa.int8(), [2])), {"x_0": 1, "x_1": 2}),
    (of(7, pa.opaque(pa.int8(), "tiny", "vendor")), {"x": 7}),
    (pa.array(pd.Series([pd.Period("2024-03"), None])), {"x": "2024-03"}),
    (pa.array(pd.Series([pd.Interval(1.5, 2.5), None])), {"x.left": 1.5, "x.right": 2.5}),
]


def test_the_list_of_types_has_every_type_of_arrow():
    tried = {cells.type.id for cells, _ in ARROW_TYPES}
    missing = {name for name in dir(pa.lib) if name.startswith("Type_") and getattr(pa.lib, name) not in tried}
    assert missing <= {"Type_INTERVAL_MONTHS", "Type_INTERVAL_DAY_TIME"}  # pyarrow cannot make these.


@pytest.mark.parametrize("write", [parquet, arrow])
@pytest.mark.parametrize(("cells", "expected"), ARROW_TYPES, ids=[str(cells.type) for cells, _ in ARROW_TYPES])
def test_each_arrow_type_is_read_or_refused_by_its_column(project, write, cells, expected):
    try:
        content = write(pa.table({"x": cells, "n": [1, 2]}))
    except pa.ArrowNotImplementedError:
        assert write is parquet  # Parquet cannot hold this type.
        return
    if expected is None:
        with pytest.raises(DataError, match=r'column "x", whose type is .* data\.drop'):
            preview(project, content)
    else:
        assert preview(project, content).rows == [expected | {"n": 1}, dict.fromkeys(expected) | {"n": 2}]


def test_sparks_int96_timestamps_reach_both_ends_of_the_calendar(project):
    table = pa.table({"until": pa.array([datetime.max, datetime.min], pa.timestamp("us"))})  # noqa: DTZ901
    shown = preview(project, parquet(table, use_deprecated_int96_timestamps=True, store_schema=False))
    assert [row["until"] for row in shown.rows] == ["9999-12-31T23:59:59", "0001-01-01"]


@pytest.mark.parametrize("write", [parquet, arrow, lambda table: json.dumps(table.to_pylist())])
def test_a_dropped_column_is_not_converted(project, write):
    table = pa.Table.from_pandas(customers(60)).append_column("wide", pa.array([[0] * 10_001, *[None] * 59]))
    project.write("data.csv", write(table))
    project.write_spec({"split": {"test": 0.3}})
    with pytest.raises(DataError, match=r'values of "wide".*data\.drop'):
        project.ingest()
    project.write_spec({"split": {"test": 0.3}, "drop": ["wide"]})
    assert list(rows_in(project.ingest())[0]) == ["age", "plan", "spend", "left"]


def test_a_dropped_column_is_still_read_for_the_keys_that_need_it(project):
    rows = customers(60).assign(day=[date(2024, 3, 1), date(2024, 3, 2)] * 30, region=["north", "south", "east"] * 20)
    project.write("data.csv", parquet(pa.Table.from_pandas(rows)))
    data = {"date_column": "day", "drop": ["day", "region"], "split": {"test": 0.3}}
    project.write_spec(data)
    assert len(rows_in(project.ingest())) == 30
    project.write_spec(data, evaluate={"slices": ["region"]})
    assert {row["region"] for row in rows_in(project.ingest())} == {"north", "south", "east"}


ROWS = [
    row | {"day": date(2024, 1, 1 + n % 28), "at": MOMENT + timedelta(hours=n), "member": n % 3 == 0}
    | {"price": Decimal(n * 137) / 100, "city": ("Zürich", 'a "b", c', None)[n % 3], "visits": n if n % 4 else None}
    for n, row in enumerate(customers(80).to_dict("records"))
]  # fmt: skip
AVRO_TYPES = {
    "age": "int",
    "plan": {"type": "enum", "name": "Plan", "symbols": ["basic", "plus", "pro"]},
    "spend": "double",
    "left": "string",
    "day": {"type": "int", "logicalType": "date"},
    "at": ["null", {"type": "long", "logicalType": "timestamp-micros"}],
    "member": "boolean",
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 9},
    "city": ["null", "string"],
    "visits": ["long", "null"],
}


def test_the_same_rows_give_the_same_records_in_every_format(project, location):
    table = pa.Table.from_pylist(ROWS)
    files = {
        "csv": table.to_pandas().to_csv(index=False).encode(),
        "parquet": parquet(table),
        "avro": avro(AVRO_TYPES, ROWS, "deflate"),
        "arrow": arrow(table),
        "json": json.dumps(ROWS, default=str, indent=1).encode(),
    }
    digests = {}
    for ending, content in files.items():
        open_folder(location).create(f"{ending}/part-00000.{ending}", content)
        project.write_spec({"source": f"{location}/{ending}/", "split": {"test": 0.3}})
        examples = project.ingest()
        assert len(rows_in(examples)) == len(ROWS)
        digests[ending] = examples.digest("train/", "validation/", "test/")
    assert digests == dict.fromkeys(files, digests["csv"])


@pytest.mark.parametrize("codec", ["deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_each_avro_codec_is_read(project, codec):
    assert preview(project, avro(AVRO_TYPES, ROWS, codec)) == preview(project, avro(AVRO_TYPES, ROWS))


def test_avros_nested_types_unions_and_far_dates_are_read(project):
    place = {"type": "record", "name": "Place", "namespace": "geo", "fields": [{"name": "zip", "type": "string"}]}
    types = {
        "home": place,
        "work": ["null", "geo.Place"],
        "params": {"type": "map", "values": "long"},
        "either": ["long", "string"],
        "until": {"type": "long", "logicalType": "timestamp-nanos"},
        "day": {"type": "int", "logicalType": "date"},
    }
    record = {
        "home": {"zip": "10115"},
        "work": {"zip": "7"},
        "params": {"a": 1},
        "either": 5,
        "until": 10**18,
        "day": 0,
    }
    shown = preview(project, avro(types, [record, record | {"day": 2**30}]))
    expected = {"home.zip": "10115", "work.zip": "7", "params.a": 1, "either": 5}
    assert (shown.rows, shown.skipped) == ([expected | {"until": "2001-09-09T01:46:40", "day": "1970-01-01"}], 1)


def sqlite_database():
    with closing(sqlite3.connect(":memory:")) as database:
        customers(5).to_sql("customers", database)
        return database.serialize()


def tar_archive(buffer):
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("data.csv"))


REFUSED = {
    "an ORC file.*read_orc": lambda: saved(lambda buffer: pyarrow.orc.write_table(pa.table({"a": [1]}), buffer)),
    "an SQLite database.*Parquet or CSV": sqlite_database,
    "a Python pickle.*read_pickle": lambda: pickle.dumps(customers(5)),
    "a Stata file.*read_stata": lambda: saved(customers(5).to_stata),
    "a NumPy file": lambda: saved(lambda buffer: np.save(buffer, np.eye(3))),
    "a NumPy file.*Parquet": lambda: saved(lambda buffer: np.savez(buffer, np.eye(3))),
    "a bzip2 file.*gzip": lambda: bz2.compress(b"a,b\n1,2\n"),
    "an xz file.*gzip": lambda: lzma.compress(b"a,b\n1,2\n"),
    "a Zstandard file.*gzip": lambda: pa.compress(b"a,b\n1,2\n", "zstd", asbytes=True),
    "a tar archive.*Unpack": lambda: saved(tar_archive),
    "an ARFF file.*CSV": lambda: "% Weather\n\n@RELATION weather\n@data\n1,2\n",
    "a LIBSVM file": lambda: "1 3:0.5 7:1\n0 2:1 3:4\n",
    "git lfs pull": lambda: "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n",
    "inside gzip. Unpack": lambda: gzip.compress(avro(AVRO_TYPES, ROWS)),
    "Avro file is cut short": lambda: avro(AVRO_TYPES, ROWS)[:-30],
    "Arrow file is cut short": lambda: arrow(pa.Table.from_pylist(ROWS))[:-30],
    'column "next" contains itself': lambda: avro({"next": ["null", "Root"]}, [{"next": None}]),
    'column "a" is a list whose items': lambda: avro({"a": {"type": "array", "items": "null"}}, [{"a": [None]}]),
    "item 2: expected a JSON array of objects": lambda: '[{"a": 1}, {"a": 2',
    "line 1: expected one JSON object.*No other row": lambda: '{"a": 1,\n"b": 2}',
    "more text follows": lambda: '[{"a": 1}]\n[{"a": 2}]',
    "rows are under a key": lambda: json.dumps({"data": [{"a": 1}]}, indent=2),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_format_and_the_way_out(project, message):
    with pytest.raises(DataError, match=message):
        preview(project, REFUSED[message]())


def test_an_avro_block_that_expands_too_far_is_refused(project, monkeypatch):
    monkeypatch.setattr("nighttrain.ingest.limits.EXPANSION_FLOOR", 1000)
    with pytest.raises(DataError, match="expands to more than 200 times"):
        preview(project, avro({"a": "bytes"}, [{"a": bytes(3_000_000)}], "deflate"))


@pytest.mark.parametrize("header", ["ORC", "SEQ", "[id]", "CDF", "PARE"])
def test_a_header_that_starts_like_another_format_is_still_csv(project, header):
    assert preview(project, f"{header},b\n1,2\n").rows == [{header: 1, "b": 2}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_array_is_read_in_blocks_and_counts_what_is_no_object(project, monkeypatch, encoding):
    monkeypatch.setattr("nighttrain.ingest.readers.tables.json_lines._BLOCK_CHARACTERS", 7)
    rows = [{"n": n, "text": 'é ], {"'} for n in range(20)]
    shown = preview(project, json.dumps([*rows, 1234567890123], indent=2, ensure_ascii=False).encode(encoding))
    assert (shown.rows, shown.skipped) == (rows, 1)


TEXTS_WITH_QUOTES = ['27"', 'tablet 10", grey', '"quoted"', "C:\\a,b\\", '{"a":"b\\"c"}', 'two\n"lines"', "back\\slash"]


@pytest.mark.parametrize("block", [10**6, 200])
@pytest.mark.parametrize("writer", ["spark", "standard"])
def test_quotes_are_read_whether_they_are_escaped_or_doubled(project, monkeypatch, writer, block):
    monkeypatch.setattr("nighttrain.ingest.readers.tables.delimited._BLOCK_CHARACTERS", block)
    rows = [{"text": text, "n": n} for n, text in enumerate(["plain"] * 50 + TEXTS_WITH_QUOTES * 10)]
    content = pd.DataFrame(rows).to_csv(index=False)
    if writer == "spark":
        cells = [
            json.dumps(row["text"]).replace("\\n", "\n") if set(row["text"]) & set('",') else row["text"]
            for row in rows
        ]
        content = "text,n\n" + "".join(f"{cell},{n}\n" for n, cell in enumerate(cells))
    assert preview(project, content).rows == rows


def test_a_path_that_ends_with_a_backslash_escapes_nothing(project):
    assert preview(project, 'a,b\n"C:\\x\\","D:\\\\y\\"\n').rows == [{"a": "C:\\x\\", "b": "D:\\\\y\\"}]
