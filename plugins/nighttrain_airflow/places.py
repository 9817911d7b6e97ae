"""Locating a DAG's pipeline in the store, and its pages in Airflow's web UI."""

from urllib.parse import quote

from airflow.sdk.configuration import conf

from nighttrain.cloud import Access
from nighttrain.store import Store, airflow_home, open_store, store_location

PREFIX = "/nighttrain"


def pipeline_store(location: str | None, pipeline: str, access: Access) -> Store:
    return open_store(store_location(location, airflow_home()), pipeline, access)


def stored_run_id(pipeline: str, dag_id: str, run_id: str) -> str:
    """Return the run's id in the store. Several DAGs may run one pipeline, and run ids are unique only per DAG."""
    return run_id if dag_id == pipeline else f"{dag_id}__{run_id}"


def web_address(*parts: str) -> str:
    """Return the URL of a page of Airflow's UI. Unlike our own routes, it redirects to the login when necessary."""
    base = conf.get("api", "base_url", fallback=None) or "http://localhost:8080"
    return "/".join([base.rstrip("/"), *(quote(part, safe=":") for part in parts)])


def report_address(dag_id: str, run_id: str) -> str:
    """Return the URL of the report itself, because Airflow's frame around it leaves no room on a phone."""
    return web_address(PREFIX.lstrip("/"), "dags", dag_id, "runs", run_id)


def run_address(dag_id: str, run_id: str) -> str:
    return web_address("dags", dag_id, "runs", run_id)
