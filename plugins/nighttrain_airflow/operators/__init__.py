"""One operator for each stage. They pass nothing to each other: each finds the run's record in the store."""

from nighttrain_airflow.operators.approve import ApproveOperator
from nighttrain_airflow.operators.extras import StepOperator, TrialOperator, TuneOperator
from nighttrain_airflow.operators.ingest import IngestOperator, IngestShareOperator
from nighttrain_airflow.operators.report import ReportOperator
from nighttrain_airflow.operators.stages import (
    EvaluateOperator,
    ExportOperator,
    MonitorOperator,
    PushOperator,
    RolloutOperator,
    ScoreOperator,
    ValidateOperator,
)
from nighttrain_airflow.operators.train import TrainOperator, VertexTrainOperator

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
]
