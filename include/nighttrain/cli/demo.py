"""`make demo`: an example pipeline on the embedded Airflow, triggered through the REST API."""

import sys
from contextlib import suppress
from typing import Any

import httpx

from nighttrain.cli import console
from nighttrain.cli.data import examples_folder
from nighttrain.cli.embedded import EmbeddedAirflow
from nighttrain.errors import NighttrainError
from nighttrain.reports.result import Result
from nighttrain.stages.registry import standard_stage_names
from nighttrain.store import store_location

PIPELINE = "digits"

_ENDED = ("success", "failed", "skipped", "upstream_failed")


def demo() -> int:
    console.out.print("Starting an embedded Airflow. This takes about half a minute.")
    # Schedules are turned off, so that unpausing the DAG does not start a second run.
    settings = {"SCHEDULER__USE_JOB_SCHEDULE": "False"}
    with EmbeddedAirflow(store_location(), examples_folder(), settings=settings) as airflow:
        airflow.wait(lambda: _find(airflow, f"dags/{PIPELINE}"), 120)
        was_paused = airflow.api("GET", f"dags/{PIPELINE}")["is_paused"]
        airflow.api("PATCH", f"dags/{PIPELINE}", {"is_paused": False})
        try:
            run_id = airflow.api("POST", f"dags/{PIPELINE}/dagRuns", {"logical_date": None})["dag_run_id"]
            console.out.print(
                f"Triggered {PIPELINE}, which learns to read handwritten digits, through {airflow.url}/api/v2."
            )
            result = _follow(airflow, f"dags/{PIPELINE}/dagRuns/{run_id}")
        finally:
            with suppress(httpx.HTTPError):
                airflow.api("PATCH", f"dags/{PIPELINE}", {"is_paused": was_paused})
        console.show_result(result)
    console.out.print(
        "\nAirflow has stopped. To see this run in its web UI, and keep that running: .venv/bin/nighttrain up"
    )
    return 0 if result.release else 1


def _follow(airflow: EmbeddedAirflow, run: str) -> Result:
    for stage in standard_stage_names():
        task = f"{run}/taskInstances/{stage}"
        airflow.wait(lambda task=task: airflow.api("GET", task)["state"] in _ENDED, 900)  # type: ignore[misc]
        ended = airflow.api("GET", task)
        console.out.print(f"  {stage:<9} {ended['state']:<8} {ended['duration'] or 0:5.1f} s")
    airflow.wait(lambda: airflow.api("GET", run)["state"] in _ENDED, 60)
    if returned := _find(airflow, f"{run}/taskInstances/report/xcomEntries/return_value"):
        return Result.model_validate(returned["value"])
    raise NighttrainError(f"The run ended without a report. The tasks' logs are in {airflow.home / 'logs'}.")


def _find(airflow: EmbeddedAirflow, path: str) -> Any:
    with suppress(httpx.HTTPStatusError):
        return airflow.api("GET", path)
    return None


if __name__ == "__main__":
    console.end_on_sigterm()
    try:
        sys.exit(demo())
    except (NighttrainError, KeyboardInterrupt) as error:
        sys.exit(console.fail(error, as_json=False))
