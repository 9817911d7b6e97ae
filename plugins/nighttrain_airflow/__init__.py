"""Nighttrain on Airflow: one DAG for each spec, or one operator for each stage to wire by hand."""

import sys
from importlib.util import find_spec
from pathlib import Path

# Where the folders were copied into an Airflow, include/ is not on the path. A bare folder of that name has no origin.
if not getattr(find_spec("nighttrain"), "origin", None):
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
