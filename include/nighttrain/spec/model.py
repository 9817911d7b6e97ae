"""The spec's top-level keys, and the combinations of its sections that are refused."""

import re
from datetime import date
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from croniter import croniter
from pydantic import (
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from nighttrain.errors import listing, quote, suggestion
from nighttrain.spec.paths import locate_path, resolve_path
from nighttrain.spec.section import Keyword, Section, Text, switched
from nighttrain.spec.sections.checks import NOT_MONITORED, Monitor, Validate
from nighttrain.spec.sections.cloud import Cloud
from nighttrain.spec.sections.data import DATE_MARK, Data
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.spec.sections.export import Export
from nighttrain.spec.sections.operations import Airflow, Prune, Report, Score
from nighttrain.spec.sections.push import Push
from nighttrain.spec.sections.train import ModelSettings, Train
from nighttrain.spec.tasks import TASK_KEYS, Forecast, keys_of_other_tasks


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
        if keys.is_over_time and self.train.augment:
            raise KeyConflict("train.augment", f"{self.task} has its own augmentation. Give [] to turn that off.")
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
