"""The log of live scores: one entry for each release and day. Pruning leaves it alone."""

from collections.abc import Sequence
from datetime import date

from nighttrain.evaluation.comparison import Metrics
from nighttrain.store import Document, Record, Store
from nighttrain.store.log import Log

LIVE = "live"


class SliceScore(Record):
    rows: int
    value: float | None


class DayScore(Record):
    """What one release's TFLite file scored on the rows of one day."""

    version: int
    day: date
    fingerprint: str
    """A digest of the release, the day's sources and the settings. The day is scored again if it changes."""
    is_live: bool
    """If false, the release did not serve that day. It is scored to compare with the one that did."""
    rows: int
    unknown_rows: int = 0
    """The rows that were left out, because the release does not know their class."""
    metrics: Metrics = {}
    metric: str
    """The release's deciding metric. The fields below are about it."""
    higher_is_better: bool = True
    standard_error: float = 0
    luck: float = 0
    """The loss that another seed alone could cause."""
    promised: float | None = None
    promised_rows: int = 0
    """The file's score at its gate, and the number of test rows behind that."""
    slices: dict[str, SliceScore] = {}

    @property
    def value(self) -> float | None:
        return self.metrics.get(self.metric)

    def loss(self, value: float, against: float) -> float:
        return against - value if self.higher_is_better else value - against


class LiveEntry(Document):
    scores: list[DayScore]


def read_scores(store: Store) -> list[DayScore]:
    """Return the newest score of each release on each day, in the order in which they were recorded."""
    scores: dict[tuple[int, date], DayScore] = {}
    for entry in _read_log(store).items:
        for score in entry.scores:
            scores.pop((score.version, score.day), None)
            scores[score.version, score.day] = score
    return list(scores.values())


def add_scores(store: Store, scores: Sequence[DayScore]) -> None:
    while scores and not _read_log(store).append(LiveEntry(scores=list(scores))):
        pass


def live_scores(scores: Sequence[DayScore], until: date = date.max) -> list[DayScore]:
    """Return one score for each day, oldest first. It is that of the release that was live on that day."""
    by_day = {score.day: score for score in scores if score.is_live and score.rows and score.day <= until}
    return [by_day[day] for day in sorted(by_day)]


def _read_log(store: Store) -> Log[LiveEntry]:
    """Read the log. A damaged entry is read as an empty one, so its days are scored again if they still matter."""
    return Log.read(store, LIVE, LiveEntry, placeholder=LiveEntry(scores=[]))
