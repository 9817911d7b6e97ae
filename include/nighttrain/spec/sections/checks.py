"""The spec's keys that say whether a problem stops a run: `validate` and `monitor`."""

from typing import Literal

from pydantic import Field

from nighttrain.spec.section import Keyword, Section, Text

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
