"""The spec's keys that only Airflow acts on: `airflow` and `report`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from nighttrain.errors import quote
from nighttrain.spec.section import Keyword, Section, Several, Text

Outcome = Literal["failed", "stopped", "unchanged", "rejected", "superseded", "pending", "pushed"]


class Workers(Section):
    """Each is the argument of that name of any Airflow operator."""

    queue: Text | None = None
    """The queue of those tasks."""
    pool: Text | None = None
    """Their pool."""
    executor: Text | None = None
    """Their executor."""
    executor_config: dict[Text, Any] | None = None
    """As in `{pod_template_file: /opt/gpu.yaml}`. Its values are text."""


class Airflow(Section):
    assets: Several[Text] = ()
    """Run when each of these assets, by name or URI, has had an event. There is then no `schedule` unless one is
    given."""
    retries: Annotated[int, Field(ge=0, le=100)] = 2
    """Of a task that fails for a reason other than the spec or the data."""
    timeout_hours: Annotated[float, Field(gt=0, le=10_000)] = 12
    """For each task, beyond `data.wait_hours`."""
    ingest_tasks: Annotated[int, Field(gt=0, le=1024)] = 1
    """Above 1, so many mapped tasks share the partitions before `ingest`."""
    tensorflow: Workers = Workers()
    """Where the tasks that need TensorFlow run."""


class Notify(Section):
    email: Several[Text] = ()
    """Addresses."""
    smtp_conn_id: Text = "smtp_default"
    """The connection that e-mail goes through."""
    slack: Text | None = None
    """The id of a connection that holds a Slack webhook."""
    outcomes: Several[Keyword[Outcome]] = ("stopped", "rejected", "pending", "pushed")
    """The outcomes that send a message. `failed` always does."""
    stale_days: PositiveInt = 7
    """Any outcome sends one when the release's newest row is older than this, beyond `data.label_delay_days`."""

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
        if not re.fullmatch(r"[\w.-]+", name):  # Not quoted, since a webhook's address is a secret.
            raise ValueError("expected the id of an Airflow connection that holds the webhook, such as slack_default.")
        return name

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not (self.email or self.slack):
            raise ValueError("the message needs somewhere to go. Add email or slack.")
        return self


class Report(Section):
    notify: Notify | None = None
    """The morning message. It needs `email` or `slack`."""
