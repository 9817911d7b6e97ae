"""Dates, splits and reuse, and the promises that rest on them."""

import io
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nighttrain.errors import DataError
from tests.project import Project, customers, rows_in

DAYS = [date(2024, 2, 21) + timedelta(number) for number in range(10)]
DATED = customers(400).assign(day=[str(day) for day in DAYS] * 40)
SPLITS = ("train", "validation", "test")


def write_days(project, pattern="{}", **data):
    for day, rows in DATED.groupby("day"):
        project.write(f"days/{pattern.format(date.fromisoformat(day))}.csv", rows.drop(columns="day"))
    project.write_spec({"source": "days/{date}.csv"} | data)


def partitions(project):
    return set(project.store.sizes("artifacts/partition"))


def values(examples, split):
    return sorted((row["age"], row["spend"]) for row in rows_in(examples, split))


@pytest.mark.parametrize(
    ("pattern", "source"),
    [
        ("{}", "days/{date}.csv"),
        ("{:%Y/%m/%d}/a", "days/{date:%Y/%m/%d}/*.csv"),
        ("y={0:%Y}/{0:%d%m}/a", "days/y={date:%Y}/{date:%d%m}"),
    ],
)
def test_the_window_takes_the_days_that_the_path_spells(project, pattern, source):
    write_days(project, pattern, source=source, window_days=3, label_delay_days=2)
    assert list(project.ingest("2024-03-01").summary.recent) == [
        date(2024, 2, 26),
        date(2024, 2, 27),
        date(2024, 2, 28),
    ]
    with pytest.raises(DataError, match=r"no data from 2023-12-28 to 2023-12-30\. It matches no file on any earlier"):
        project.ingest("2024-01-01")


@pytest.mark.parametrize("data", [{"source": "days/{date}.csv"}, {"source": "data.csv", "date_column": "day"}])
def test_the_error_for_an_empty_window_names_no_day_after_the_data_date(project, data):
    write_days(project)
    project.write("days/2024-04-01.csv", customers(40))
    project.write("data.csv", pd.concat([DATED, customers(40).assign(day="2024-04-01")]))
    project.write_spec(data | {"window_days": 3})
    with pytest.raises(DataError, match=r"has days from 2024-02-21 to 2024-03-01\."):
        project.ingest("2024-03-20")


def test_timestamps_fall_on_days_in_the_specs_time_zone(project):
    project.write("data.csv", customers(200).assign(at=["2024-03-01T14:59:00Z", "2024-03-01T15:00:00Z"] * 100))
    project.write_spec({"date_column": "at"}, timezone="Asia/Seoul")
    assert [len(rows_in(project.ingest(day))) for day in ("2024-03-01", "2024-03-02")] == [100, 200]


def test_a_night_ingests_only_what_is_new_changed_or_lost(project):
    write_days(project)

    def rebuilt():
        before = partitions(project)
        examples = project.ingest(DAYS[-1])
        assert len(rows_in(examples)) == examples.summary.overall.rows == 400
        return len({name.split("/")[0] for name in partitions(project) - before})

    project.ingest(DAYS[-2])
    assert [rebuilt(), rebuilt()] == [1, 0]
    project.write(f"days/{DAYS[3]}.csv", customers(40, seed=9))
    assert rebuilt() == 1
    part = next(key for key in project.ingest(DAYS[-1]).summary.made_from if "/partition/" in key)
    next(Path(project.store.uri(part)).glob("train/*.tfrecord")).unlink()
    assert rebuilt() == 1
    (project.ingest(DAYS[-1]).folder / "skipped.txt").unlink()
    assert rebuilt() == 0


def test_merged_statistics_are_those_of_all_the_rows(project):
    write_days(project)
    statistics = project.ingest(DAYS[-1]).summary.overall.columns
    spend = statistics["spend"]
    assert (spend.mean, spend.variance, spend.maximum) == pytest.approx(
        (DATED["spend"].mean(), DATED["spend"].var(ddof=0), DATED["spend"].max())
    )
    assert spend.median == pytest.approx(DATED["spend"].median(), abs=0.5)
    assert statistics["plan"].categories == DATED["plan"].value_counts().to_dict()


def test_days_may_differ_in_column_order_letter_case_and_spelling(project):
    write_days(project)
    clean = rows_in(project.ingest(DAYS[-1]))
    last = DATED[DATED["day"] == str(DAYS[-1])].drop(columns="day")
    project.write(
        f"days/{DAYS[-1]}.csv",
        last[last.columns[::-1]].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=","),
    )
    assert rows_in(project.ingest(DAYS[-1])) == clean


def test_a_type_is_decided_for_the_run_and_not_for_each_file(project):
    write_days(project)
    project.write(f"days/{DAYS[0]}.csv", customers(10).assign(plan=7, spend=None))
    columns = project.ingest(DAYS[-1]).summary.columns
    assert (columns.column("plan").type, columns.column("spend").type) == ("category", "number")


def test_a_time_split_tests_on_the_newest_days_and_validates_on_all_before(project):
    project.write("data.csv", DATED)
    project.write_spec({"date_column": "day", "split": {"by": "time", "test_days": 2, "validation": 0.3}})
    examples = project.ingest(DAYS[-2])
    days = {
        split: {date(1970, 1, 1) + timedelta(seconds=row["day"]) for row in rows_in(examples, split)}
        for split in SPLITS
    }
    assert days == {"train": set(DAYS[:-3]), "validation": set(DAYS[:-3]), "test": set(DAYS[-3:-1])}


def test_rows_of_one_key_stay_together_and_the_key_is_no_feature(project):
    project.write("data.csv", DATED.assign(shop=DATED.index % 50))
    project.write_spec({"split": {"key": "shop", "test": 0.3}}, evaluate={"slices": ["shop"]})
    examples = project.ingest()
    assert sum(len({row["shop"] for row in rows_in(examples, split)}) for split in SPLITS) == 50
    assert "shop" not in [column.name for column in examples.summary.columns.features]


def test_few_distinct_rows_or_few_days_are_explained(project):
    project.write("data.csv", DATED.assign(plan="basic"))
    project.write_spec({"drop": ["age", "spend", "day"]})
    with pytest.raises(DataError, match=r"only 1 such group.*data\.split\.key"):
        project.ingest()
    project.write_spec({"date_column": "day", "split": {"by": "time", "test_days": 10}})
    with pytest.raises(DataError, match="Lower test_days"):
        project.ingest()


CELL = st.text(
    st.characters(codec="utf-8", exclude_characters='",\r\n\ufffd', min_codepoint=32), max_size=8
) | st.floats().map(str)


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(1, 400), st.lists(CELL, min_size=0, max_size=6)), min_size=1, max_size=8),
    st.booleans(),
)
def test_no_row_after_the_data_date_affects_a_run(tmp_path_factory, future, in_path):
    project = Project(tmp_path_factory.mktemp("project"))
    lines = DATED[["day", "age", "plan", "spend", "left"]].to_csv(index=False).splitlines()
    if in_path:
        write_days(project)
    else:
        project.write("data.csv", "\n".join(lines))
        project.write_spec({"date_column": "day"})
    before = project.ingest(DAYS[-1])
    for place, cells in future:
        day = DAYS[-1] + timedelta(place)
        lines.insert(place, ",".join([str(day), *cells]))
        project.write(f"days/{day}.csv", ",".join(cells))
    project.write("data.csv", "\n".join(lines))
    after = project.ingest(DAYS[-1])
    assert after.digest("train/", "validation/", "test/", "skipped") == before.digest(
        "train/", "validation/", "test/", "skipped"
    )
    provenance = {"origins", "made_from"}
    assert after.summary.model_dump(exclude=provenance) == before.summary.model_dump(exclude=provenance)


@settings(max_examples=25)
@given(
    st.integers(0, 2**32 - 1), st.integers(1, 4), st.permutations(["age", "plan", "spend", "left"]), st.integers(0, 100)
)
def test_a_row_keeps_its_split_whatever_the_format_order_partition_or_company(
    tmp_path_factory, seed, files, order, more
):
    project = Project(tmp_path_factory.mktemp("project"))
    rows = customers(200)
    project.write("data.csv", rows)
    project.write_spec()
    before = project.ingest()
    shuffled = pd.concat([rows, rows[:20], customers(more, seed=1)]).sample(frac=1, random_state=seed)[order]
    for number in range(files):
        part, parquet = shuffled[number::files], io.BytesIO()
        part.to_parquet(parquet, index=False)
        forms = {
            "csv": part.to_csv(index=False, sep=";", decimal=","),
            "jsonl": part.to_json(orient="records", lines=True),
            "parquet": parquet.getvalue(),
        }
        ending = list(forms)[(seed + number) % 3]
        project.write(f"parts/{number}.{ending}", forms[ending])
    project.write_spec({"source": "parts"})
    after = project.ingest()
    for split in SPLITS:
        assert set(values(before, split)) <= set(values(after, split))
    assert set(values(after, "test")).isdisjoint(values(after, "train"))


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.integers(0, 299),
        st.sampled_from(["{},x,oops,yes", "{},x,1,", "{},x", "{},x,1,no,extra", '{},"x,1,no', "{},x,1e99,no"]),
        max_size=10,
    )
)
def test_each_row_is_used_or_listed_with_its_line(tmp_path_factory, spoiled):
    project = Project(tmp_path_factory.mktemp("project"))
    lines = [spoiled.get(n, "{},x,1.5," + ("yes", "no")[n % 2]).format(n) for n in range(300)]
    project.write("data.csv", "\n".join(["n,plan,spend,left", *lines]))
    project.write_spec()
    examples = project.ingest()
    listed = [
        int(line.split("line ")[1].replace(":", ",").split(",")[0]) - 2
        for line in (examples.folder / "skipped.txt").read_text().splitlines()
    ]
    assert listed == sorted(spoiled)
    assert sorted([row["n"] for row in rows_in(examples)] + listed) == list(range(300))
    assert examples.summary.rows["skipped"] == len(spoiled)


def test_the_order_of_day_and_month_is_told_by_the_whole_file_not_by_the_window(project):
    days = pd.date_range("2024-02-01", "2024-03-09").repeat(20)
    project.write("data.csv", customers(len(days)).assign(day=days.strftime("%m/%d/%Y")))
    project.write_spec({"date_column": "day", "window_days": 7})
    assert min(row["day"] for row in rows_in(project.ingest("2024-03-09"))) == pd.Timestamp("2024-03-03").timestamp()


def test_a_date_that_contradicts_the_given_format_is_skipped(project):
    project.write("data.csv", customers(100).assign(day=["13/01/2024", "01/02/2024 10:00", *["01/03/2024"] * 98]))
    project.write_spec({"date_column": "day", "date_format": "%m/%d/%Y"})
    summary = project.ingest().summary
    assert (summary.rows["skipped"], list(summary.recent)) == (1, [date(2024, 1, 2), date(2024, 1, 3)])


def test_in_one_long_file_old_undated_rows_do_not_stop_a_run_and_a_bad_night_does(project):
    rows = customers(8000).assign(day=pd.date_range(end="2024-03-01", periods=400).repeat(20)).astype({"spend": object})
    rows.loc[:7000:100, "day"] = None
    project.write("data.csv", rows)
    project.write_spec({"date_column": "day", "window_days": 30})
    assert project.ingest().summary.rows["skipped"] == 71
    rows.loc[7990:, "spend"] = "oops"
    project.write("data.csv", rows)
    with pytest.raises(DataError, match="10 of the 20 rows of 2024-03-01"):
        project.ingest()


def test_an_optional_json_key_may_be_absent_for_a_day_and_a_regular_one_may_not(project):
    rows = customers(100)
    project.write("2024-02-29.jsonl", rows.assign(coupon=["x", None] * 50).to_json(orient="records", lines=True))
    project.write("2024-03-01.jsonl", rows.to_json(orient="records", lines=True))
    project.write_spec({"source": "{date}.jsonl"})
    assert project.ingest().summary.overall.columns["coupon"].missing == 150
    project.write("2024-03-01.jsonl", rows.drop(columns="age").to_json(orient="records", lines=True))
    with pytest.raises(DataError, match='expected the column "age"'):
        project.ingest()


def test_an_empty_file_of_one_day_does_not_stop_the_nights_after(project):
    write_days(project)
    project.write(f"days/{DAYS[3]}.csv", "")
    assert project.ingest().summary.warnings == [f"days/{DAYS[3]}.csv: it has no rows."]
