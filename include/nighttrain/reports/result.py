"""A run's result, as `nighttrain run --json` prints it. Every key is always present, and null if unknown."""

from datetime import date
from typing import Literal

from nighttrain.evaluation.comparison import Metrics
from nighttrain.store import Document, Record

Outcome = Literal["failed", "stopped", "partial", "unchanged", "rejected", "superseded", "pending", "pushed", "passed"]

WOULD_BE_REJECTED = "The gate would reject this model."
"""This is the first reason of a partial run whose model failed the gate."""


class RowCounts(Record):
    train: int | None = None
    validation: int | None = None
    test: int | None = None
    skipped: int | None = None


class Scores(Record):
    candidate: Metrics | None = None
    baseline: Metrics | None = None
    tflite: Metrics | None = None


class FeatureValue(Record):
    feature: str
    value: float


class BaselineReference(Record):
    version: int
    data_date: date


class ReleaseReference(Record):
    version: int
    path: str
    tflite: str


class StageReference(Record):
    path: str | None
    seconds: float
    cached: bool


class LiveDay(Record):
    date: date
    rows: int
    metrics: Metrics
    dropped: bool
    slices: dict[str, dict[str, int | float | None]]
    """Each slice has its number of rows and its value of the deciding metric."""


class Live(Record):
    version: int
    dropped: bool
    """Whether the newest day that any release was scored on counts as dropped."""
    days: list[LiveDay]


class Result(Document):
    pipeline: str | None = None
    run_id: str | None = None
    experiment: str | None = None
    data_date: date | None = None
    newest_row: date | None = None
    """This is the date of the newest row that was read, or None if the data has no dates."""
    outcome: Outcome
    reasons: list[str]
    warnings: list[str] = []
    forced_by: str | None = None
    rows: RowCounts = RowCounts()
    baseline: BaselineReference | None = None
    metrics: Scores = Scores()
    importance: list[FeatureValue] | None = None
    """This is the candidate's permutation importance, largest first."""
    release: ReleaseReference | None = None
    contract: int | None = None
    """This is the number of the candidate's contract if it passed export, and otherwise that of the baseline's."""
    live: Live | None = None
    """This is how the baseline did on the days after its own data."""
    predictions: str | None = None
    """This is the file that the score stage wrote."""
    report: str | None = None
    stages: dict[str, StageReference] = {}

    def _repr_html_(self) -> str:
        """Render the result for Jupyter."""
        from nighttrain.reports.rendering import OTHER_COLOUR, OUTCOME_COLOURS, render

        return render("result.html", result=self, colour=OUTCOME_COLOURS.get(self.outcome, OTHER_COLOUR))

    @property
    def headline(self) -> str:
        if self.experiment:
            return f"Experiment {self.experiment}: {self.outcome}, and nothing was released"
        if self.outcome in ("pushed", "unchanged") and self.release:
            return {"pushed": "Pushed release {}", "unchanged": "Unchanged: release {} stays"}[self.outcome].format(
                self.release.version
            )
        last_stage = next(reversed([name for name in self.stages if name != "report"]), "asked")
        verdict = ", and would be rejected" if self.reasons[:1] == [WOULD_BE_REJECTED] else ""
        made = self.release and not (self.baseline and self.baseline.version == self.release.version)
        if self.outcome == "failed" and self.release and made:
            return f"Failed after release {self.release.version} was made"
        return {
            "failed": "Failed: nothing was released",
            "stopped": "Stopped: nothing was released",
            "partial": f"Ran as far as {last_stage}{verdict}",
            "rejected": "Rejected: nothing was released",
            "pending": "Pending: it passed, and awaits approval",
            "superseded": "Superseded: a release with later data stays",
        }.get(self.outcome, self.outcome.capitalize())
