"""The same table, as different people and programs save it, gives the same records."""

import gzip
import io
import json
import zipfile

import pandas as pd
import pytest

from nighttrain.errors import DataError
from tests.project import command, customers, rows_in

TABLE = (
    customers(60)
    .assign(
        day=pd.date_range("2024-01-05", periods=60),
        city=["Zürich", 'the "Big" one', "Seoul, KR", "two\nlines", None] * 12,
        visits=[16777217, 1200, None] * 20,
        spend=lambda rows: rows["spend"] * 100 - 4000.25,
    )
    .astype({"visits": "Int64"})
)
CLEAN = TABLE.to_csv(index=False)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def with_dates(pattern):
    return TABLE.to_csv(index=False, date_format=pattern)


def with_spend(spell, **options):
    return TABLE.assign(spend=TABLE["spend"].map(spell)).to_csv(index=False, **options)


FORMS = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows code page": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "windows line ends": TABLE.to_csv(index=False, lineterminator="\r\n"),
    "old mac line ends": TABLE.to_csv(index=False, lineterminator="\r", quoting=1),
    "title padded with commas": "Customers,,,,,,\nExported:,2024-03-01,,,,,\n,,,,,,\n" + CLEAN,
    "excel's sep line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,,,\n", 1) + "\n\n",
    "trailing empty columns": TABLE.to_csv(index=False, lineterminator=",,\n"),
    "padded header": CLEAN.replace("age,plan,", " age , plan,", 1),
    "row names as R writes them": TABLE.to_csv(index_label=False),
    "index as pandas writes it": TABLE.to_csv(),
    "columns reversed": TABLE[TABLE.columns[::-1]].to_csv(index=False),
    "NA for missing": TABLE.to_csv(index=False, na_rep=" NA"),
    "whole numbers with a point": TABLE.astype({"age": float, "visits": float}).to_csv(index=False),
    "thousands commas": with_spend("{:,.2f}".format),
    "thousands points": with_spend(lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "."), sep=";"),
    "accountant's negatives": with_spend(lambda x: f"(${-x:.2f})" if x < 0 else f"${x:.2f}"),
    "day first": with_dates("%d/%m/%Y"),
    "month first": with_dates("%m/%d/%y"),
    "dotted dates": with_dates("%d.%m.%Y"),
    "month names": with_dates("%B %d, %Y"),
    "korean dates": with_dates("%Y년 %m월 %d일"),
    "compact dates": with_dates("%Y%m%d"),
    "times with offsets": with_dates("%Y-%m-%dT09:00:00+09:00"),
    "twelve-hour times": with_dates("%d %b %Y 12:00 AM"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": saved(TABLE.to_parquet),
    "json lines": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "excel": saved(lambda buffer: TABLE.to_excel(buffer, index=False, startrow=2, startcol=1)),
}


def ingested(project, content, **data):
    project.write("data.csv", content)
    project.write_spec({"split": {"test": 0.3}} | data)
    return project.ingest()


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_records_of_the_clean_file_byte_for_byte(project, form):
    clean, other = ingested(project, CLEAN), ingested(project, FORMS[form])
    assert rows_in(other) == rows_in(clean)
    assert other.digest("train/", "validation/", "test/") == clean.digest("train/", "validation/", "test/")
    assert other.summary.rows["skipped"] == 0


def test_text_stays_intact_and_whole_numbers_exact(project):
    rows = rows_in(ingested(project, CLEAN))
    assert {row["city"] for row in rows} == {"Zürich", 'the "Big" one', "Seoul, KR", "two\nlines", None}
    assert {row["visits"] for row in rows} == {16777217, 1200, None}
    assert min(row["day"] for row in rows) == 1704412800


def preview(project, content, name="data.csv"):
    said = command("preview", project.write(name, content), "--json", "--rows", 100)
    assert said.status == 0, said.err
    return said.json


@pytest.mark.parametrize(
    ("encoding", "city"),
    [("cp949", "서울특별시"), ("cp932", "東京タワー"), ("cp932", "東京都"), ("cp1252", "Málaga €")],
)
def test_code_pages_are_told_by_their_letters(project, encoding, city):
    assert preview(project, f"city,n\n{city},1\n".encode(encoding))["rows"] == [{"city": city, "n": 1}]


@pytest.mark.parametrize(("encoding", "city", "warns"), [("ascii", "Bern", False), ("cp1252", "Málaga", True)])
def test_only_a_code_page_gets_a_warning_about_its_encoding(project, encoding, city, warns):
    said = command("preview", project.write("data.csv", f"city,n\n{city},1\n".encode(encoding)))
    assert ("it is not UTF-8" in said.err) == warns


def test_a_number_column_stays_one_whatever_stands_for_missing(project):
    shown = preview(project, "n,k\n1,a\nNA,a\n NA,a\n,a\nnan,a\ninf,a\n#DIV/0!,a\n9007199254740993,a\n")
    assert shown["columns"][0] == {"name": "n", "type": "number"}
    assert [row["n"] for row in shown["rows"]] == [1, *[None] * 6, 9007199254740993]


def test_codes_versions_and_open_ended_counts_are_categories(project):
    shown = preview(project, "zip,version,children\n" + "08123,1.2.10,0\n10115,1.3.11,1\n90210,2.1.12,3+\n" * 10)
    assert [column["type"] for column in shown["columns"]] == ["category"] * 3
    assert shown["rows"][0] == {"zip": "08123", "version": "1.2.10", "children": "0"}


def test_a_few_words_among_one_fraction_are_skipped_rows(project):
    examples = ingested(project, customers(300).assign(rate=["oops"] * 9 + ["1.5"] * 291))
    assert examples.summary.columns.column("rate").type == "number"
    assert examples.summary.rows["skipped"] == 9


@pytest.mark.parametrize(
    ("cells", "warned"), [(["5"] * 97, True), (["5"] * 70, True), (["0", "1"] * 48, True), (["2", "4"] * 33, False)]
)
def test_words_that_make_categories_of_a_few_whole_numbers_are_warned_of_unless_they_are_common(project, cells, warned):
    summary = ingested(project, customers(100).assign(n=[*cells, *["more"] * 100][:100])).summary
    assert summary.columns.column("n").type == "category"
    assert any('others are like "more". To settle it, set data.types' in w for w in summary.warnings) == warned


def test_a_file_without_a_header_loses_no_row(project):
    assert preview(project, "39, State-gov, 77516\n50, Private, 83311\n")["row_count"] == 2
    assert preview(project, "name,2022,2023\nx,5,7\n")["rows"] == [{"name": "x", "2022": 5, "2023": 7}]


@pytest.mark.parametrize(
    ("cells", "separator", "key", "value", "first"),
    [
        (["01/02/2024", "03/04/2024"], ",", "date_format", "%d/%m/%Y", 1706745600),
        (["1,234", "12"], ",", "decimal", ".", 1234),
        (["1.234", "12"], ";", "decimal", ",", 1234),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_key_that_settles_it(project, cells, separator, key, value, first):
    content = customers(60).drop(columns="spend").assign(x=cells * 30).to_csv(index=False, sep=separator)
    with pytest.raises(DataError, match=rf'data.csv, line 2, column "x": .*"{cells[0]}".* Set data.{key}'):
        ingested(project, content)
    assert first in {row["x"] for row in rows_in(ingested(project, content, **{key: value}))}


def test_a_guessed_code_page_is_shown_with_its_text_and_the_spec_can_name_another(project):
    content = customers(60).assign(plan="Москва и область").to_csv(index=False).encode("cp1251")
    warnings = " ".join(ingested(project, content).summary.warnings)
    assert 'read as cp1252, as in "Ìîñêâà' in warnings
    assert "set data.encoding" in warnings
    assert rows_in(ingested(project, content, encoding="cp1251"))[0]["plan"] == "Москва и область"


def test_a_spoiled_row_is_skipped_with_its_file_line_column_and_value(project):
    rows = customers(10_000).astype({"spend": object})
    rows.loc[4216, "spend"], rows.loc[5, "plan"] = "n.a.", "two\nlines"
    examples = ingested(project, rows.to_csv(index=False) + "9,,,\n")
    assert (examples.folder / "skipped.txt").read_text().splitlines() == [
        'data.csv, line 4219, column "spend": expected a number, got "n.a.". If that means missing, '
        "add it to data.missing in spec.yaml.",
        'data.csv, line 10003, column "left": expected the label, and it is missing.',
    ]
    assert "line 4219" in examples.summary.warnings[0]
    assert examples.summary.classes.keys() == {"yes", "no"}
    assert ingested(project, rows, missing=["n.a."]).summary.rows["skipped"] == 0


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('30,"basic,5,yes', "never closed"),
        ("30,basic", "expected 4 cells, got 2"),
        ("age,plan,spend,left", "repeats the header"),
    ],
)
def test_a_broken_line_costs_only_itself(project, line, reason):
    lines = customers(100).to_csv(index=False).splitlines()
    examples = ingested(project, "\n".join([*lines[:20], line, *lines[20:], "Total,,5000,100"]))
    first, last = (examples.folder / "skipped.txt").read_text().splitlines()
    assert len(rows_in(examples)) == 100
    assert first.startswith("data.csv, line 21: ")
    assert reason in first
    assert "it is a total" in last


def test_quoted_line_breaks_survive_the_cuts_between_blocks(project, monkeypatch):
    whole = rows_in(ingested(project, CLEAN))
    monkeypatch.setattr("nighttrain.ingest.readers.tables.delimited._BLOCK_CHARACTERS", 333)
    assert rows_in(ingested(project, CLEAN + "\n")) == whole


def test_too_many_skipped_rows_stop_the_run(project):
    rows = customers(200).astype({"spend": object})
    rows.loc[:39, "spend"] = "n.a."
    with pytest.raises(DataError, match=r'(?s)40 of the 200 rows cannot be used.*got "n.a."'):
        ingested(project, rows)
    assert ingested(project, rows, max_skipped=0.25).summary.rows["skipped"] == 40


def test_labels_that_differ_by_case_padding_or_a_full_stop_are_one_class(project):
    examples = ingested(project, customers(60).assign(left=["yes", "yes", " YES", "yes.", "no", "no."] * 10))
    assert examples.summary.classes == {"yes": 40, "no": 20}
    assert '"YES" as "yes"' in examples.summary.warnings[0]


def zipped(name, content):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)

    return saved(write)


def two_sheets(buffer):
    with pd.ExcelWriter(buffer) as workbook:
        for name in ("March", "April"):
            TABLE.to_excel(workbook, sheet_name=name, index=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: ",".join(f"c{n}" for n in range(10_001)) + "\n" + "a," * 10_000 + "a", "the limit is 10,000"),
        (lambda: "a,left\n" + "x" * 1_000_001 + ",yes\n", 'line 2, column "a": a cell may hold'),
        (lambda: "a" * 30_000_000, "a line has more than"),
        (lambda: gzip.compress(b"a,left\n" + b"1,yes\n" * 50_000_000, 6), "expands to more than 200 times"),
        (lambda: zipped("xl/sheet.xml", b" " * 300_000_000), "expands to more than 200 times"),
        (lambda: gzip.compress(CLEAN.encode())[:-30], "gzip file is cut short"),
        (lambda: saved(TABLE.to_parquet)[:-30], "Parquet file is cut short"),
        (lambda: zipped("data.csv", CLEAN), "If it is an archive, unpack it"),
        (lambda: saved(two_sheets), "Name one in data.sheet"),
        (lambda: bytes(range(256)) * 20, "not text in a known format"),
        (lambda: "<!DOCTYPE html><html>404</html>", "got HTML"),
        (lambda: "a,A,left\n1,2,yes\n", 'two columns are named "A"'),
        (lambda: customers(400).assign(left=[f"v{n}" for n in range(400)]), "set task: regression"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_or_past_a_limit_is_refused_clearly(project, content, message):
    with pytest.raises(DataError, match=message):
        ingested(project, content())


def test_json_lines_flatten_and_count_their_broken_lines(project):
    lines = [json.dumps({"user": {"age": 30}, "at": [1.5, 2]}), "{oops", json.dumps({"user": {"age": 31}})]
    shown = preview(project, "\n".join(lines), "data.jsonl")
    assert shown["rows"] == [{"user.age": 30, "at_0": 1.5, "at_1": 2}, {"user.age": 31, "at_0": None, "at_1": None}]
    assert shown["skipped"] == 1


@pytest.mark.parametrize("tags", ["a;b", "a|b"])
def test_another_separator_inside_every_row_does_not_mislead(project, tags):
    assert preview(project, customers(50).assign(tags=tags))["rows"][0]["tags"] == tags


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(project):
    shown = preview(project, 'item,size,y\na,1,0\n"big,2,1\nb,3,0\nc,4,1\ntv 32",5,0\nd,6,1\n')
    assert ([row["size"] for row in shown["rows"]], shown["skipped"]) == ([1, 3, 4, 5, 6], 1)


def test_na_is_a_class_once_the_spec_calls_its_column_a_category(project):
    rows = customers(90).assign(left=["EU", "NA", "APAC"] * 30)
    with pytest.raises(DataError, match=r'got "NA", which means missing.*data\.types'):
        ingested(project, rows)
    assert ingested(project, rows, types={"left": "category"}).summary.classes == {"EU": 30, "NA": 30, "APAC": 30}


def test_a_type_that_the_cells_do_not_have_is_found_by_check(project):
    project.customers(task="regression")
    assert "set task: classification" in project("check").err
