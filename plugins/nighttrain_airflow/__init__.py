"""Nighttrain on Airflow: one DAG for each spec, or one operator for each stage to wire by hand."""

import sys
from importlib.util import find_spec
from pathlib import Path

if find_spec("nighttrain") is None:  # The folders were copied into an Airflow, which does not put include/ on the path.
    sys.path.append(str(Path(__file__).parents[2] / "include"))

from nighttrain_airflow.dags import build_dag, check_specs, load_dags
from nighttrain_airflow.operators import (
    EvaluateOperator,
    ExportOperator,
    IngestOperator,
    PushOperator,
    ReportOperator,
    TrainOperator,
    ValidateOperator,
)

__all__ = [
    "EvaluateOperator",
    "ExportOperator",
    "IngestOperator",
    "PushOperator",
    "ReportOperator",
    "TrainOperator",
    "ValidateOperator",
    "build_dag",
    "check_specs",
    "load_dags",
]
