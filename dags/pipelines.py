"""One Airflow DAG for each spec in include/pipelines."""

from pathlib import Path

from nighttrain_airflow import load_dags

load_dags(Path(__file__).parents[1] / "include" / "pipelines")
