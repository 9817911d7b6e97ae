"""The spec's keys for running a pipeline night after night: `airflow`, `score`, `report` and `prune`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from nighttrain.errors import quote
from nighttrain.spec.section import Keyword, Section, Several, Text
from nighttrain.spec.sections.cloud import Location

NotifiedOutcome = Literal["failed", "stopped", "unchanged", "rejected", "superseded", "pending", "pushed"]

STALE_DAYS = 7
KEPT_RELEASES = 10


class Workers(Section):
    """Where tasks run. Each key is passed to the Airflow operator's argument of the same name."""

    queue: Text | None = None
    """The Airflow queue of the tasks that need TensorFlow."""
    pool: Text | None = None
    """The Airflow pool of the tasks that need TensorFlow."""
    executor: Text | None = None
    """The Airflow executor of the tasks that need TensorFlow."""
    executor_config: dict[Text, Any] | None = None
    """The executor's settings for those tasks, as in `{pod_template_file: /opt/gpu.yaml}`. The values are text."""


class Airflow(Section):
    assets: Several[Text] = ()
    """The Airflow assets, by name or URI, that trigger a run once all of them have been updated. With assets, the
    pipeline has no `schedule` unless the spec sets one."""
    retries: Annotated[int, Field(ge=0, le=100)] = 2
    """The number of times that a failed task is retried. An error in the spec or the data is not retried."""
    timeout_hours: Annotated[float, Field(gt=0, le=10_000)] = 12
    """The time limit of each task, not counting `data.wait_hours`."""
    ingest_tasks: Annotated[int, Field(gt=0, le=1024)] = 1
    """The number of parallel Airflow tasks that ingest a backlog. Above 1, mapped tasks share the partitions before
    `ingest` runs."""
    deferrable: bool = True
    """Whether to wait for late data and for Vertex AI jobs in the triggerer. With `false`, the task keeps its worker
    while it waits, and no triggerer is needed."""
    tensorflow: Workers = Workers()
    """These keys choose where the tasks that need TensorFlow run."""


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


class Notify(Section):
    email: Several[Text] = ()
    """The e-mail addresses that receive the message."""
    smtp_conn_id: Text = "smtp_default"
    """The Airflow connection through which e-mail is sent."""
    slack: Text | None = None
    """The id of the Airflow connection that holds a Slack webhook."""
    outcomes: Several[Keyword[NotifiedOutcome]] = ("stopped", "rejected", "pending", "pushed")
    """The outcomes that send a message. `failed` always does."""
    stale_days: PositiveInt = STALE_DAYS
    """A message is sent for any outcome once the current release's newest row is more than this many days old, not
    counting `data.label_delay_days`."""

    @field_validator("email")
    @classmethod
    def _addresses(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        for address in addresses:
            if not re.fullmatch(r"[^@\s,;]+@[^@\s,;]+", address):
                raise ValueError(f"expected an address, or a list of them in [ ], got {quote(address)}.")
        return addresses

    @field_validator("slack")
    @classmethod
    def _connection(cls, name: str) -> str:
        if not re.fullmatch(r"[\w.-]+", name):  # The error omits the value, which may be a secret webhook URL.
            raise ValueError("expected the id of an Airflow connection that holds the webhook, such as slack_default.")
        return name

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not (self.email or self.slack):
            raise ValueError("the message needs somewhere to go. Add email or slack.")
        return self


class Report(Section):
    notify: Notify | None = None
    """Send a message with the run's outcome. It needs `email` or `slack`."""


class Prune(Section):
    keep: Annotated[int, Field(ge=0)] = KEPT_RELEASES
    """The number of the newest releases to keep, in the store and in `push.serving_dir`."""
    reports: PositiveInt = 30
    """The number of the newest runs that keep their whole report. So do the runs of the releases that are kept."""
