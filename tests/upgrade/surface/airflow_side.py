"""Writes the facts about `nighttrain_airflow` to a file: its names, operators, routes, DAG ids and task ids."""

import inspect
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from airflow.dag_processing.dagbag import DagBag

import nighttrain_airflow
from nighttrain_airflow.plugin import NighttrainPlugin
from nighttrain_airflow.routes import app
from tests.upgrade.surface.python import parameter_facts, signature_facts

EVERY_OPTIONAL_TASK = {
    "name": "every_optional_task",
    "task": "classification",
    "data": {"source": "days/{date}.csv", "label": "left"},
    "train": {"tune": {"trials": 2}, "vertex": {"project": "p", "region": "us-central1", "image": "i"}},
    "push": {"approval": True, "checks": ["steps:my_check"], "actions": ["steps:my_action"]},
    "airflow": {"ingest_tasks": 2},
}


def name_facts():
    for name in nighttrain_airflow.__all__:
        subject, value = f"python nighttrain_airflow.{name}", getattr(nighttrain_airflow, name)
        if inspect.isclass(value):
            yield from parameter_facts(subject, _operator_parameters(value))
            for field in value.template_fields:
                yield f"{subject}({field}) is templated"
        else:
            yield from signature_facts(subject, value)
    yield f"asset of the releases of churn is {nighttrain_airflow.release_asset('churn').uri}"


def _operator_parameters(operator):
    """An operator passes on the keywords that it does not know. Airflow's own are left out."""
    parameters = {}
    for base in reversed(operator.__mro__):
        if base.__module__.startswith("nighttrain_airflow") and "__init__" in vars(base):
            parameters |= inspect.signature(base.__init__).parameters
    return [parameter for name, parameter in parameters.items() if name != "self"]


def route_facts():
    prefix = NighttrainPlugin.fastapi_apps[0]["url_prefix"]
    for path, methods in app.openapi()["paths"].items():
        for method in methods:
            yield f"route {method.upper()} {prefix}{path}"
    for view in NighttrainPlugin.external_views:
        yield f"route of the tab on a {view['destination']} is {view['url_route']}"


def dag_facts():
    shipped = DagBag(Path(nighttrain_airflow.__file__).parents[2] / "dags")
    assert not shipped.import_errors, shipped.import_errors
    with TemporaryDirectory() as folder:
        spec = Path(folder) / "spec.yaml"
        spec.write_text(yaml.safe_dump(EVERY_OPTIONAL_TASK))
        built = nighttrain_airflow.build_dag(spec)
    for dag in (*shipped.dags.values(), built):
        for task in dag.tasks:
            yield f"dag {dag.dag_id} has the task {task.task_id}"
    for key in built.params:
        yield f"dag run conf takes {key}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join([*name_facts(), *route_facts(), *dag_facts()]))
