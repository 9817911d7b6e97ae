"""Hive-partitioned folders, and Delta, Iceberg and Hudi tables."""

import base64
import json
import struct
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest
from deltalake import DeltaTable, write_deltalake

from nighttrain.errors import DataError, SpecError
from nighttrain.ingest.examples import identities
from tests.project import command, customers, rows_in, text

SPLITS = ("train", "validation", "test")
DAYS = ["2024-02-28", "2024-02-29", "2024-03-01"]
ROWS = customers(240).assign(city=["New York", "São Paulo", "a/b=c%20", None] * 60, dt=DAYS * 80)


def arrow(rows):
    return pa.Table.from_pandas(rows, preserve_index=False)


def write_hive(folder, rows=ROWS, by=("dt", "city"), form="parquet"):
    options = {"partitioning": list(by), "partitioning_flavor": "hive", "existing_data_behavior": "overwrite_or_ignore"}
    pyarrow.dataset.write_dataset(arrow(rows), folder, format=form, **options)


def write_delta(folder, rows=ROWS, by=("dt", "city")):
    """The table has a history: wrong labels that were overwritten, a checkpoint, and rows that were deleted."""
    write_deltalake(folder, arrow(rows.assign(left="wrong")), partition_by=list(by))
    write_deltalake(folder, arrow(pd.concat([rows, rows[:9].assign(age=-1)])), mode="overwrite")
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).delete("age < 0")


def placed(project, request, place, name):
    """Return the address of a folder of the project, after copying it to a bucket if that is the place."""
    if place == "disk":
        return name
    gcs = request.getfixturevalue("gcs")
    bucket = gcs.new_bucket()
    for path in filter(lambda path: path.is_file(), (project.folder / name).rglob("*")):
        gcs.put(f"{bucket}/lake/{path.relative_to(project.folder)}", path.read_bytes())
    return f"{bucket}/lake/{name}"


def records(examples):
    """Return the columns, and for each split its rows and their hashes and days, whatever their order."""
    rows = {split: sorted(map(str, rows_in(examples, split))) for split in SPLITS}
    return examples.summary.columns, rows, {split: sorted(identities(examples, split).tolist()) for split in SPLITS}


def features(examples):
    return [column.name for column in examples.summary.columns.features]


@pytest.mark.parametrize("place", ["disk", "bucket"])
@pytest.mark.parametrize("write", [write_hive, write_delta])
def test_the_same_rows_give_the_same_records_from_csv_hive_folders_and_delta(project, request, write, place):
    project.write("csv/all.csv", ROWS)
    for day, rows in ROWS.groupby("dt"):
        project.write(f"csv/days/{day}.csv", rows.drop(columns="dt"))
    write(project.folder / "orders")
    csv, table = placed(project, request, place, "csv"), placed(project, request, place, "orders")

    def read(source, **data):
        project.write_spec({"source": source} | data)
        return records(project.ingest("2024-02-29"))

    assert read(table) == read(f"{csv}/all.csv")
    assert read(table, date_column="dt") == read(f"{csv}/all.csv", date_column="dt")
    by_day = read(f"{csv}/days/{{date}}.csv")
    assert read(f"{table}/dt={{date}}") == by_day
    assert read(f"{table}/dt={{date}}/*/*.parquet") == by_day


@pytest.mark.parametrize("source", ["orders/dt={date}", "orders/dt=2024-03-01", "orders/dt=2024-03-01/*/*.parquet"])
def test_a_source_inside_a_delta_table_in_a_bucket_is_read_through_the_log(project, request, source):
    write_delta(project.folder / "orders")
    table = placed(project, request, "bucket", "orders")
    project.write_spec({"source": source.replace("orders", table), "window_days": 1 if "{" in source else None})
    assert project.ingest().summary.classes == ROWS[ROWS["dt"] == DAYS[-1]]["left"].value_counts().to_dict()


def test_a_folder_that_the_source_fixes_is_no_column_unless_the_spec_names_it(project):
    write_hive(project.folder / "env=prod", form="csv")
    project.write_spec({"source": "env=prod/dt={date}/city=*"})
    assert features(project.ingest()) == ["age", "city", "plan", "spend"]
    project.write_spec({"source": "env=prod/dt={date}", "add": ["dt"]})
    assert features(project.ingest()) == ["age", "city", "dt", "plan", "spend"]
    shown = command("preview", project.folder / "env=prod", "--json").json["columns"]
    assert [column["name"] for column in shown] == ["age", "plan", "spend", "left", "dt", "city"]


def test_the_label_may_be_a_folder_and_a_column_of_the_file_wins_over_its_folder(project):
    write_hive(project.folder / "orders/plan=old", by=["left"])
    project.write_spec({"source": "orders"})
    summary = project.ingest().summary
    assert summary.classes == ROWS["left"].value_counts().to_dict()
    assert summary.overall.columns["plan"].categories == ROWS["plan"].value_counts().to_dict()


@pytest.mark.parametrize("data", [{"source": "orders", "date_column": "dt"}, {"source": "orders/dt={date}"}])
@pytest.mark.parametrize("form", ["hive", "delta"])
def test_later_days_of_a_table_do_not_affect_a_run(project, data, form):
    folder = project.folder / "orders"
    (write_hive if form == "hive" else write_delta)(folder)
    project.write_spec(data)
    before = project.ingest()
    later = ROWS.assign(dt="2024-03-02", left="new", coupon="x")
    if form == "hive":
        write_hive(folder, later.assign(spend="text"), by=["dt", "coupon"])
    else:
        write_deltalake(folder, arrow(later), mode="append", schema_mode="merge")
    first, second, *_ = [*folder.glob("dt=2024-03-02/*/*.parquet"), folder / "dt=2024-03-02/other.parquet"]
    first.write_bytes(first.read_bytes()[:50])
    second.unlink(missing_ok=True)
    assert project.ingest().key == before.key


def test_a_pipeline_with_a_release_is_offered_the_folder_columns(released):
    write_hive(released.folder / "orders", customers().assign(country=["DE", "US"] * 750), by=["country"])
    released.write_spec({"source": "orders"})
    examples = released.ingest()
    assert features(examples) == ["age", "plan", "spend"]
    assert 'does not have "country"' in examples.summary.warnings[0]
    assert "data.add" in examples.summary.warnings[0]
    released.write_spec({"source": "orders", "add": ["country"]})
    assert "country" in features(released.ingest())


def test_predict_reads_a_column_from_its_folder_and_only_the_live_rows(released):
    write_delta(released.folder / "orders", customers(30), by=["plan"])
    released.write("plain.csv", customers(30))
    from_table, from_csv = (released.predict(name, "--runtime", "tflite") for name in ("orders", "plain.csv"))
    assert sorted(row["probability"] for row in from_table) == sorted(row["probability"] for row in from_csv)


def test_a_column_that_was_added_to_a_delta_table_is_empty_in_its_older_files(project):
    write_deltalake(project.folder / "orders", arrow(customers(100)))
    newer = arrow(customers(100, seed=1).assign(coupon="x"))
    write_deltalake(project.folder / "orders", newer, mode="append", schema_mode="merge")
    project.write_spec({"source": "orders"})
    assert project.ingest().summary.overall.columns["coupon"].missing == 100


def test_typed_partition_values_of_a_delta_table_keep_their_types(project):
    rows = customers(120).assign(
        shop=[7, 12] * 60, open=[True, False] * 60, at=pd.to_datetime(["2024-03-01T10:30Z", "2024-03-01T11:00Z"] * 60)
    )
    write_deltalake(project.folder / "partitioned", arrow(rows), partition_by=["shop", "open", "at"])
    write_deltalake(project.folder / "plain", arrow(rows))
    project.write_spec({"source": "partitioned"})
    partitioned = records(project.ingest())
    project.write_spec({"source": "plain"})
    assert partitioned == records(project.ingest())


def commit(folder, *actions):
    number = DeltaTable(folder).version() + 1
    (folder / f"_delta_log/{number:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def first_action(folder, kind):
    lines = (folder / f"_delta_log/{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def inline_deletion_vector(rows):
    """The library cannot write one. The protocol asks for a portable roaring bitmap, in the Z85 encoding."""
    header = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    content = header + struct.pack(f"<{len(rows)}H", *rows)
    letters = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    z85 = bytes.maketrans(letters.swapcase() + b"!#$%&()*+-;<=>?@^_`{|}~", letters + b".-:+=^!/*?&<>()[]{}@%$#")
    encoded = base64.b85encode(content, pad=True).translate(z85).decode()
    return {"storageType": "i", "pathOrInlineDv": encoded, "sizeInBytes": len(content), "cardinality": len(rows)}


def test_rows_that_a_deletion_vector_has_removed_are_not_read(project):
    folder, rows = project.folder / "my orders", customers(100).assign(age=range(100), city="a b%")
    write_deltalake(folder, arrow(rows), partition_by=["city"], configuration={"delta.enableDeletionVectors": "true"})
    project.write_spec({"source": "my orders"})
    assert len(rows_in(project.ingest())) == 100
    added = first_action(folder, "add")
    removal = {"remove": {"path": added["path"], "dataChange": True}}
    commit(folder, removal, {"add": added | {"deletionVector": inline_deletion_vector([0, 5, 41])}})
    assert {row["age"] for row in rows_in(project.ingest())} == set(range(100)) - {0, 5, 41}


def lose_a_file(folder):
    next(folder.glob("*.parquet")).unlink()


def cut_the_log(folder):
    path = next(folder.glob("_delta_log/*.json"))
    path.write_bytes(path.read_bytes()[:-40])


def clone_a_file(folder):
    commit(folder, {"add": first_action(folder, "add") | {"path": (folder.parent / "other.parquet").as_uri()}})


def map_the_columns(folder):
    metadata = first_action(folder, "metaData") | {"configuration": {"delta.columnMapping.mode": "name"}}
    schema = json.loads(metadata["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        field["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    commit(folder, {"protocol": protocol}, {"metaData": metadata | {"schemaString": json.dumps(schema)}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lose_a_file, "lacks 1 file that its log lists, such as part-"),
        (cut_the_log, "orders/_delta_log: the Delta table's log cannot be read"),
        (clone_a_file, "has files outside its folder"),
        (map_the_columns, 'uses "columnMapping".*plain Parquet'),
    ],
)
def test_a_delta_table_that_cannot_be_read_rightly_is_refused(project, change, message):
    write_deltalake(project.folder / "orders", arrow(customers(100)))
    change(project.folder / "orders")
    project.write_spec({"source": "orders"})
    with pytest.raises(DataError, match=message):
        project.ingest()


def test_without_the_library_a_delta_table_is_refused_with_the_extra_to_install(project, monkeypatch):
    write_deltalake(project.folder / "orders", arrow(customers(100)))
    project.write_spec({"source": "orders"})
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(SpecError, match=r"orders is a Delta table.*nighttrain\[delta\]"):
        project.ingest()


@pytest.mark.parametrize("place", ["disk", "bucket"])
@pytest.mark.parametrize(
    ("name", "marker", "data"),
    [
        ("Iceberg", "metadata/00001-5f0c7e9a-1b2c-4d3e-8f90-a1b2c3d4e5f6.metadata.json", "/data"),
        ("Iceberg", "metadata/v2.gz.metadata.json", "/data"),
        ("Hudi", ".hoodie/hoodie.properties", ""),
    ],
)
def test_iceberg_and_hudi_tables_are_refused_by_name(project, request, name, marker, data, place):
    write_hive(project.folder / f"orders{data}", by=["dt"])
    project.write(f"orders/{marker}", "{}")
    table = placed(project, request, place, "orders")
    for source in (f"{table}{data}/dt={{date}}/*.parquet", table):
        project.write_spec({"source": source})
        assert f"orders is an Apache {name} table" in text(project.run("--date", "2024-03-01", status=3))


def test_plain_parquet_is_read_by_an_account_that_may_not_look_for_a_log(project, request, gcs):
    write_hive(project.folder / "orders", by=["dt"])
    project.write_spec({"source": placed(project, request, "bucket", "orders") + "/dt={date}"})
    gcs.fail("list", 403, where="_delta_log")
    assert len(rows_in(project.ingest())) == len(ROWS)
