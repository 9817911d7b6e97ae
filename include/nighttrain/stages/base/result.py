"""What a stage returns, and what the run records about it."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import SerializeAsAny, SerializerFunctionWrapHandler, ValidationError, model_serializer

from nighttrain.lite.variants import MAIN_FILE
from nighttrain.releases.release import Release
from nighttrain.reports.result import Outcome, ReleaseReference, Result
from nighttrain.stages.base.provenance import Provenance
from nighttrain.store import Record
from nighttrain.vertex.jobs import Job


class StageResult(Record):
    """What any stage can say. A stage that has more to say returns a subclass, which is stored with the run."""

    key: str | None = None
    """The key in the store of the artifact or the release that the stage made."""
    cached: bool = False
    outcome: Outcome | None = None
    """The outcome of the whole run. Only the stage that decides it sets this."""
    reasons: list[str] = []
    warnings: list[str] = []
    release: ReleaseReference | None = None
    """The release that the outcome is about."""

    @property
    def lets_the_run_continue(self) -> bool:
        return self.outcome in (None, "pushed")

    def add_to(self, result: Result) -> Result:
        """Return the result of the run with this stage's own findings filled in."""
        return result

    def describe(self) -> str:
        """Return a few words for the stage's line in the log, or an empty string."""
        return ""

    def ending(self, outcome: Outcome, reasons: list[str], release: Release | None = None) -> Self:
        """Return this result, changed so that it ends the run."""
        reference = release_reference(release) if release else None
        return self.model_copy(update={"outcome": outcome, "reasons": reasons, "release": reference})


class WaitForJob(Exception):
    """A stage raises this to be run again once a Vertex AI job has ended. Airflow frees the worker meanwhile."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.link)
        self.job = job


class StageRecord(Record):
    """One stage of one run. It is stored as a single JSON object that also holds the fields of the result."""

    status: Literal["running", "waiting", "done"] = "done"
    seconds: float = 0
    job: Job | None = None
    """The Vertex AI job that the stage waits for, or last waited for."""
    waiting_since: datetime | None = None
    provenance: Provenance | None = None
    result: SerializeAsAny[StageResult] = StageResult()

    @property
    def passed(self) -> bool:
        return self.status == "done" and self.result.lets_the_run_continue

    @classmethod
    def from_stored(cls, fields: dict[str, Any], result_type: type[StageResult]) -> Self:
        try:
            result = result_type.model_validate(fields)
        except ValidationError:  # A stage that failed or has not ended has only the common fields.
            result = StageResult.model_validate(fields)
        return cls.model_validate(fields | {"result": result})

    @model_serializer(mode="wrap")
    def _to_stored(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = serialize(self)
        result = fields.pop("result", {})
        return fields | result


def release_reference(release: Release) -> ReleaseReference:
    return ReleaseReference(version=release.version, path=release.uri(), tflite=release.uri(MAIN_FILE))
