"""A DAG run whose tasks can be executed by one version of Nighttrain, and resumed by another."""

from datetime import UTC, datetime

import yaml


class DagRun:
    def __init__(self, project, data_date, run_id="manual__2024-03-05T02:00:00+00:00"):
        self._about = {
            "dag_id": yaml.safe_load(project.spec_path.read_text())["name"],
            "spec": project.spec_path,
            "store": project.location,
            "run_id": run_id,
            "data_date": data_date,
            "run_after": datetime.now(UTC).isoformat(),
        }

    def execute(self, driver, operator, **arguments):
        """Returns `{"returned": ...}`, or `{"waiting": ...}` with what Airflow stores of a task that waits."""
        return driver.call("execute_task", run=self._about, operator=operator, arguments=arguments)

    def resume(self, driver, operator, waiting, event, **arguments):
        return driver.call(
            "execute_task", run=self._about, operator=operator, arguments=arguments, waiting=waiting, event=event
        )

    def approve(self, driver, waiting, user):
        return driver.call("approve", run=self._about, waiting=waiting, user=user)
