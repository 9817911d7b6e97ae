"""Tables that are damaged or made to do harm are read, or refused with the place and the way out."""

import gzip
import io
import json
import time
from datetime import date

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from benchmarks.fuzz.inputs.mutations import zipped
from nighttrain.commands.preview import preview_file
from nighttrain.errors import DataError, SpecError
from nighttrain.features.date.timezones import iso
from nighttrain.features.image.decoding import encode_png
from nighttrain.ingest.readers import open_table
from nighttrain.ingest.readers.base import BATCH_ROWS
from nighttrain.spec.sections.data import Reading
from tests.project import customers, rows_in


def preview(project, content):
    return preview_file(project.write("data", content), 10)


def parquet(columns, **options):
    pyarrow.parquet.write_table(pa.table(columns), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def counts(values, kind):
    return pa.array(values, f"int{kind.bit_width}").view(kind)


def in_lists(cells):
    return pa.ListArray.from_arrays([0, len(cells)], cells)


def excel(**cells):
    workbook = openpyxl.Workbook()
    for place, value in ({"A1": "a", "B1": "b", "A2": 1, "B2": 2} | cells).items():
        workbook.active[place] = value
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def open_document(tables):
    mimetype = b"application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": mimetype, "META-INF/manifest.xml": b"<m/>", "content.xml": tables.encode()})


def repeated(rows, columns):
    cell = f'<table:table-cell table:number-columns-repeated="{columns}" office:value-type="float" office:value="1"/>'
    row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
    return open_document(f'<table:table table:name="S">{row}</table:table>')


def of_a_later_zip_version(content):
    at = content.index(b"PK\x01\x02") + 6
    return content[:at] + b"\xff" + content[at + 1 :]


def made_required(content):
    """The schema then contradicts the column chunk's statistics."""
    return content.replace(b"\x25\x02\x18\x01a", b"\x25\x00\x18\x01a")


NOT_UTF8 = pa.array([b"\xed\xa0\x80"]).view(pa.string())
REFUSED = {
    "a long key over a list": (lambda: json.dumps({"k" * 100_000: [0] * 9000}), "line 1: the name of nested values"),
    "deep nesting": (lambda: '{"a":' * 490 + "1" + "}" * 490, "line 1: .* is nested over 100 levels"),
    "a long list": (lambda: json.dumps({"k": [0] * 30_000}), 'line 1: with the 30,000 values of "k"'),
    "parquet text that is none": (lambda: parquet({"a": NOT_UTF8}), "damaged .*UTF8"),
    "a parquet name that is none": (lambda: parquet({"name": [1]}).replace(b"name", b"\xffame"), "damaged"),
    "a parquet chunk at odds with its schema": (lambda: made_required(parquet({"a": ["x", None]})), "damaged"),
    "a nested far date": (lambda: parquet({"a": in_lists(counts([2**30], pa.date32()))}), 'values of column "a"'),
    "a nested unknown zone": (
        lambda: parquet({"a": in_lists(counts([0], pa.timestamp("ms", "Nowhere")))}),
        'values of column "a"',
    ),
    "one long text for many rows": (
        lambda: parquet({"a": pa.DictionaryArray.from_arrays([0] * 50_000, ["x" * 10_000])}, store_schema=False),
        "expands to more than 200 times",
    ),
    "a far cell": (lambda: excel(CA1000000=1), "Delete any stray cells"),
    "repeated cells": (lambda: repeated(10_000, 100), "spans far more cells"),
    "no sheets": (lambda: open_document("<none/>"), "it has no sheets"),
    "a sheet without end": (lambda: open_document('<table:table table:name="S">'), "workbook"),
    "a later zip version": (lambda: of_a_later_zip_version(excel()), "cannot be opened .zip file version"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_hostile_table_is_refused(project, kind):
    content, message = REFUSED[kind]
    with pytest.raises(DataError, match=message):
        preview(project, content())


def test_a_workbook_is_read_after_one_that_ended_the_worker(project):
    with pytest.raises(DataError):
        preview(project, excel(CA1000000=1))
    assert preview(project, excel(A900=3, B900=4)).rows == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_a_gzip_bomb_is_refused_before_any_of_it_is_parsed(project):
    path = project.write("data", gzip.compress("a,b\n".encode("utf-8-sig")) + gzip.compress(b"1,2\n" * 2_500_000) * 30)
    with pytest.raises(DataError, match="expands to more than 200 times"):
        next(open_table(path, "data", Reading(), None, project.folder).batches())


def test_open_quotes_on_every_line_take_time_in_proportion_to_the_lines(project):
    started = time.process_time()
    shown = preview(project, "a,b\n" + "x,1\n" * 300 + 'x","y\n' * 20_000)
    assert shown.row_count + shown.skipped == 20_300
    assert time.process_time() - started < 10


def test_broken_lines_come_in_batches_of_the_usual_size(project):
    path = project.write("data", "a,b\n" + "x,1\n" * 300 + "x\n" * BATCH_ROWS)
    batches = open_table(path, "data", Reading(), None, project.folder).batches()
    assert [len(batch) + len(batch.unread) for batch in batches] == [BATCH_ROWS, 300]


def test_a_declared_separator_need_not_be_ascii(project):
    assert preview(project, "sep=§\na§b\n1§x\n").rows == [{"a": 1, "b": "x"}]


@pytest.mark.parametrize("separator", ['"', "\0"])
def test_a_declared_separator_that_can_be_none_is_passed_over(project, separator):
    assert preview(project, f"sep={separator}\na,b\n" + "1,x\n" * 5).rows[0] == {"a": 1, "b": "x"}


def test_the_bytes_of_a_byte_order_mark_within_a_file_do_not_make_it_utf_16(project):
    project.write("data.csv", customers().to_csv(index=False).encode().replace(b",pro,", b",\xff\xfe,", 1))
    project.write_spec()
    assert sum(project.ingest().summary.rows.values()) == 1500


def test_a_header_without_any_name_is_refused(project):
    with pytest.raises(DataError, match="it has no names"):
        preview(project, "\ufeff\ufeff\nsome text\nmore text\n".encode("utf-16"))


def test_half_of_a_surrogate_pair_in_the_key_of_a_nested_value_is_escaped(project):
    rows = [{"left": ["yes", "no"][number % 2], "\ud800": {"size": number}} for number in range(100)]
    project.write("data.jsonl", "\n".join(map(json.dumps, rows)))
    project.write_spec({"source": "data.jsonl"})
    assert [column.name for column in project.ingest().summary.columns.features] == ["\\ud800.size"]


def test_utf_16_without_its_mark_asks_for_the_byte_order(project):
    project.customers({"encoding": "utf-16"})
    with pytest.raises(DataError, match="set it to utf-16-le or utf-16-be"):
        project.ingest()


def test_half_a_surrogate_pair_in_a_key_is_spelt_out(project):
    assert preview(project, '{"a\\ud800": 1}').rows == [{"a\\ud800": 1}]


def test_a_timestamp_in_an_unknown_zone_keeps_its_moment(project):
    assert preview(project, parquet({"at": counts([1000], pa.timestamp("ms", "+25:00"))})).rows == [
        {"at": "1970-01-01T00:00:01"}
    ]


@pytest.mark.parametrize("zone", ["America/New_York", "Pacific/Apia"])
def test_the_calendars_ends_are_dates_in_any_zone_and_what_lies_beyond_is_skipped(project, zone):
    days = [(day - date(1970, 1, 1)).days for day in (date.min, date.max)]
    until = counts([2**30, *days, *[0] * 57], pa.date32())
    project.write("data.csv", parquet(pa.Table.from_pandas(customers(60)).append_column("until", until)))
    project.write_spec(timezone=zone)
    examples = project.ingest()
    assert {iso(row["until"], zone) for row in rows_in(examples)} == {"0001-01-01", "1970-01-01", "9999-12-31"}
    assert 'row 1, column "until": expected a date, got "1073741824 as date32' in examples.summary.warnings[0]


@pytest.mark.parametrize("data", [{"date_column": "image"}, {"split": {"key": "image"}}, {"label": "image"}])
def test_images_in_the_place_of_a_date_a_key_or_a_class_are_refused(project, data):
    images = [encode_png(np.full((8, 8), shade, np.uint8)) for shade in range(20)]
    project.write("data.csv", parquet({"image": images, "left": [0, 1] * 10}))
    project.write_spec(data)
    with pytest.raises(DataError):
        project.ingest()


def test_a_source_in_the_home_of_no_user_is_refused(project):
    project.write_spec({"source": "~nobody-at-all/data.csv"})
    with pytest.raises(SpecError, match="starts at a home folder"):
        project.ingest()


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.binary()])
def test_repeated_text_is_read_across_row_groups_whether_nested_or_not(project, kind):
    text = pa.array(["x", "y"] * 500).cast(kind)
    nested = pa.array([{"b": "z"}] * 1000)
    shown = preview(project, parquet({"a": text, "s": nested}, row_group_size=300))
    assert (shown.row_count, shown.rows[1]) == (1000, {"a": "y", "s.b": "z"})
