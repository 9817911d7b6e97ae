"""Schedules, backfills and waits for late data, as the real scheduler and triggerer carry them out."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.airflow_front.days import ONE_DAY, quarter_hours
from tests.project import customers, summary_of, text
from tests.series import daily_files, sales, sales_spec

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]

# A table has no use for it, so these runs stop before they train.
UNTRAINABLE = {"kind": "cnn"}


def backfill(scheduler, dag, first, last, **options):
    """Its runs, oldest first."""
    asked = {"dag_id": dag, "from_date": f"{first}Z", "to_date": f"{last}Z"}
    scheduler.wait(lambda: all(b["completed_at"] for b in scheduler.api("GET", f"backfills?dag_id={dag}")["backfills"]))
    scheduler.api("POST", "backfills", asked | options)
    runs = [(run.about, run) for run in scheduler.runs(dag)]
    dated = {about["logical_date"][:19]: run for about, run in runs if about["run_type"] == "backfill"}
    return [dated[moment] for moment in sorted(dated) if first <= moment <= last]


def just_passed(zone):
    """A daily schedule, and its last tick. That is so recent that Airflow runs it when the DAG is switched on."""
    tick = datetime.now(ZoneInfo(zone)).replace(second=0, microsecond=0)
    return f"{tick.minute} {tick.hour} * * *", tick


def read(run):
    result = run.finished().result
    return result["data_date"], sum(result["rows"].values()), result["stages"]["ingest"]["path"]


def test_a_tick_starts_a_run_when_it_comes_and_a_backfill_of_that_day_has_the_same_rows(scheduler):
    tick = (datetime.now(ZoneInfo("Asia/Seoul")) + timedelta(seconds=90)).replace(second=0, microsecond=0)
    timing = {"schedule": f"{tick.minute} {tick.hour} * * *", "airflow": {"assets": "file:///never/updated"}}
    files = {"data.csv": quarter_hours(tick)}
    scheduler.add("seoul", files, data=ONE_DAY, timezone="Asia/Seoul", model=UNTRAINABLE, **timing)
    scheduler.unpause("seoul")
    (nightly,) = scheduler.wait(lambda: scheduler.runs("seoul"))
    assert datetime.fromisoformat(nightly.about["logical_date"]) == tick
    assert datetime.fromisoformat(nightly.about["queued_at"]) >= tick
    day, rows, _ = by_schedule = read(nightly)
    assert (nightly.about["run_type"], day, rows) == ("scheduled", str(tick.date() - timedelta(1)), 24 * 4)
    around = (f"{tick.astimezone(UTC) + timedelta(seconds=offset):%FT%T}" for offset in (-1, 1))
    (again,) = backfill(scheduler, "seoul", *around, reprocess_behavior="completed")
    assert read(again) == by_schedule


def test_a_backfill_of_six_days_three_at_a_time_overlaps_the_nightly_run(scheduler):
    schedule, tick = just_passed("UTC")
    days = [tick.date() - timedelta(back) for back in range(7, 0, -1)]
    files = {f"days/{day}.csv": customers(600, seed) for seed, day in enumerate(days[:-1])}
    data = {"source": "days/{date}.csv", "wait_hours": 48}
    # With this tolerance every model passes the gate, so only the order in which the runs end decides their outcomes.
    project = scheduler.add("filled", files, data=data, schedule=schedule, evaluate={"tolerance": 0.3})
    scheduler.unpause("filled")
    (nightly,) = scheduler.wait(lambda: scheduler.runs("filled"))
    nightly.reaches("ingest", "deferred")  # Its day is late, and comes in the middle of the backfill.
    runs = backfill(scheduler, "filled", f"{days[1]}T00:00:00", f"{days[-1]}T23:59:59", max_active_runs=3)
    runs[0].finished()
    project.write(f"days/{days[-1]}.csv", customers(600, 99))

    results = [run.finished().result for run in (*runs, nightly)]
    for count, (day, result) in enumerate(zip(days, results, strict=True), 1):
        assert [origin["last_day"] for origin in summary_of(result, "ingest")["origins"]] == list(
            map(str, days[:count])
        )
        assert result["baseline"] is None or result["baseline"]["data_date"] <= str(day)
    spans = [(run.about["start_date"], run.about["end_date"]) for run in runs]
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 3
    assert nightly.tasks["ingest"]["end_date"] < max(end for _, end in spans)
    released = [release.entry.data_date for release in project.history.releases]
    assert (released, released[-1]) == (sorted(released), days[-1])
    assert [result["outcome"] for result in results] == ["pushed" if day in released else "superseded" for day in days]


def test_a_backfill_of_a_forecaster_writes_each_nights_forecast_from_its_own_days(scheduler):
    rows = sales(last="2024-03-10")
    files = daily_files(rows) | {"offers.csv": rows[["shop", "day", "offer"]]}
    sections = sales_spec({"source": "days/{date}.csv"}, score={"source": "offers.csv", "output": "out/{date}.csv"})
    project = scheduler.add("sales", files, schedule="0 2 1,2 3 *", **sections)
    scheduler.unpause("sales")

    runs = backfill(scheduler, "sales", "2024-03-01T00:00:00", "2024-03-02T23:59:59", max_active_runs=1)

    first, second = (run.finished().result for run in runs)
    assert [run.state for run in runs] == ["success", "success"]
    assert (first["outcome"], second["baseline"]["version"], len(second["live"]["days"])) == ("pushed", 1, 1)
    assert [project.predictions(f"out/{day}.csv")[0]["day"] for day in ("2024-02-29", "2024-03-01")] == [
        *("2024-03-01", "2024-03-02")
    ]


def test_a_run_on_an_upstream_asset_waits_for_its_ready_file_only_until_the_deadline(scheduler):
    scheduler.add_dag("upstream", UPSTREAM)
    data = {"ready_file": "_SUCCESS", "wait_hours": 40 / 3600}
    scheduler.add("follower", data=data, airflow={"assets": "file:///exports/customers"})
    scheduler.unpause("follower")
    scheduler.start("upstream")
    (run,) = scheduler.wait(lambda: scheduler.runs("follower"))
    assert (run.finished().about["run_type"], run.result["outcome"]) == ("asset_triggered", "stopped")
    assert "_SUCCESS, and it is not there" in text(run.result)
    waited = datetime.fromisoformat(run.tasks["ingest"]["end_date"]) - datetime.fromisoformat(run.about["run_after"])
    assert waited >= timedelta(seconds=40)


UPSTREAM = """
from airflow.sdk import DAG, Asset, task

with DAG("upstream"):
    task(lambda: None, task_id="export", outlets=[Asset("customers", uri="file:///exports/customers")])()
"""
