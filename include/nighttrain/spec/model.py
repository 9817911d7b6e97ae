"""The spec's keys, their defaults, and the combinations that are refused."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from croniter import croniter
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from nighttrain.errors import listing, quote, suggestion
from nighttrain.spec.cloud import Cloud, Vertex
from nighttrain.spec.data import Data
from nighttrain.spec.operations import Airflow, Report
from nighttrain.spec.paths import locate_path, resolve_path
from nighttrain.spec.push import Push
from nighttrain.spec.section import FunctionName, Keyword, Section, Several, Text
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.spec.tune import Tune

Quantization = Literal["float32", "float16", "dynamic", "int8"]
Rate = Annotated[float, Field(gt=0, lt=1)]
Response = Keyword[Literal["warn", "stop"]]


class Validate(Section):
    on_drift: Response = "warn"
    """When the data has drifted."""
    on_late: Response = "warn"
    """When the window's last day has no rows."""
    schema_file: Text | None = Field(None, alias="schema")
    """A reviewed schema file."""


class ModelSettings(Section):
    kind: Keyword[Literal["mlp", "cnn", "resnet"]] | None = None
    """A detector takes the last two, and a generator none. Default: by the data."""
    hidden: Several[Annotated[int, Field(gt=0, le=65_536)]] | None = None
    """The widths of the dense layers before the head. Default: by the kind."""
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of units that training drops. Default: by the kind."""
    quantiles: Annotated[int, Field(ge=0, le=256)] | None = None
    """In a table, among how many quantiles each number is placed. 0 gives a smaller, faster model that finds
    thresholds less well. Default: up to 64, by the data."""
    backbone: Text | None = None
    """A Hugging Face name, or a folder with `model.safetensors`. Default: `timm/resnet18.a1_in1k`."""
    pretrained: bool = True
    """False trains a ResNet-18 from scratch."""
    function: FunctionName | None = None
    """`module:function` that builds your own model. It excludes the other keys of `model`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.function and (others := self.model_fields_set - {"function"}):
            raise ValueError(f"function builds the whole model, so {listing(sorted(others))} would be ignored.")
        if self.kind in ("mlp", "cnn") and (others := self.model_fields_set & {"backbone", "pretrained"}):
            raise ValueError(f"{listing(sorted(others))} belongs to kind: resnet, and the kind is {self.kind}.")
        return self


class Train(Section):
    epochs: PositiveInt | None = None
    """The most; training may stop earlier. Default: by the data."""
    batch_size: PositiveInt | None = None
    """The rows in one step. Default: by the data."""
    learning_rate: NonNegativeFloat | None = None
    """At the start. Default: 0.003; for a generator, 0.001."""
    patience: PositiveInt | None = None
    """Epochs without a better validation loss before training stops. Default: by the data."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """For the first weights, the order of the rows and the augmentation."""
    augment: Several[Keyword[Literal["shift", "flip", "light"]]] | None = None
    """Random changes to training images; `[]` for none. Default: by the images."""
    warm_start: bool = False
    """Start from the baseline's weights."""
    mixed_precision: bool = False
    """Compute in float16. For GPUs; what ships is float32 all the same."""
    callbacks: FunctionName | None = None
    """`module:function` that gives Keras callbacks."""
    dataset: FunctionName | None = None
    """`module:function` over the training `tf.data.Dataset`."""
    vertex: Vertex | None = None
    """Train as a Vertex AI custom job. The store must be in a bucket."""
    tune: Tune | None = None
    """Search for the best settings before training."""


class Limit(Section):
    min: float | None = None
    """The lowest value that passes."""
    max: float | None = None
    """The highest value that passes."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a limit needs min or max, as in {min: 0.8}.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"no value is at least {self.min:g} and at most {self.max:g}.")
        return self


class Threshold(Section):
    """A number, or the precision or recall for which it is fitted on the validation split."""

    value: Rate | None = None
    """The probability from which the answer is the positive class."""
    precision: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fit the threshold for this precision, on the validation split."""
    recall: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fit the threshold for this recall, on the validation split."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("expected a number, {precision: 0.9} or {recall: 0.9}.")
        return self


class Slice(Section):
    column: Text
    """The column to slice by. It may be a dropped one."""
    edges: Several[float] = ()
    """Where to cut a number column. Default: by value, or at the quartiles."""

    @field_validator("edges")
    @classmethod
    def _ascending(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(edges)))


class Evaluate(Section):
    metric: Keyword[Text] | None = None
    """The metric that decides. Default: by the data."""
    require: Keyword[Literal["not_worse", "better"]] = "not_worse"
    """How the candidate must stand to the baseline."""
    tolerance: NonNegativeFloat | None = None
    """A loss, in the metric's units, that passes however certain it is. By default, it allows for the luck of a
    training run: 2.5% of an error such as `rmse`, and at most 0.005 of a share such as `accuracy`."""
    slices: Several[Slice] = ()
    """Groups of test rows that are also judged alone: columns, or `{column: age, edges: [30, 50]}`."""
    limits: dict[Keyword[Text], Limit] = Field(default_factory=dict)
    """Bounds by metric, as in `{recall: {min: 0.8}, log_loss: {max: 0.4}}`."""
    positive: Text | None = None
    """Of two classes, the one that matters. Default: inferred."""
    threshold: Threshold | None = None
    """Of two classes: a number, or one of the next three keys. Default: 0.5, or fitted."""

    @field_validator("threshold", mode="before")
    @classmethod
    def _plain_number(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"value": given}

    @field_validator("slices", mode="before")
    @classmethod
    def _plain_names(cls, given: object) -> object:
        return [{"column": s} if isinstance(s, str) else s for s in (given if isinstance(given, list) else [given])]


class Export(Section):
    quantization: Annotated[Several[Keyword[Quantization]], Field(min_length=1)] | None = None
    """The variants to make. Default: `float16`, else `float32`."""
    max_size_mb: PositiveFloat = 200
    """The largest file that may ship, in millions of bytes."""
    max_latency_ms: PositiveFloat | None = None
    """For the median of one row, on the machine that exports."""
    allow_flex: bool = False
    """Release a file with Flex ops, unchecked."""


class Spec(Section):
    name: Text
    """Letters, digits, `_` and `-`. Names the DAG and the pipeline's part of the store."""
    task: Keyword[Text]
    """`classification`, `regression`, `detection` or `generation`."""
    schedule: Text | None = "0 2 * * *"
    """A cron line in the spec's time zone, or null for manual runs only."""
    timezone: Text = "UTC"
    """For the schedule, the data date, and times in the data that have no offset."""
    start_date: date | None = None
    """The earliest data date that a run may ask for."""
    data: Data
    """Where the rows are, how they are read, and how they are split."""
    validation: Validate = Field(Validate(), alias="validate")
    """What stops a run before it trains."""
    model: ModelSettings = ModelSettings()
    """The network."""
    train: Train = Train()
    """How it is trained, and where."""
    evaluate: Evaluate = Evaluate()
    """What a candidate must do to replace the baseline."""
    export: Export = Export()
    """The TFLite files."""
    push: Push = Push()
    """What comes before and after a release."""
    report: Report = Report()
    """Who is told. Only Airflow acts on this."""
    airflow: Airflow = Airflow()
    """The DAG and its tasks. Only Airflow acts on this."""
    cloud: Cloud = Cloud()
    """The credentials for Google Cloud."""

    _file: Path = PrivateAttr(default=Path("spec.yaml"))

    @property
    def file(self) -> Path:
        """The YAML file that this spec came from."""
        return self._file

    @property
    def cron(self) -> str | None:
        """The schedule. A pipeline that follows assets has one only if it says so."""
        return self.schedule if "schedule" in self.model_fields_set or not self.airflow.assets else None

    def resolve(self, path: str) -> Path:
        """A path of the spec: a relative one starts at the spec's folder."""
        return resolve_path(self.file, path)

    def locate(self, path: str) -> str:
        """The same for a path that may be in a bucket."""
        return locate_path(self.file, path)

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", name):
            raise ValueError(f"expected up to 200 letters, digits, _ and -, got {quote(name)}.")
        return name

    @field_validator("task")
    @classmethod
    def _known_task(cls, task: str) -> str:
        if task not in TASK_KEYS:
            raise ValueError(f"expected one of {listing(TASK_KEYS)}, got {quote(task)}.{suggestion(task, TASK_KEYS)}")
        return task

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str | None) -> str | None:
        if schedule is not None and (len(schedule.split()) not in (1, 5) or not croniter.is_valid(schedule)):
            raise ValueError(
                f'expected a cron line such as "0 2 * * *", or null for manual runs, got {quote(schedule)}.'
            )
        return schedule

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            hint = suggestion(zone, available_timezones())
            raise ValueError(f'expected a time zone such as "Europe/Berlin", got {quote(zone)}.{hint}') from None
        return zone

    @model_validator(mode="after")
    def _suits_the_task(self) -> Self:
        keys = TASK_KEYS[self.task]
        named = [("evaluate.metric", self.evaluate.metric), *(("evaluate.limits", m) for m in self.evaluate.limits)]
        for key, metric in named:
            if metric and metric not in keys.metrics:
                raise Clash(
                    key,
                    f"{quote(metric)} is no metric of {self.task}.{suggestion(metric, keys.metrics)} "
                    f"The metrics are {listing(keys.metrics)}.",
                )
        for key in sorted({key for other in TASK_KEYS.values() for key in other.own_keys} - set(keys.own_keys)):
            section, name = key.split(".")
            if name in getattr(self, section).model_fields_set:
                raise Clash(key, f"{self.task} has no use for it. Remove it.")
        return self

    @model_validator(mode="after")
    def _suits_vertex(self) -> Self:
        vertex, registry = self.train.vertex, self.push.vertex_registry
        if registry and not (vertex or (registry.project and registry.region)):
            raise Clash("push.vertex_registry", "without train.vertex, it needs a project and a region of its own.")
        if vertex and (self.train.batch_size or vertex.replicas) < vertex.replicas:
            raise Clash("train.batch_size", f"a batch is shared among the {vertex.replicas} replicas. Raise it.")
        return self

    @model_validator(mode="after")
    def _suits_own_code(self) -> Self:
        if self.data.function and not (self.start_date or self.data.window_days):
            raise Clash("data.source", "a function is asked for each day, so it needs start_date or data.window_days.")
        if self.data.function and self.airflow.ingest_tasks > 1:
            raise Clash("airflow.ingest_tasks", "several tasks would ask data.source for the same days. Remove it.")
        others_keys = {key for keys in TASK_KEYS.values() for key in keys.own_keys} - set(TASK_KEYS[self.task].own_keys)
        for key in self.train.tune.ranges if self.train.tune else ():
            if key in others_keys or (self.model.function and key.startswith("model.")):
                raise Clash("train.tune", f"this model has no {key} to tune. Remove it.")
        return self


class Clash(ValueError):
    """A key that is wrong in the light of another section."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
