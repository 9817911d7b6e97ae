"""Settings that make SQLite wait for its lock. The embedded Airflow gets a copy as `airflow_local_settings.py`.

A backfill is created within savepoints. SQLite would start those as readers, and refuse at once to make writers of them
if the scheduler has written meanwhile. Airflow then deletes the runs made so far, and the scheduler crashes.
"""

import sqlite3
from typing import Any

from sqlalchemy import Engine, event


@event.listens_for(Engine, "connect")
def _wait_for_the_lock(connection: Any, _: object) -> None:
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA busy_timeout = 60000")


@event.listens_for(Engine, "savepoint")
def _start_as_a_writer(connection: Any, _: object) -> None:
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection) and not driver.in_transaction:
        driver.execute("BEGIN IMMEDIATE")


__all__: list[str] = []  # Airflow would take over any other name as a setting.
