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
    """The one in force after that night."""
    rows: int = 0
    score: float | None = None
    first_release_score: float | None = None
    """Both on the rows of the days up to the next night."""


class Backtest(Document):
    pipeline: str
    metric: str | None
    nights: list[Replayed]
    report: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def means(self) -> dict[str, float] | None:
        """Over the nights on which both could be scored."""
        pairs = [
            (n.score, n.first_release_score)
            for n in self.nights
            if n.score is not None and n.first_release_score is not None
        ]
        return {"retrained": fmean(a for a, _ in pairs), "first_release": fmean(b for _, b in pairs)} if pairs else None
