from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nighttrain.validation.drift import find_drift
from tests.project import customers, text

DAYS = [date(2024, 2, 23) + timedelta(number) for number in range(8)]


def a_day(seed):
    return customers(200, seed).assign(level=50)


@pytest.fixture
def week(project):
    for seed, day in enumerate(DAYS[:-1]):
        project.write(f"days/{day}.csv", a_day(seed))
    project.write_spec({"source": "days/{date}.csv"})
    return project


def tonight(project, rows, *arguments, status=0):
    if rows is not None:
        project.write(f"days/{DAYS[-1]}.csv", rows)
    return project.run("--date", DAYS[-1], "--until", "validate", *arguments, status=status)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda rows: rows.assign(level=1_000_000), 'column "level" has drifted: median 1e+06'),
        (lambda rows: rows.assign(spend=rows["spend"] + 15), 'column "spend" has drifted'),
        (lambda rows: rows.assign(spend=[1e9, *rows["spend"][1:]]), 'column "spend" holds 1e+09'),
        (lambda rows: rows.assign(left=["yes"] * 198 + ["no"] * 2), 'column "left" has drifted'),
        (
            lambda rows: rows.assign(age=rows["age"].where(rows.index % 2 == 0)),
            "missing in 50.0% of rows, against 0.0% before",
        ),
        (lambda rows: rows.assign(plan=["gold", *rows["plan"][1:]]), 'new categories in 1 row: "gold"'),
        (lambda rows: rows[:30], "the volume has fallen: 30 rows, against 200 a day"),
        (lambda rows: pd.concat([rows] * 3), "the volume has jumped: 600 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_night_among_good_ones_warns_by_default_and_stops_when_asked(week, fault, message):
    assert "In the data of" not in text(tonight(week, a_day(99)))
    assert message in text(tonight(week, fault(a_day(99))), "warnings")
    assert message in text(tonight(week, None, "--set", "validate.on_drift=stop", status=3), "reasons")
    assert "Forced past" in text(tonight(week, None, "--set", "validate.on_drift=stop", "--force"))


def test_a_file_that_has_not_arrived_is_said_plainly_and_force_does_not_pass_it(week):
    assert "There are no rows for 2024-03-01. The newest are from 2024-02-29" in text(tonight(week, None), "warnings")
    assert tonight(week, None, "--set", "validate.on_late=stop", "--force", status=3)["outcome"] == "stopped"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda rows: rows.drop(columns="spend"), 'days/2024-03-01.csv: expected the column "spend"'),
        (
            lambda rows: rows.assign(spend=[f"x{n}" for n in range(200)]),
            'days/2024-03-01.csv, column "spend": expected numbers',
        ),
        (
            lambda rows: rows.assign(left=[None] * 30 + ["no", "yes"] * 85),
            "30 of the 200 rows of 2024-03-01 cannot be used",
        ),
    ],
    ids=["column", "type", "labels"],
)
def test_partitions_that_disagree_stop_the_run_even_with_force(week, fault, message):
    assert message in text(tonight(week, fault(a_day(99)), "--force", status=3), "reasons")


def test_undated_data_is_held_to_the_baselines_statistics_and_types(released):
    released.write("data.csv", customers(seed=1))
    assert released.run("--until", "validate")["warnings"] == []
    released.write("data.csv", customers(seed=1).assign(spend=lambda rows: rows["spend"] * 100))
    assert 'In the new data, column "spend" has drifted' in text(released.run("--until", "validate"))
    released.write("data.csv", customers(seed=1).assign(spend=["low", "high"] * 750))
    assert 'reads "spend" as a number, and it is now a category' in text(released.run(status=3), "reasons")
    assert released.history.current.version == 1


def test_the_written_schema_can_be_edited_and_then_binds_every_run(project):
    project.customers()
    written = (Path(project.run("--until", "validate")["stages"]["validate"]["path"]) / "schema.yaml").read_text()
    project.write_spec(validate={"schema": "schema.yaml"})
    project.write("schema.yaml", written.replace("age: {type: number}", "age: category"))
    assert project.ingest().summary.columns.column("age").type == "category"
    assert project.run("--until", "validate")["outcome"] == "partial"
    project.write(
        "schema.yaml", written.replace("age: {type: number}", "age: {type: number, min: 21}") + "  region: category\n"
    )
    reasons = text(project.run("--force", status=3), "reasons")
    assert 'column "age": expected at least 21, got 18' in reasons
    assert 'column "region": the data does not have it' in reasons


def test_ids_constants_disguised_labels_and_rare_classes_are_pointed_out(project):
    rows = customers().assign(
        row=range(1500), country="KR", bonus=lambda r: r["age"] % 7, left=lambda r: ["maybe"] * 5 + list(r["left"][5:])
    )
    project.write("data.csv", rows.assign(total=rows["spend"] + 9 * rows["bonus"]))
    project.write_spec({"label": "total"}, task="regression")
    warnings = text(project.run("--until", "validate"))
    for part in (
        '"row" looks like an id',
        'so they are of no use: "country"',
        '"bonus", "spend" together give the label away',
    ):
        assert part in warnings
    assert '"age"' not in warnings
    project.write_spec({"split": {"validation": 0.4, "test": 0.4}})
    assert 'too few to learn or to evaluate: "maybe"' in text(project.run("--until", "validate"))


def quiet_day(random):
    rows = random.poisson(500)
    draws = [random.normal, random.lognormal, random.exponential, random.uniform, lambda size: random.poisson(2, size)]
    columns = {f"n{n}": draws[n % 5](size=rows) for n in range(15)}
    columns |= {f"c{n}": random.choice([f"v{k}" for k in range(size)], rows) for n, size in enumerate([2, 5, 30, 300])}
    columns["long_tail"] = [f"v{k}" for k in random.zipf(2, rows)]
    return pd.DataFrame(columns).mask(random.random((rows, 20)) < 0.03).assign(left=random.random(rows) < 0.2)


def test_drift_that_moves_neither_the_median_nor_the_range_is_shown_by_a_share(project):
    def with_extremes(seed, count):
        return a_day(seed).assign(rating=[1] * count + [2] * (200 - 2 * count) + [3] * count)

    for seed, day in enumerate(DAYS[:-1]):
        project.write(f"days/{day}.csv", with_extremes(seed, 20))
    project.write_spec({"source": "days/{date}.csv"})

    result = tonight(project, with_extremes(99, 90))

    assert 'column "rating" has drifted: at most 1 in 45% of rows, against 10% before' in text(result)


@pytest.mark.slow
def test_at_most_five_of_a_hundred_quiet_nights_with_twenty_features_raise_a_drift_warning(project):
    random = np.random.default_rng(0)
    days = [date(2024, 1, 1) + timedelta(number) for number in range(107)]
    for day in days:
        project.write(f"days/{day}.csv", quiet_day(random))
    project.write_spec({"source": "days/{date}.csv", "window_days": 14})
    nights = [find_drift(project.ingest(day).summary, None) for day in days[7:]]
    alarms = [findings for findings, _ in nights if findings]
    print(f"{len(alarms)} of {len(nights)} quiet nights raised a warning")
    assert all(len(table) == 21 for _, table in nights)
    assert len(alarms) <= 5, alarms


def test_cumulative_exports_under_a_time_split_are_pointed_out(project):
    for number, day in enumerate(DAYS):
        project.write(f"days/{day}.csv", customers(400)[: 300 + 10 * number])
    project.write_spec({"source": "days/{date}.csv", "split": {"by": "time", "test_days": 2}})
    assert "of the test rows repeat a row of an earlier day" in text(tonight(project, None))
