"""The metrics, label type and spec keys of each task. This is the only list of tasks outside `tasks/`."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, field_validator

from nighttrain.errors import quote
from nighttrain.spec.section import Keyword, Section, Several, Text

FREQUENCY = re.compile(r"(?:([1-9]\d{0,2}) )?(second|minute|hour|day|week|month|quarter|year)s?")


class Forecast(Section):
    horizon: Annotated[int, Field(ge=1, le=2000)]
    """The number of steps to forecast, in the data's own frequency."""
    quantiles: Annotated[Several[Annotated[float, Field(gt=0, lt=1)]], Field(min_length=1, max_length=20)] = (0.1, 0.9)
    """The quantiles that the model gives besides its prediction. The lowest and the highest are its interval."""
    known: Several[Text] = ()
    """The columns whose values are known in advance for the whole horizon, such as a price or a holiday."""
    gaps: Keyword[Literal["missing", "zero"]] = "missing"
    """What a step without a row stands for. `zero` suits an export that lists only the days with sales."""
    history: Annotated[int, Field(ge=4, le=10_000)] | None = None
    """The number of past steps that the model takes. Default: the current release's, or else several seasons."""
    frequency: Keyword[Text] | None = None
    """The time from one step to the next, such as `15 minutes`, `day` or `month`. Default: inferred."""

    @field_validator("quantiles")
    @classmethod
    def _ascending(cls, quantiles: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(quantiles)))

    @field_validator("frequency")
    @classmethod
    def _known_unit(cls, frequency: str) -> str:
        if not FREQUENCY.fullmatch(frequency):
            raise ValueError(
                f'expected a time such as "15 minutes", "hour", "week" or "month", got {quote(frequency)}.'
            )
        return frequency


@dataclass(frozen=True)
class TaskKeys:
    metrics: tuple[str, ...]
    """The first one decides by default."""
    label_type: Literal["category", "number", "boxes"]
    label_is_optional: bool = False
    needs_images: bool = False
    takes_several_labels: bool = False
    own_keys: tuple[str, ...] = ()
    """These are keys that only some tasks use. A task that does not list one of them refuses it."""
    refused_keys: tuple[str, ...] = ()
    """These are keys that all the other tasks use."""
    is_over_time: bool = False
    """Whether the rows are the steps of time series. The spec then has a `forecast` section."""
    other_default: str = ""
    """This sentence says when another metric than the first is the default."""


_CLASSES = ("data.renamed_classes", "data.retired_classes")
_DENSE_LAYERS = ("model.hidden", "model.dropout", "model.quantiles")
_SIGNALS = ("data.audio", "data.sample_rate", "data.clip_seconds", "data.windows")
_BACKBONE = ("model.kind", "model.backbone", "model.weights", "model.pretrained")

TASK_KEYS = {
    "classification": TaskKeys(
        metrics=("accuracy", "auc", "pr_auc", "f1", "precision", "recall", "log_loss", "micro_f1"),
        label_type="category",
        takes_several_labels=True,
        own_keys=(
            "evaluate.positive",
            "evaluate.threshold",
            "train.calibrate",
            "train.class_weights",
            "data.weight",
            "data.label_columns",
            "data.label_separator",
            "data.label",
            "data.with_image",
            *_CLASSES,
            *_SIGNALS,
            *_DENSE_LAYERS,
            *_BACKBONE,
        ),
        other_default="If one class has over 80% of the rows, `pr_auc` decides for two classes, and `f1` for more. "
        "With several labels a row, `micro_f1` decides.",
    ),
    "regression": TaskKeys(
        metrics=("rmse", "mae", "r2"),
        label_type="number",
        own_keys=(
            "data.label",
            "data.weight",
            "data.with_image",
            "train.label_scale",
            *_SIGNALS,
            *_DENSE_LAYERS,
            *_BACKBONE,
        ),
    ),
    "forecasting": TaskKeys(
        metrics=("mase", "mae", "rmse", "coverage"),
        label_type="number",
        is_over_time=True,
        own_keys=("data.label", "data.series", "model.hidden", "model.dropout"),
        refused_keys=(
            *("data.id", "data.test_source", "data.images", "data.image_size", "data.pixel_range", "data.text_bytes"),
            *("model.function", "train.dataset", "evaluate.reference"),
        ),
    ),
    "detection": TaskKeys(
        metrics=("map50",),
        label_type="boxes",
        needs_images=True,
        own_keys=("data.annotations", "data.boxes_drawn_on", "export.max_boxes", *_CLASSES, *_BACKBONE),
    ),
    "generation": TaskKeys(
        metrics=("kernel_distance",),
        label_type="category",
        label_is_optional=True,
        needs_images=True,
        own_keys=("data.label", *_CLASSES),
    ),
}


def keys_of_other_tasks(task: str) -> set[str]:
    """Return the keys that some task uses, but this one does not."""
    task_specific = {key for keys in TASK_KEYS.values() for key in keys.own_keys}
    return task_specific - set(TASK_KEYS[task].own_keys) | set(TASK_KEYS[task].refused_keys)
