"""Nested values are read by their meaning, and no conversion merges distinct values without a warning."""

import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.project import customers, rows_in


def parquet(table):
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    return buffer.getvalue()


def as_csv(rows):
    return pd.DataFrame(rows).to_csv(index=False)


def as_json(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_parquet(rows):
    return parquet(pa.Table.from_pylist(rows))


def ingested(project, write, values, name="x", **data):
    """Ingest customers with one more column. Return the rows of its parts, and the warnings as one text."""
    rows = [row | {name: values[n % len(values)]} for n, row in enumerate(customers(120).to_dict("records"))]
    project.write("data.csv", write(rows))
    project.write_spec({"split": {"test": 0.3}} | data)
    examples = project.ingest()
    parts = [{key: row[key] for key in row if key.startswith(name)} for row in rows_in(examples)]
    return [part for n, part in enumerate(parts) if part not in parts[:n]], " ".join(examples.summary.warnings)


def values_of(parts, name="x"):
    return {part[name] for part in parts}


def firebase(key, value):
    field = "string_value" if isinstance(value, str) else "int_value"
    return {"key": key, "value": {"string_value": None, "int_value": None} | {field: value}}


PAIRS = {
    "firebase": firebase,
    "key and value": lambda key, value: {"key": key, "value": str(value)},
    "name and value": lambda key, value: {"Name": key, "Value": str(value)},
    "lists of two": lambda key, value: [key, str(value)],
}


@pytest.mark.parametrize("write", [as_json, as_parquet])
@pytest.mark.parametrize("form", PAIRS)
def test_a_key_value_list_gives_a_column_for_each_key_in_any_order(project, write, form):
    level, screen = PAIRS[form]("level", 5), PAIRS[form]("screen", "shop")
    parts, warnings = ingested(project, write, [[level, screen], [screen, level], [screen], [], None])
    assert {(part["x.level"], part["x.screen"]) for part in parts} == {(5, "shop"), (None, "shop"), (None, None)}
    assert (list(parts[0]), warnings) == (["x.level", "x.screen"], "")


def test_a_repeated_key_loses_no_value(project):
    parts, _ = ingested(project, as_json, [[firebase("a", 1), firebase("A", 2)]])
    assert parts == [{"x.a": 1, "x.A_1": 2}]


def test_a_key_of_a_map_may_be_absent_from_a_whole_file(project):
    for day, maps in enumerate(([[("a", 1)], [("A", 2), ("b", 3)]], [[("a", 1)], []])):
        table = pa.Table.from_pandas(customers(40, day))
        table = table.append_column("x", pa.array(maps * 20, pa.map_(pa.string(), pa.int8())))
        project.write(f"days/{day}.parquet", parquet(table))
    project.write_spec({"source": "days", "split": {"test": 0.3}})
    assert {(row["x.a"], row["x.b"]) for row in rows_in(project.ingest())} == {(1, None), (2, 3), (None, None)}


@pytest.mark.parametrize("write", [as_json, as_parquet])
def test_sparse_and_dense_vectors_of_spark_give_the_same_columns(project, write):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.0, 0.0, 2.5]}
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [2.5]}
    assert ingested(project, write, [dense, sparse]) == ([{"x_0": 0, "x_1": 0, "x_2": 2.5}], "")


@pytest.mark.parametrize("write", [as_json, as_parquet])
def test_a_list_of_records_is_left_out_by_name_unless_the_spec_wants_its_positions(project, write):
    items = [[{"sku": "a", "price": 2}]]
    parts, warnings = ingested(project, write, items)
    assert parts == [{}]
    assert 'Lists of records are not read, since their order usually means nothing: "x"' in warnings
    assert ingested(project, write, items, drop=["x"]) == ([{}], "")
    assert ingested(project, write, items, by_position=["x"]) == ([{"x_0.price": 2, "x_0.sku": "a"}], "")
    assert ingested(project, write, items, drop=["x_0.sku"]) == ([{"x_0.price": 2}], "")


@pytest.mark.parametrize("write", [as_json, as_parquet])
@pytest.mark.parametrize(
    ("lists", "warning"),
    [
        ([[1, 2], [3]], '"x" has 1 to 2 items'),
        ([["a", "b"]], 'Lists of text are read by position: "x"'),
        ([[1, 2]], ""),
    ],
)
def test_a_list_whose_positions_may_mean_nothing_gets_a_warning(project, write, lists, warning):
    parts, warnings = ingested(project, write, lists)
    assert list(parts[0]) == ["x_0", "x_1"]
    assert warning in warnings
    assert bool(warning) == bool(warnings)


@pytest.mark.parametrize("write", [as_csv, as_json, as_parquet])
@pytest.mark.parametrize("digits", [0, 3, 6, 9])
def test_epochs_in_any_unit_are_dates_and_are_not_rounded_up(project, write, digits):
    last_moment = 1_709_337_600 * 10**digits - 1
    assert ingested(project, write, [last_moment], "event_timestamp")[0] == [{"event_timestamp": 1_709_337_599}]
    assert ingested(project, write, [last_moment], date_column="x")[0] == [{"x": 1_709_337_599}]


def test_a_declared_string_stays_one_unless_the_spec_says_otherwise(project):
    parts, warnings = ingested(project, as_parquet, ["10", "20.5"])
    assert values_of(parts) == {"10", "20.5"}
    assert "declares its cells as text" in warnings
    assert values_of(ingested(project, as_parquet, ["10", "20.5"], types={"x": "number"})[0]) == {10, 20.5}
    assert values_of(ingested(project, as_parquet, ["1970-01-02"])[0]) == {86_400}


@pytest.mark.parametrize(
    ("name", "versions"),
    [("x", ["2.1", "2.10", "2.9"]), ("x", ["17.4", "14"] * 15 + ["17.4.1"]), ("app_version", ["2.9", "2.10"])],
)
def test_versions_in_a_csv_file_are_categories(project, name, versions):
    parts, warnings = ingested(project, as_csv, versions, name)
    assert values_of(parts, name) == set(versions)
    assert "look like versions" in warnings
    assert "skipped" not in warnings.lower()


PRICES = [f"{cents / 100:.2f}" for cents in range(1000, 1100)]


@pytest.mark.parametrize(
    ("write", "cells", "warning"),
    [
        (as_csv, [*PRICES, "10.1"], '"10.1" and "10.10" are the same value'),
        (as_csv, ["7", "007", "12"], '"7" and "007" are the same value'),
        (as_parquet, ["2", "2.0", "3.1"], '"2" and "2.0", which are one category'),
        (as_csv, ["12%", "15"], 'percentages such as "12%" beside numbers such as "15"'),
        (as_csv, ["$5", "7 €"], 'several currencies, such as "$5", "7 €"'),
        (as_csv, ["north"] * 9 + ["Subtotal"], 'data.csv, line 11: the row has "Subtotal"'),
        (as_parquet, ["North"] * 9 + ["North Total"], 'data.csv, row 10: the row has "North Total"'),
        (as_csv, [*"12345", "unknown"], 'most of its cells are numbers, but others are like "unknown"'),
        (as_csv, [*PRICES[:20], *["unknown"] * 40], 'many different numbers, but most of its cells are like "unknown"'),
    ],
)
def test_what_a_conversion_would_hide_gets_a_warning(project, write, cells, warning):
    assert warning in ingested(project, write, cells)[1]


@pytest.mark.parametrize(
    "cells",
    [PRICES, ["2.50", "3.10", "4.00"], ["12%", "0", "7%"], ["$5", "7"], ["Total Recall", "total loss", "Alien"]],
)
def test_ordinary_values_get_no_warning(project, cells):
    assert ingested(project, as_csv, cells)[1] == ""


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [("12%", "15", '"12%" beside numbers such as "15"'), ("2.1", "2.10", '"2.1" and "2.10" are the same value')],
)
def test_values_that_clash_only_across_files_get_a_warning(project, first, second, warning):
    project.write("days/1.csv", customers(40).assign(x=first))
    project.write("days/2.csv", customers(40, 1).assign(x=second))
    project.write_spec({"source": "days", "split": {"test": 0.3}})
    assert warning in " ".join(project.ingest().summary.warnings)


@pytest.mark.parametrize(("cells", "kind"), [(["7", "007"], "number"), (["partial"] * 9 + ["total"], "category")])
def test_a_type_in_the_spec_ends_the_warning_that_asks_for_it(project, cells, kind):
    assert "data.types" in ingested(project, as_csv, cells)[1]
    assert ingested(project, as_csv, cells, types={"x": kind})[1] == ""
