"""Makes no DAG. A broken spec shows in Airflow as this file's import error, while the other specs still load."""

from pathlib import Path

from nighttrain_airflow import check_specs

check_specs(Path(__file__).parents[1] / "include" / "pipelines")
