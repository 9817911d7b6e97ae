"""Data from a function, and through one."""

import datetime
from contextlib import closing
from pathlib import Path

import pandas as pd
import sqlalchemy

from tests.fakes.bigquery import FakeBigQuery
from tests.manual import example
from tests.postgres import postgres
from tests.programs import free_port
from tests.project import command, customers, rows_in, text


def test_each_day_is_asked_of_postgres_once_and_a_late_one_until_it_has_come(project, monkeypatch):
    url = f"postgresql+psycopg2://ml:secret@127.0.0.1:{(port := free_port())}/ml"
    monkeypatch.setenv("WAREHOUSE_URL", url)
    project.write("warehouse.py", example("docs/guides/own-code.md", "# warehouse.py"))
    project.write_spec(example("docs/guides/own-code.md", "from_sql", "yaml")["data"], start_date="2024-03-01")
    with (
        postgres(port, "ml", "secret"),
        sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT").connect() as database,
    ):

        def load(day):
            customers(400, day).assign(day=datetime.date(2024, 3, day)).to_sql(
                "customers", database, if_exists="append", index_label="id"
            )

        for day in (1, 3, 4):
            load(day)
        asked = []

        @sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
        def note(connection, cursor, statement, parameters, *_):
            if "FROM customers WHERE" in statement:
                asked.append(parameters["day"].day)

        try:
            first = project.run("--date", "2024-03-05")
            assert (first["outcome"], sum(first["rows"].values()), asked) == ("pushed", 1200, [1, 2, 3, 4, 5])
            assert "2024-03-05" in text(first, "warnings")
            load(5)
            rows = [sum(project.ingest(f"2024-03-0{day}").summary.rows.values()) for day in (5, 5, 3)]
            assert (rows, asked[5:]) == ([1600, 1600, 800], [5])
            assert (project("check", "--date", "2024-03-04").status, asked[6:]) == (0, [4])
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", note)
    assert "warehouse:from_sql(2024-03-01)" in project("lineage").out
    assert "is not over yet" in text(project.run("--date", str(pd.Timestamp.now("UTC").date()), status=2))


def test_the_bigquery_example_asks_for_its_day(project, in_a_bucket, monkeypatch):
    import google.auth

    project.location = in_a_bucket
    project.write("warehouse.py", example("docs/guides/own-code.md", "# warehouse.py"))
    project.write_spec({"source": "warehouse:from_bigquery", "window_days": 2})
    monkeypatch.setattr(google.auth, "default", lambda *_, **__: (google.auth.credentials.AnonymousCredentials(), "p"))
    with closing(FakeBigQuery(lambda day: customers(100, int(day[-1])))) as server:
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", server.url)
        rows = rows_in(project.ingest("2024-03-02"))
    assert server.days == ["2024-03-01", "2024-03-02"]
    assert sorted(row["age"] for row in rows) == sorted([*customers(100, 1)["age"], *customers(100, 2)["age"]])


def test_prepare_cleans_filters_and_labels_in_training_and_in_predict_and_the_card_names_what_it_derives(project):
    rows = customers()
    project.write("data.csv", rows)
    project.write("cleaning.py", example("docs/guides/own-code.md", "# cleaning.py"))
    project.write_spec(
        example("docs/guides/own-code.md", "cleaning:prepare", "yaml")["data"],
        train={"epochs": 6},
        evaluate={"metric": "auc"},
    )
    result, young = project.run(), rows.index[rows["age"] < 21]
    assert (result["outcome"], sum(result["rows"].values())) == ("pushed", len(rows) - len(young))
    assert f"Rows that data.prepare left out: {len(young)}" in text(result)
    listed = Path(result["stages"]["ingest"]["path"], "skipped.txt").read_text()
    assert f"data.csv, line {young[0] + 2}: data.prepare left it out." in listed
    assert "**The device must supply `decade`.**" in Path(result["release"]["path"], "model_card.md").read_text()

    project.write("new.csv", "age,plan\n25,basic\n19,pro\nold,pro\n79,pro\n")
    answers = project.predict("new.csv", "--runtime", "tflite")
    assert [bool(row["prediction"]) for row in answers] == [True, False, False, True]
    assert answers[1]["error"] == "new.csv, line 3: data.prepare left it out."
    assert 'line 4: column "age": expected a number' in answers[2]["error"]


def test_prepare_sees_no_row_after_the_data_date_and_an_edit_of_it_counts(project):
    project.write("data.csv", customers(300).assign(day=pd.date_range("2024-03-01", periods=3).repeat(100)))
    project.write_spec({"date_column": "day", "prepare": "own:f"})
    for factor in (1, 2):
        project.write("own.py", f"def f(frame):\n    return frame.assign(seen={factor} * frame['day'].dt.day.max())")
        assert {row["seen"] for row in rows_in(project.ingest("2024-03-02"))} == {2 * factor}


def test_a_prepare_that_is_wrong_says_where(project):
    project.customers({"prepare": "own:f"})
    for body, said in (("frame['nope']", 'own.py", line 2'), ("None", "must return a pandas DataFrame")):
        project.write("own.py", f"def f(frame):\n    return {body}")
        assert said in command("preview", project.spec_path).err
    project.write("own.py", "def f(frame):\n    return frame.reset_index(drop=True)[lambda rows: rows.age > 30]")
    assert "has replaced the frame's index" in project("check").err
    project.write("own.py", "def f():\n    pass")
    assert "must take one argument" in project("check").err


def test_a_prepare_that_needs_the_label_is_told_that_rows_to_predict_have_none(project):
    project.customers({"prepare": "own:f"})
    project.write("own.py", "def f(frame):\n    return frame.assign(left=frame['left'].str.upper())")
    project.run()
    new = project.write("new.csv", customers(5).drop(columns="left"))
    said = project("predict", new, "--output", project.folder / "out.csv")
    assert 'new.csv has no column "left". data.prepare also gets the rows to predict for' in said.err


def test_ranges_and_periods_become_categories(project):
    project.customers({"prepare": "own:f"})
    made = "band=pd.cut(frame.age, [20, 40, 100]), month=pd.Period('2024-03'), plan=frame.plan.astype('category')"
    project.write("own.py", f"import pandas as pd\ndef f(frame):\n    return frame.assign({made})")
    rows = rows_in(project.ingest())
    assert {row["band"] for row in rows} == {"(20, 40]", "(40, 100]", None}


def test_the_verdict_says_when_prepare_has_changed_since_the_baseline(project):
    project.customers({"prepare": "own:f"})
    for divisor in (2, 3):
        project.write("own.py", f"def f(frame):\n    return frame.assign(part=frame.age // {divisor})")
        warnings = text(project.run(), "warnings")
    assert "It cannot be known whether the baseline" in warnings
    assert 'scored on tonight\'s "part"' in warnings
