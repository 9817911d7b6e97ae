"""The overview of 100 pipelines with a year of nights each, from a real Airflow's API server."""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import scratch, show, write_spec
from nighttrain.cli.embedded import EmbeddedAirflow
from nighttrain.monitoring.days import add_scores
from nighttrain.pipeline.nights import add_night
from nighttrain.pipeline.record import RunRecord
from nighttrain.pipeline.status import read_status, refresh_status
from nighttrain.releases.promotion import promote
from nighttrain.store import Store, open_store
from tests.fakes.gcs import FakeGcs
from tests.monitoring.simulation import day_score
from tests.releases.proposals import propose

PIPELINES, NIGHTS, REQUESTS = 100, 365, 11


def fill(store: Store, nights: int) -> None:
    """Give the store a release, a run and a live score for each night. The models are made up."""
    random = np.random.default_rng(0)
    for night in range(nights):
        promote(store, propose(store, f"run{night}", night))
        started = datetime(2024, 1, 2, tzinfo=UTC) + timedelta(night)
        day = date(2024, 1, 1) + timedelta(night)
        record = RunRecord(pipeline="p", run_id=f"run{night}", started=started, data_date=day, reported=True)
        record.save(store)
    add_night(store, record)
    add_scores(store, [day_score(random, night, 0.9, 0.9) for night in range(nights)])
    refresh_status(store, "p")


def from_a_disk(folder: Path) -> Iterator[tuple[str, str]]:
    fill(open_store(str(folder), "year"), NIGHTS)
    (folder / "specs").mkdir()
    for number in range(PIPELINES):
        shutil.copytree(folder / "year", folder / f"store/p{number}", copy_function=os.link)
        write_spec(
            folder / "specs", {"name": f"p{number}", "task": "regression", "data": {"source": "a", "label": "y"}}
        )
    with EmbeddedAirflow(str(folder / "store"), folder / "specs") as airflow:
        airflow.wait(lambda: airflow.api("GET", "dags")["total_entries"] == PIPELINES, 600)
        login = httpx.post(f"{airflow.url}/auth/token", json={"username": "admin", "password": airflow.password})
        headers, seconds = {"Authorization": f"Bearer {login.json()['access_token']}"}, []
        for _ in range(1 + REQUESTS):
            started = time.perf_counter()
            page = httpx.get(f"{airflow.url}/nighttrain/overview.html", headers=headers, timeout=120).text
            seconds.append(time.perf_counter() - started)
            assert all(f"dags/p{number}/history.html" in page for number in range(PIPELINES))
    yield f"the page, median of {REQUESTS}", f"{statistics.median(seconds[1:]):.2f} s"
    yield "the server's first request, which imports the routes and reads the DAGs", f"{seconds[0]:.2f} s"


def from_a_bucket() -> Iterator[tuple[str, str]]:
    with closing(FakeGcs()) as gcs:
        os.environ |= {"STORAGE_EMULATOR_HOST": gcs.url, "NO_GCE_CHECK": "true"}
        for nights in (5, 50):
            store = open_store(gcs.new_bucket(), "p")
            fill(store, nights)
            gcs.requests.clear()
            read_status(store, "p")
            yield f"requests to a bucket for one pipeline of {nights} nights", str(len(gcs.requests))


if __name__ == "__main__":
    with scratch() as folder:
        show(["measure", "result"], [*from_a_disk(folder), *from_a_bucket()])
