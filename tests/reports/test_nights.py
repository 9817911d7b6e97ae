"""The history of runs, and that a night's work on it does not grow with the nights before."""

from datetime import date, timedelta

import pytest

from nighttrain.pipeline.nights import NIGHTS, nights
from nighttrain.pipeline.run import Run
from nighttrain.store import open_store
from nighttrain.store.log import SUMMARISED_EVERY

FIRST = date(2024, 1, 1)


def reported(store, number, error=None):
    run = Run.start("p", store, FIRST + timedelta(number), run_id=f"run{number}")
    if error:
        run.fail("ingest", error)
    run.report()
    return run


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path), "p")


def test_a_report_does_not_open_the_records_of_earlier_nights(gcs):
    store = open_store(gcs.new_bucket(), "p")
    for number in range(20):
        gcs.requests.clear()
        reported(store, number)
    assert 0 < gcs.count("download") <= 2 * SUMMARISED_EVERY  # The history and the status each read the log.
    assert store.read("history.html").count(b'class="tag failed"') == 20


def test_a_run_that_is_reported_again_has_one_line_which_is_the_later(store):
    for number in (0, 1):
        reported(store, number)
    reported(store, 0, OSError("the second try"))
    assert [(night.run_id, "second try" in night.reason) for night in nights(store)] == [
        ("run1", False),
        ("run0", True),
    ]


def test_runs_that_the_log_lacks_are_shown_and_those_that_were_removed_or_never_reported_are_not(store):
    runs = [reported(store, number) for number in range(3)]
    store.delete(NIGHTS)
    Run.start("p", store, FIRST, run_id="unreported")
    assert [night.run_id for night in nights(store)] == ["run0", "run1", "run2"]
    reported(store, 3)
    store.delete(runs[1].record.key)
    assert [night.run_id for night in nights(store)] == ["run0", "run2", "run3"]
