"""Airflow's cron timetables, changed so that a backfill does not set off a scheduled run.

Airflow plans the next run from the latest scheduled or backfilled one. After a backfill of past days, it would take the
last tick for a missed night and run it at once, which could replace the current release.
"""

from typing import TYPE_CHECKING

import pendulum
from airflow.timetables.assets import AssetOrTimeSchedule
from airflow.timetables.base import DagRunInfo
from airflow.timetables.trigger import CronTriggerTimetable

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun


class NightlyTimetable(CronTriggerTimetable):
    """Runs at each tick of a cron expression. After a backfill, it goes on at the first tick after that was queued."""

    def run_info_from_dag_run(self, *, dag_run: "DagRun") -> DagRunInfo:
        info = super().run_info_from_dag_run(dag_run=dag_run)
        if dag_run.run_type != "backfill" or dag_run.queued_at is None:
            return info
        return DagRunInfo.exact(max(info.run_after, pendulum.instance(dag_run.queued_at)))


class NightlyOrAssetsTimetable(AssetOrTimeSchedule):
    """Runs at each tick of a NightlyTimetable, and also after its assets have been updated."""

    def run_info_from_dag_run(self, *, dag_run: "DagRun") -> DagRunInfo:
        return self.timetable.run_info_from_dag_run(dag_run=dag_run)
