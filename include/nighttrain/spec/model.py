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
from nighttrain.spec.cloud import Cloud, Location, Vertex
from nighttrain.spec.data import DATE_MARK, Data
from nighttrain.spec.operations import Airflow, Prune, Report
from nighttrain.spec.paths import locate_path, resolve_path
from nighttrain.spec.push import Push
from nighttrain.spec.section import FunctionName, Keyword, Section, Several, Text, switched
from nighttrain.spec.tasks import TASK_KEYS, Forecast, keys_of_other_tasks
from nighttrain.spec.tune import Tune

Quantization = Literal["float32", "float16", "dynamic", "int8", "integer"]
Rate = Annotated[float, Field(gt=0, lt=1)]
Response = Keyword[Literal["warn", "stop"]]

NOT_MONITORED = (
    "the data has no dates, so nothing says which rows are newer than a release. To monitor the live score, put "
    "{date} in data.source, or name a data.date_column."
)


class Validate(Section):
    on_drift: Response = "warn"
    """Whether to warn or to stop the run when the data has drifted."""
    on_late: Response = "warn"
    """Whether to warn or to stop the run when the last day of the window has no rows."""
    schema_file: Text | None = Field(None, alias="schema")
    """The path of a reviewed schema file. A run stops if its data breaks the schema."""


class Monitor(Section):
    on_drop: Response = "warn"
    """Whether to warn or to stop the run while the current release's score on the new days has dropped."""


class Score(Section):
    source: Location | None = None
    """The rows to predict for: a file, folder, glob or `gs://` path, in which `{date}` stands for the data date.
    Forecasting needs it only for the coming values of `forecast.known`. All other tasks need it."""
    output: Location
    """The `.csv` or `.parquet` file to write, on a disk or in a bucket. It may have `{date}` too."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.output.endswith((".csv", ".parquet")):
            raise ValueError(f"expected an output that ends in .csv or .parquet, got {quote(self.output)}.")
        if self.output == self.source:
            raise ValueError("the output would replace the source. Name another file.")
        return self


class ModelSettings(Section):
    kind: Keyword[Literal["mlp", "cnn", "resnet"]] | None = None
    """The architecture of the built-in model. Detection takes `cnn` or `resnet`, and generation does not take this
    key. Default: chosen from the data."""
    hidden: Several[Annotated[int, Field(gt=0, le=65_536)]] | None = None
    """The widths of the dense layers before the output layer. For a table, this gives one plain network in place of
    the default ensemble. Default: depends on the data."""
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The dropout rate during training. Default: depends on `kind`."""
    quantiles: Annotated[int, Field(ge=0, le=256)] | None = None
    """The number of quantiles with which each numeric column of a table is encoded. 0 gives a smaller, faster model
    that is worse at learning thresholds. Default: up to 64, chosen from the data."""
    backbone: Text | None = None
    """The pretrained backbone, as the Hugging Face name of a ResNet, a folder with its `model.safetensors`, or a
    mobile network of `keras.applications` such as `MobileNetV2`. Default: `timm/resnet18.a1_in1k`, cut short if
    `export.max_size_mb` needs that."""
    weights: Text | None = None
    """The `.h5` file with the weights of a backbone from `keras.applications`. Default: Keras downloads them."""
    pretrained: bool = True
    """Whether the backbone starts from pretrained weights. `false` trains a ResNet-18 from scratch."""
    function: FunctionName | None = None
    """The `module:function` that builds your own model. It cannot be combined with the other keys of `model`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.function and (others := self.model_fields_set - {"function"}):
            raise ValueError(f"function builds the whole model, so {listing(sorted(others))} would be ignored.")
        if self.kind in ("mlp", "cnn") and (others := self.model_fields_set & {"backbone", "pretrained", "weights"}):
            raise ValueError(f"{listing(sorted(others))} belongs to kind: resnet, and the kind is {self.kind}.")
        return self


class Train(Section):
    epochs: PositiveInt | None = None
    """The maximum number of epochs. Training may stop earlier. Default: chosen from the data."""
    batch_size: PositiveInt | None = None
    """The number of rows in one training batch. Default: chosen from the data."""
    learning_rate: NonNegativeFloat | None = None
    """The initial learning rate. Default: 0.003, or 0.001 for generation."""
    patience: PositiveInt | None = None
    """Training stops after this many epochs without a better validation loss. Default: chosen from the data."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The random seed for the initial weights, the order of the rows and the augmentation."""
    augment: Several[Keyword[Literal["shift", "flip", "light", "gain", "noise", "speed"]]] | None = None
    """The random augmentations to apply in training. Images take the first three, audio takes `shift` and the last
    three, and sensor windows take the last three. `[]` turns them off. Default: chosen from the data."""
    label_scale: Keyword[Literal["linear", "log"]] | None = None
    """The scale on which a regression model learns its label. Predictions are in the label's own units either way.
    Default: the current release's, or else `log` for a label that has a long tail and is never negative."""
    class_weights: dict[Text, PositiveFloat] | Keyword[Literal["balanced"]] | None = None
    """How much each class counts, as in `{fraud: 20}`, or `balanced` to make all classes count the same. The weights
    apply to the loss and to the model's answer, and the probabilities stay calibrated."""
    calibrate: bool = True
    """Whether a classifier's probabilities are calibrated on the validation split, if that lowers their log loss."""
    warm_start: bool = False
    """Whether training starts from the baseline's weights."""
    mixed_precision: bool = False
    """Whether training computes in float16, which is meant for GPUs. The saved model is still float32."""
    callbacks: FunctionName | None = None
    """The `module:function` that returns your own Keras callbacks."""
    dataset: FunctionName | None = None
    """The `module:function` that transforms the training `tf.data.Dataset`."""
    vertex: Vertex | None = None
    """Train as a Vertex AI custom job. The store must be in a bucket."""
    tune: Tune | None = None
    """Search for the best hyperparameters before training."""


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
    """A decision threshold, given as a number or as the precision or recall to fit it for."""

    value: Rate | None = None
    """The model predicts the positive class when its probability is at least this value."""
    precision: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fit the threshold to reach this precision on the validation split."""
    recall: Annotated[float, Field(gt=0, le=1)] | None = None
    """Fit the threshold to reach this recall on the validation split."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("expected a number, {precision: 0.9} or {recall: 0.9}.")
        return self


class Slice(Section):
    column: Text
    """The column to slice by. It may be one that `data.drop` hides from the model."""
    edges: Several[float] = ()
    """The values at which a numeric column is cut into slices. Default: one slice per value, or the quartiles."""

    @field_validator("edges")
    @classmethod
    def _ascending(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(edges)))


class Evaluate(Section):
    metric: Keyword[Text] | None = None
    """The metric that decides whether the candidate is released. Default: chosen from the data."""
    require: Keyword[Literal["not_worse", "better"]] = "not_worse"
    """Whether the candidate must be better than the baseline, or only not worse."""
    tolerance: NonNegativeFloat | None = None
    """How much worse than the baseline the candidate may score and still pass, in the metric's units. The default
    allows for the randomness of training: 2.5% of an error such as `rmse`, and at most 0.005 of a share such as
    `accuracy`."""
    slices: Several[Slice] = ()
    """The groups of test rows that are also judged separately. Each is a column's name, or a mapping such as
    `{column: age, edges: [30, 50]}`."""
    limits: dict[Keyword[Text], Limit] = Field(default_factory=dict)
    """Fixed bounds that the candidate's metrics must meet, as in `{recall: {min: 0.8}, log_loss: {max: 0.4}}`."""
    positive: Text | None = None
    """The positive class in binary classification. Default: inferred."""
    threshold: Threshold | None = None
    """The decision threshold for two classes, or for each of several labels. Give a number, or one of the next
    three keys. Default: 0.5, or fitted."""
    reference: bool | None = None
    """Whether the report shows the score of boosted trees, or for text of TF-IDF with a linear model, beside the
    candidate's. It decides nothing. Default: on the nights on which `train.tune` searches."""

    @field_validator("threshold", mode="before")
    @classmethod
    def _plain_number(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"value": given}

    @field_validator("slices", mode="before")
    @classmethod
    def _plain_names(cls, given: object) -> object:
        slices = given if isinstance(given, list) else [given]
        return [{"column": item} if isinstance(item, str) else item for item in slices]


class Export(Section):
    quantization: Annotated[Several[Keyword[Quantization]], Field(min_length=1)] | None = None
    """The TFLite variants to export. The smallest that passes its checks is released. Default: `float16`. If that
    fails, `float32`, or 8 bits if it is too large."""
    max_size_mb: PositiveFloat = 200
    """The size of the largest TFLite file that may be released, in millions of bytes. The default models for photos
    and for text are chosen to fit it."""
    max_latency_ms: PositiveFloat | None = None
    """The highest median latency allowed for one row, measured on the machine that runs the export."""
    allow_flex: bool = False
    """Whether to release a TFLite file that needs Flex ops. Such a file cannot be run here, so it is not checked."""
    platforms: Annotated[Several[Keyword[Literal["android", "ios", "web"]]], Field(min_length=1)] = ("android",)
    """Where the file must run. With `ios` or `web`, it takes one row at a time, in tensors that every platform has."""
    max_boxes: Annotated[int, Field(gt=0, le=10_000)] | None = None
    """The number of boxes that a detector's outputs have room for. Default: the baseline's, or else chosen from the
    images."""

    @property
    def is_portable(self) -> bool:
        return bool({"ios", "web"} & set(self.platforms))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.allow_flex and self.is_portable:
            raise ValueError("a file for ios or web cannot have Flex ops. Remove allow_flex, or those platforms.")
        return self


class Spec(Section):
    """One pipeline's settings. The docstring of each key is its entry in docs/reference/spec.md."""

    name: Text
    """The name of the pipeline, its DAG and its folder in the store. It may contain letters, digits, `_` and `-`."""
    task: Keyword[Text]
    """The kind of model to train: `classification`, `regression`, `forecasting`, `detection` or `generation`."""
    schedule: Text | None = "0 2 * * *"
    """When the pipeline runs, as a cron expression in the spec's time zone. With `null`, it runs only when
    triggered."""
    timezone: Text = "UTC"
    """The time zone of the schedule, of the data date, and of times in the data that have no UTC offset."""
    start_date: date | None = None
    """The earliest data date that a run may ask for."""
    data: Data
    """This section says where the rows are, how they are read, and how they are split."""
    forecast: Forecast | None = None
    """This section says what to forecast. `task: forecasting` needs it."""
    validation: Validate = Field(Validate(), alias="validate")
    """This section says which problems in the data stop a run before it trains."""
    model: ModelSettings = ModelSettings()
    """This section chooses the network's architecture."""
    train: Train = Train()
    """This section says how and where the model is trained."""
    evaluate: Evaluate = Evaluate()
    """This section says what a candidate must achieve to replace the baseline."""
    export: Export = Export()
    """This section says which TFLite files are made, and which limits they must meet."""
    push: Push = Push()
    """This section says what happens before and after a model is released."""
    monitor: Monitor = Monitor()
    """This section says what happens when the current release does worse on new days. It needs dated data."""
    score: Score | None = None
    """This section asks for the current release's predictions on each day's unlabelled rows."""
    report: Report = Report()
    """This section says who is notified of a run's outcome. Only Airflow uses it."""
    prune: Prune | None = None
    """This section prunes the store at the end of each run. `true` takes all defaults."""
    airflow: Airflow = Airflow()
    """This section configures the DAG and its tasks. Only Airflow uses it."""
    cloud: Cloud = Cloud()
    """This section chooses the credentials for Google Cloud."""

    _file: Path = PrivateAttr(default=Path("spec.yaml"))

    @property
    def file(self) -> Path:
        """Return the path of the YAML file that this spec came from."""
        return self._file

    @property
    def cron(self) -> str | None:
        """Return the schedule in effect. A pipeline that is triggered by assets has none, unless the spec sets one."""
        return self.schedule if "schedule" in self.model_fields_set or not self.airflow.assets else None

    def resolve(self, path: str) -> Path:
        """Resolve a path that the spec gives. A relative path starts at the spec's folder."""
        return resolve_path(self.file, path)

    def locate(self, path: str) -> str:
        """Resolve a path that the spec gives, and that may also be in a bucket."""
        return locate_path(self.file, path)

    @field_validator("prune", mode="before")
    @classmethod
    def _switch(cls, given: object) -> object:
        return switched(given)

    @model_validator(mode="before")
    @classmethod
    def _series_are_split_by_time(cls, given: object) -> object:
        if not (isinstance(given, dict) and given.get("forecast") and isinstance(data := given.get("data"), dict)):
            return given
        split = data.get("split") or {}
        if not (isinstance(split, dict) and data.get("date_column")) or data.get("test_source"):
            return given  # The errors come later, with their own advice.
        return given | {"data": data | {"split": {"by": "time"} | split}}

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
                f'expected a cron expression such as "0 2 * * *", or null for manual runs, got {quote(schedule)}.'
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
        named = [("evaluate.metric", self.evaluate.metric)]
        named += [("evaluate.limits", metric) for metric in self.evaluate.limits]
        for key, metric in named:
            if metric and metric not in keys.metrics:
                raise KeyConflict(
                    key,
                    f"{quote(metric)} is not a metric of {self.task}.{suggestion(metric, keys.metrics)} "
                    f"The metrics are {listing(keys.metrics)}.",
                )
        if keys.needs_images and (for_signals := {"gain", "noise", "speed"} & set(self.train.augment or ())):
            raise KeyConflict("train.augment", f"{min(for_signals)} is for audio and sensor windows. Remove it.")
        for key in sorted(keys_of_other_tasks(self.task)):
            section, name = key.split(".")
            if name in getattr(self, section).model_fields_set:
                raise KeyConflict(key, f"{self.task} does not use this key. Remove it.")
        return self

    @model_validator(mode="after")
    def _suits_single_rows(self) -> Self:
        if TASK_KEYS[self.task].is_over_time:
            return self
        if self.forecast:
            raise KeyConflict(
                "forecast", f"{self.task} does not use this section. Set task: forecasting, or remove it."
            )
        if self.data.date_column and DATE_MARK.search(self.data.source):
            raise KeyConflict("data", "the dates come from {date} in source or from date_column, not both. Remove one.")
        if self.data.date_column and self.data.function:
            raise KeyConflict("data", "source is a function, so its rows already have a date. Remove date_column.")
        if self.score and not self.score.source:
            raise KeyConflict("score.source", "this key is required. Name the rows to predict for.")
        return self

    @model_validator(mode="after")
    def _suits_series(self) -> Self:
        data, forecast = self.data, self.forecast
        if not TASK_KEYS[self.task].is_over_time:
            return self
        if not forecast:
            raise KeyConflict("task", "forecasting needs to know how far ahead. Add forecast: {horizon: 14}.")
        if not data.date_column:
            raise KeyConflict("data", "forecasting needs the time of each row. Name that column as date_column.")
        if data.split.by != "time" or data.split.key:
            raise KeyConflict("data.split", "a forecast is always tested on the newest days. Remove by and key.")
        if self.evaluate.metric == "coverage":
            raise KeyConflict("evaluate.metric", "the widest interval would win. Put coverage in evaluate.limits.")
        if forecast.known and self.score and not self.score.source:
            raise KeyConflict("score", "it needs a source with the coming values of forecast.known.")
        roles = {"data.label": [data.label or ""], "data.date_column": [data.date_column], "data.series": data.series}
        roles |= {"data.drop": data.drop, "forecast.known": forecast.known}
        first_role: dict[str, str] = {}
        for key, names in roles.items():
            for name in names:
                if (other := first_role.setdefault(name.casefold(), key)) != key:
                    raise KeyConflict(key, f"{quote(name)} is already in {other}. Remove it from one of them.")
        return self

    @model_validator(mode="after")
    def _suits_vertex(self) -> Self:
        vertex, registry = self.train.vertex, self.push.vertex_registry
        if registry and not (vertex or (registry.project and registry.region)):
            raise KeyConflict(
                "push.vertex_registry", "without train.vertex, it needs a project and a region of its own."
            )
        if vertex and (self.train.batch_size or vertex.replicas) < vertex.replicas:
            raise KeyConflict(
                "train.batch_size",
                f"a batch is shared among the {vertex.replicas} replicas, so it needs at least that many rows.",
            )
        return self

    @model_validator(mode="after")
    def _suits_the_platforms(self) -> Self:
        if self.push.publish and self.push.publish.try_page and "web" not in self.export.platforms:
            raise KeyConflict("push.publish.try_page", "the page runs in a browser. Add web to export.platforms.")
        return self

    @model_validator(mode="after")
    def _can_be_monitored(self) -> Self:
        if self.monitor.on_drop == "stop" and not self.data.dated:
            raise KeyConflict("monitor.on_drop", NOT_MONITORED)
        return self

    @model_validator(mode="after")
    def _suits_own_code(self) -> Self:
        if self.model.function and self.train.class_weights:
            raise KeyConflict(
                "train.class_weights",
                "it is for the built-in models. With model.function, weight the rows by data.weight.",
            )
        if self.data.function and not (self.start_date or self.data.window_days):
            raise KeyConflict(
                "data.source", "a function is called once for each day, so it needs start_date or data.window_days."
            )
        if self.data.function and self.airflow.ingest_tasks > 1:
            raise KeyConflict(
                "airflow.ingest_tasks", "several tasks would ask data.source for the same days. Remove it."
            )
        unused_keys = keys_of_other_tasks(self.task)
        for key in self.train.tune.ranges if self.train.tune else ():
            if key in unused_keys or (self.model.function and key.startswith("model.")):
                raise KeyConflict("train.tune", f"this model has no {key} to tune. Remove it.")
        return self


class KeyConflict(ValueError):
    """A key's value conflicts with another section of the spec."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
