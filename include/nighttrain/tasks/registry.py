"""The list of the tasks. Code outside this package asks a task's parts, and never compares its name."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import Field

from nighttrain.features.labels import LabelsType
from nighttrain.features.schema import Schema
from nighttrain.tasks.base.adoption import Adoption
from nighttrain.tasks.base.planner import Planner
from nighttrain.tasks.base.report import Reporting
from nighttrain.tasks.base.scoring import Scoring
from nighttrain.tasks.base.task import Task
from nighttrain.tasks.classification.adoption import ClassificationAdoption
from nighttrain.tasks.classification.planner import ClassificationPlanner
from nighttrain.tasks.classification.report import ClassificationReporting
from nighttrain.tasks.classification.scoring import ClassificationScoring
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.detection.planner import DetectionPlanner
from nighttrain.tasks.detection.report import DetectionReporting
from nighttrain.tasks.detection.scoring import DetectionScoring
from nighttrain.tasks.detection.task import Detection
from nighttrain.tasks.forecasting.planner import ForecastingPlanner
from nighttrain.tasks.forecasting.report import ForecastingReporting
from nighttrain.tasks.forecasting.scoring import ForecastingScoring
from nighttrain.tasks.forecasting.task import Forecasting
from nighttrain.tasks.generation.planner import GenerationPlanner
from nighttrain.tasks.generation.report import GenerationReporting
from nighttrain.tasks.generation.scoring import GenerationScoring
from nighttrain.tasks.generation.task import Generation
from nighttrain.tasks.multilabel.planner import MultiLabelPlanner
from nighttrain.tasks.multilabel.report import MultiLabelReporting
from nighttrain.tasks.multilabel.scoring import MultiLabelScoring
from nighttrain.tasks.multilabel.task import MultiLabel
from nighttrain.tasks.regression.adoption import RegressionAdoption
from nighttrain.tasks.regression.planner import RegressionPlanner
from nighttrain.tasks.regression.report import RegressionReporting
from nighttrain.tasks.regression.scoring import RegressionScoring
from nighttrain.tasks.regression.task import Regression


@dataclass(frozen=True)
class TaskParts:
    planner: Planner
    scoring: type[Scoring]
    reporting: type[Reporting]
    head: str
    """Its `Head`, as "module:class". It is named and not imported, because it needs TensorFlow."""
    adoption: Adoption | None = None
    """This is None where nothing in a model's file says what its outputs mean."""


TASKS = {
    "classification": TaskParts(
        ClassificationPlanner(),
        ClassificationScoring,
        ClassificationReporting,
        "nighttrain.tasks.classification.head:ClassificationHead",
        ClassificationAdoption(),
    ),
    "multilabel": TaskParts(
        MultiLabelPlanner(), MultiLabelScoring, MultiLabelReporting, "nighttrain.tasks.multilabel.head:MultiLabelHead"
    ),
    "regression": TaskParts(
        RegressionPlanner(),
        RegressionScoring,
        RegressionReporting,
        "nighttrain.tasks.regression.head:RegressionHead",
        RegressionAdoption(),
    ),
    "forecasting": TaskParts(
        ForecastingPlanner(),
        ForecastingScoring,
        ForecastingReporting,
        "nighttrain.tasks.forecasting.head:ForecastingHead",
    ),
    "detection": TaskParts(
        DetectionPlanner(), DetectionScoring, DetectionReporting, "nighttrain.tasks.detection.head:DetectionHead"
    ),
    "generation": TaskParts(
        GenerationPlanner(), GenerationScoring, GenerationReporting, "nighttrain.tasks.generation.head:GenerationHead"
    ),
}

AnyTask = Annotated[
    Classification | MultiLabel | Regression | Forecasting | Detection | Generation, Field(discriminator="kind")
]


def parts_for(task: str, schema: Schema) -> TaskParts:
    """Return the parts for a spec's `task`. Whether a row has several labels is known only from the data."""
    return TASKS["multilabel" if schema.label.type == LabelsType.name else task]


def scoring_of(task: Task) -> Scoring:
    return TASKS[task.kind].scoring(task)


def reporting_of(task: Task) -> Reporting:
    return TASKS[task.kind].reporting(task)


def head_class_of(task: Task) -> Any:
    """Return the task's head class. This imports TensorFlow."""
    return resolve_name(TASKS[task.kind].head)
