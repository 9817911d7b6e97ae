"""The result of a backtest."""

from datetime import date
from statistics import fmean

from pydantic import computed_field

from nighttrain.reports.result import Outcome
from nighttrain.store import Document, Record


class Replayed(Record):
    data_date: date
    outcome: Outcome
    reasons: list[str]
    release: int | None = None
    """This is the version that was current after that night."""
    rows: int = 0
    score: float | None = None
    first_release_score: float | None = None
    """Both scores are measured on the rows of the days up to the next night."""


class Backtest(Document):
    pipeline: str
    metric: str | None
    nights: list[Replayed]
    report: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def means(self) -> dict[str, float] | None:
        """Return the mean scores over the nights on which both releases could be scored."""
        scores, first_scores = [], []
        for night in self.nights:
            if night.score is not None and night.first_release_score is not None:
                scores.append(night.score)
                first_scores.append(night.first_release_score)
        return {"retrained": fmean(scores), "first_release": fmean(first_scores)} if scores else None
