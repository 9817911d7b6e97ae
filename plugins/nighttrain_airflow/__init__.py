"""Nighttrain on Airflow: one DAG for each spec, or one operator for each stage to wire by hand."""

import sys
from importlib.util import find_spec
from pathlib import Path

# If the folders were copied into an Airflow, include/ is not on Python's path. The check is for an origin, because any
# folder called nighttrain would be found as a namespace package, which has none.
if not getattr(find_spec("nighttrain"), "origin", None):
    sys.path.append(str(Path(__file__).parents[2] / "include"))

from nighttrain_airflow.dags import build_dag, check_specs, load_dags
from nighttrain_airflow.operators import (
    ApproveOperator,
    EvaluateOperator,
    ExportOperator,
    IngestOperator,
    IngestShareOperator,
    MonitorOperator,
    PushOperator,
    ReportOperator,
    RolloutOperator,
    ScoreOperator,
    StepOperator,
    TrainOperator,
    TrialOperator,
    TuneOperator,
    ValidateOperator,
    VertexTrainOperator,
)
from nighttrain_airflow.operators.stages import predictions_asset, release_asset

__all__ = [
    "ApproveOperator",
    "EvaluateOperator",
    "ExportOperator",
    "IngestOperator",
    "IngestShareOperator",
    "MonitorOperator",
    "PushOperator",
    "ReportOperator",
    "RolloutOperator",
    "ScoreOperator",
    "StepOperator",
    "TrainOperator",
    "TrialOperator",
    "TuneOperator",
    "ValidateOperator",
    "VertexTrainOperator",
    "build_dag",
    "check_specs",
    "load_dags",
    "predictions_asset",
    "release_asset",
]
