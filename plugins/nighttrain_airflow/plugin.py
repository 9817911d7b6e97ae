"""What Nighttrain adds to Airflow: the tabs and the routes behind them, the timetables and the listeners."""

from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from airflow.plugins_manager import AirflowPlugin

from nighttrain_airflow import listeners
from nighttrain_airflow.places import PREFIX, web_address
from nighttrain_airflow.timetables import NightlyOrAssetsTimetable, NightlyTimetable


class _LazyRoutes:
    """An ASGI app that imports the routes on its first request.

    Every Airflow process loads the plugins, and only the API server should pay for that import.
    """

    @cached_property
    def _app(self) -> Any:
        from nighttrain_airflow.routes import app

        return app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self._app(scope, receive, send)


_PATH = f"{urlsplit(web_address()).path}{PREFIX}"
_DAG_PATH = f"{_PATH}/dags/{{DAG_ID}}"


class NighttrainPlugin(AirflowPlugin):
    name = "nighttrain"
    timetables = [NightlyTimetable, NightlyOrAssetsTimetable]
    listeners = [listeners]
    fastapi_apps = [{"name": "Nighttrain", "app": _LazyRoutes(), "url_prefix": PREFIX}]
    external_views = [
        {
            "name": "Nighttrain",
            "destination": "nav",
            "url_route": "nighttrain-overview",
            "href": f"{_PATH}/overview.html",
        },
        {"name": "Nighttrain", "destination": "dag", "url_route": "nighttrain", "href": f"{_DAG_PATH}/history.html"},
        {
            "name": "Nighttrain",
            "destination": "dag_run",
            "url_route": "nighttrain-run",
            "href": f"{_DAG_PATH}/runs/{{RUN_ID}}",
        },
    ]
