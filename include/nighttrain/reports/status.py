"""A pipeline's state in one small document, for the overview and for `nighttrain status`."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta

from markupsafe import Markup

from nighttrain.errors import counted
from nighttrain.releases.history import History
from nighttrain.reports import charts
from nighttrain.reports.pages import Night
from nighttrain.spec.section import dotted
from nighttrain.spec.sections.operations import STALE_DAYS
from nighttrain.spec.sections.push import APPROVAL_DAYS
from nighttrain.store import Document, Record

_BARS = "▁▂▃▄▅▆▇█"


class ReleaseStatus(Record):
    version: int
    contract: int | None
    data_date: date
    newest_row: date | None
    """This is None if the data has no dates."""
    score: str
    fresh_on: date
    """The date of its newest row or, for data without dates, the last data date that gave the same model."""
    stale_after_days: int


class LiveStatus(Record):
    metric: str
    higher_is_better: bool
    dropped: bool
    days: dict[date, float]
    """The live score on the newest days, oldest first."""

    @property
    def newest(self) -> float:
        return list(self.days.values())[-1]

    @property
    def picture(self) -> Markup:
        return charts.trend(self.metric, self.days)

    @property
    def trend(self) -> str:
        """Return the days as a row of bars, for a terminal."""
        low, high = min(self.days.values()), max(self.days.values())
        shares = [(value - low) / (high - low) if high > low else 0.5 for value in self.days.values()]
        return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)


class RolloutStatus(Record):
    version: int
    percent: int
    """This is 0 if the rollout is halted."""

    @property
    def described(self) -> str:
        return f"release {self.version} {f'on {self.percent}%' if self.percent else 'halted'}"


class PipelineStatus(Document):
    pipeline: str
    last_run: Night | None = None
    release: ReleaseStatus | None = None
    withdrawal: str | None = None
    """This describes the last rollback, until a later release is made."""
    live: LiveStatus | None = None
    rollouts: list[RolloutStatus] = []
    pending: list[Night] = []
    error: str | None = None
    """Why the pipeline's state could not be read."""
    logged_events: int = 0
    logged_nights: int = 0
    """The lengths of the two logs that this was made from. If either has grown since, it is out of date."""

    @property
    def data_age_days(self) -> int | None:
        return (datetime.now(UTC).date() - self.release.fresh_on).days if self.release else None

    @property
    def is_stale(self) -> bool:
        # A night's data ends yesterday, so an age of one day is as fresh as it gets.
        return self.release is not None and (self.data_age_days or 0) - 1 > self.release.stale_after_days

    @property
    def last_run_is_withdrawn(self) -> bool:
        made = self.last_run.release if self.last_run else None
        return bool(made and self.release and made > self.release.version)

    @property
    def approvals(self) -> list[Night]:
        """Return the runs that still wait for an answer."""
        return [night for night in self.pending if datetime.now(UTC) - night.started < timedelta(APPROVAL_DAYS + 1)]

    @property
    def attention(self) -> list[str]:
        """Say in a few words each why a person should look, the most urgent first."""
        return [words for words in self._concerns if words]

    @property
    def urgency(self) -> int:
        """Return a rank to sort by. The most urgent has the lowest."""
        return next((rank for rank, words in enumerate(self._concerns) if words), len(self._concerns))

    def to_json(self) -> dict[str, object]:
        stored = self.model_dump(mode="json", include={"pipeline", "last_run", "release", "live", "rollouts", "error"})
        approvals = [night.run_id for night in self.approvals]
        return stored | {"data_age_days": self.data_age_days, "approvals": approvals, "attention": self.attention}

    @property
    def _concerns(self) -> list[str | None]:
        outcome = self.last_run and self.last_run.outcome
        halted = any(rollout.percent == 0 for rollout in self.rollouts)
        return [
            "it cannot be read" if self.error else None,
            f"the last run {outcome}" if outcome in ("failed", "stopped") else None,
            "the live score has dropped" if self.live and self.live.dropped else None,
            "a rollout is halted" if halted else None,
            f"its data is {counted(self.data_age_days or 0, 'day')} old" if self.is_stale else None,
            "an approval is waiting" if self.approvals else None,
            "the last candidate was rejected" if outcome == "rejected" else None,
        ]


def last_run(runs: Sequence[Night]) -> Night | None:
    """Return the newest run, passing over backfills of days before those that other runs have read."""
    newest_day = max((night.data_date for night in runs if night.data_date), default=None)
    return next((night for night in reversed(runs) if night.data_date in (None, newest_day)), None)


def release_status(history: History, runs: Sequence[Night]) -> ReleaseStatus | None:
    current = history.current
    if current is None:
        return None
    manifest = current.manifest if current.has_intact_manifest else None
    settings = dotted(manifest.lineage.spec) if manifest else {}
    newest_row, fresh_on = manifest.newest_row if manifest else None, current.data_ends
    if newest_row is None and current.version == len(history.releases):
        fresh_on = max(
            [fresh_on, *(night.data_date for night in runs if night.outcome == "unchanged" and night.data_date)]
        )
    return ReleaseStatus(
        version=current.version,
        contract=history.contract_of(current),
        data_date=current.entry.data_date,
        newest_row=newest_row,
        score=manifest.score if manifest else "damaged",
        fresh_on=fresh_on,
        stale_after_days=settings.get("report.notify.stale_days", STALE_DAYS)
        + settings.get("data.label_delay_days", 0),
    )


def most_urgent_first(statuses: Iterable[PipelineStatus]) -> list[PipelineStatus]:
    return sorted(statuses, key=lambda status: (status.urgency, status.pipeline))
