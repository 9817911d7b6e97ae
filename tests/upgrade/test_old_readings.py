"""A pipeline that has a release keeps its inputs and types. A better reading of a column is offered, not imposed."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.project import customers, rows_in, text

TRAINING = {"train": {"epochs": 4, "learning_rate": 0.02}, "evaluate": {"tolerance": 0.3}}


def write_events(project, rows):
    random, columns = np.random.default_rng(0), customers(rows)
    pairs = [[("age", age), ("level", 1)][:: random.choice([1, -1])] for age in columns.pop("age")]
    table = pa.Table.from_pandas(columns)
    for name, cells in {
        "params": pa.array(pairs, pa.map_(pa.string(), pa.int64())),
        "events": [[{"key": "coins", "value": {"int_value": n % 7}}] for n in range(rows)],
        "items": [[{"price": n % 5}] for n in range(rows)],
        "event_timestamp": [1_709_000_000_000_000 + n * 10**7 for n in range(rows)],
        "app": [("2.1", "2.10")[n % 2] for n in range(rows)],
    }.items():
        table = table.append_column(name, pa.array(cells))
    pyarrow.parquet.write_table(table, project.folder / "events.parquet")


def inputs_of(project):
    signature = project.history.current.manifest.model.signature
    return {item.column: item.type for item in signature.inputs}


@pytest.mark.slow
def test_an_old_pipeline_keeps_its_reading_until_it_asks_for_the_better_one(old_code, project):
    write_events(project, 1000)
    project.write_spec({"source": "events.parquet"}, **TRAINING)
    arguments = ["run", str(project.spec_path), "--date", "2024-03-01", "--store", project.location]
    assert old_code.call("command", arguments=arguments)["status"] == 0
    old = inputs_of(project)
    assert {"params_0", "events_0.value.int_value", "items_0.price"} < set(old)
    assert (old["event_timestamp"], old["app"]) == ("number", "number")
    assert not any(row["error"] for row in project.predict("events.parquet"))

    write_events(project, 1100)
    night = project.run("--date", "2024-03-02")
    assert (night["outcome"], night["contract"], inputs_of(project)) == ("pushed", 1, old)
    assert 'To read it as "params.age", "params.level", name "params" in data.add' in text(night)
    assert '"event_timestamp" stays a number, as in the current release, although its cells are dates' in text(night)
    assert "give it the type category in data.types" in text(night)
    before = project.ingest("2024-03-03")
    assert {column.name: column.type for column in before.summary.columns.features} == old

    project.write_spec({"source": "events.parquet", "add": ["params"]}, **TRAINING)
    night = project.run("--date", "2024-03-03")
    assert (night["outcome"], night["contract"]) == ("pushed", 2)
    assert set(inputs_of(project)) == set(old) - {"params_0", "params_1"} | {"params.age", "params.level"}
    assert '"params" is read by position' not in text(night)
    tested = [
        [row["event_timestamp"] for row in rows_in(each, "test")] for each in (before, project.ingest("2024-03-04"))
    ]
    assert tested[0] == tested[1]

    project.write_spec({"source": "events.parquet", "types": {"event_timestamp": "date"}}, **TRAINING)
    night = project.run("--date", "2024-03-04", "--force")
    assert (night["outcome"], night["contract"]) == ("pushed", 3)
    assert (inputs_of(project)["event_timestamp"], inputs_of(project)["params.age"]) == ("date", "number")
