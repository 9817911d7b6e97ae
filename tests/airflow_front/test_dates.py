"""Which days a run reads, however it was started, and how it waits for them."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.airflow_front.days import ONE_DAY, quarter_hours
from tests.airflow_front.direct import DirectRun, next_scheduled_time, scheduled_times
from tests.project import customers, text


def read(run):
    """The run's data date, its number of rows, and the artifact that holds them."""
    result = run.execute("ingest").execute("report").result
    return result["data_date"], sum(result["rows"].values()), result["stages"]["ingest"]["path"]


def test_one_day_has_the_same_rows_however_the_run_was_started(project):
    project.write("data.csv", quarter_hours("2024-03-04T00:00Z"))
    project.write_spec(ONE_DAY, timezone="Asia/Seoul")
    (night,) = scheduled_times(project, datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 3, 2, tzinfo=UTC))
    assert night == datetime(2024, 3, 1, 17, tzinfo=UTC)  # In Seoul, it is two in the morning of 2 March.

    by_schedule = read(DirectRun(project, logical_date=night, run_type="scheduled"))
    assert by_schedule[:2] == ("2024-03-01", 24 * 4)
    assert read(DirectRun(project, logical_date=night, run_after=datetime.now(UTC), run_type="backfill")) == by_schedule
    assert read(DirectRun(project, logical_date=None, run_after=night)) == by_schedule
    assert read(DirectRun(project, {"data_date": "2024-03-01"}, logical_date=datetime.now(UTC))) == by_schedule


@pytest.mark.parametrize(
    ("saturday", "sunday", "hours"), [("2024-03-30", "2024-03-31", 23), ("2024-10-26", "2024-10-27", 25)]
)
def test_a_day_with_a_clock_change_has_its_23_or_25_hours_and_one_run(project, saturday, sunday, hours):
    """Half past two does not exist on the first of these Sundays, and comes twice on the second."""
    noon = datetime.fromisoformat(f"{saturday}T12:00Z")
    project.write("data.csv", quarter_hours(noon + timedelta(days=3)))
    project.write_spec(ONE_DAY, timezone="Europe/Berlin", schedule="30 2 * * *")
    nights = scheduled_times(project, noon, noon + timedelta(days=2))
    found = [read(DirectRun(project, logical_date=night, run_type="backfill")) for night in nights]
    assert [(day, rows) for day, rows, _ in found] == [(saturday, 24 * 4), (sunday, hours * 4)]
    assert read(DirectRun(project, {"data_date": sunday})) == found[1]


@pytest.mark.parametrize("assets", [[], ["s3://in/rides"]])
def test_a_backfill_sets_off_no_scheduled_run_but_a_missed_tick_still_runs(project, assets):
    now, day = datetime.now(UTC), timedelta(days=1)
    tick = (now - timedelta(hours=6)).replace(minute=0, second=0, microsecond=0)
    project.write_spec(schedule=f"0 {tick.hour} * * *", airflow={"assets": assets})
    assert next_scheduled_time(project, "backfill", tick - day, queued_at=now) == tick + day
    assert next_scheduled_time(project, "backfill", tick - 3 * day, queued_at=tick - day / 2) == tick
    assert next_scheduled_time(project, "scheduled", tick - 3 * day, queued_at=now) == tick


def test_a_run_defers_while_its_day_is_late_and_goes_on_when_it_has_come(project):
    due = datetime.now(UTC) - timedelta(hours=1)
    day = due.date() - timedelta(days=1)
    project.write(f"{day - timedelta(days=1)}.csv", customers(300))
    project.write_spec({"source": "{date}.csv", "wait_hours": 4})
    run = DirectRun(project, logical_date=due).proceed()
    assert (run.states, run.trigger_of("ingest").deadline) == ({"ingest": "deferred"}, due + timedelta(hours=4))

    project.write(f"{day}.csv", customers(300, seed=1))
    result = run.wait_for_trigger("ingest").result
    assert (result["data_date"], sum(result["rows"].values()), run.tries["ingest"]) == (str(day), 600, 1)


def test_after_its_deadline_a_run_does_not_wait_and_stops_without_its_ready_file(project):
    project.customers({"ready_file": "_SUCCESS", "wait_hours": 4})
    run = DirectRun(project, run_after=datetime.now(UTC) - timedelta(hours=5)).proceed()
    assert (run.states["ingest"], run.tries["ingest"], run.result["outcome"]) == ("failed", 1, "stopped")
    assert "_SUCCESS, and it is not there" in text(run.result)
