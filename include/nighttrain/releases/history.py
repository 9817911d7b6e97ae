"""A pipeline's releases, as a numbered log of what happened to them.

Each change is the creation of the next event, if nobody else has created it. So a change is made against exactly the
history that its writer read, or not at all, and that is all the locking there is.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Self

from pydantic import Field

from nighttrain.errors import SpecError
from nighttrain.releases.release import Entry, Release
from nighttrain.store import Document, Store
from nighttrain.store.log import Log

RELEASES = "releases"
LOG = f"{RELEASES}/log"


class Event(Document):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: str | None = None
    released: Entry | None = None
    withdrawn: list[int] = []
    pruned: list[int] = []


@dataclass(frozen=True)
class History:
    log: Log[Event]
    releases: tuple[Release, ...]
    """All that were ever made, oldest first."""

    @classmethod
    def read(cls, store: Store) -> Self:
        log = Log.read(store, LOG, Event)
        withdrawn = {version for event in log.items for version in event.withdrawn}
        pruned = {version for event in log.items for version in event.pruned}
        entries = [event.released for event in log.items if event.released]
        return cls(log, tuple(Release(store, e, e.version in withdrawn, e.version in pruned) for e in entries))

    def append(self, event: Event) -> bool:
        """False if the history has moved on since it was read."""
        return self.log.append(event)

    @property
    def store(self) -> Store:
        return self.log.store

    @property
    def events(self) -> int:
        return len(self.log.items)

    @property
    def standing(self) -> list[Release]:
        return [release for release in self.releases if not (release.withdrawn or release.pruned)]

    @property
    def current(self) -> Release | None:
        return next(reversed(self.standing), None)

    @property
    def next_version(self) -> int:
        return len(self.releases) + 1

    def listing(self) -> dict[str, Any]:
        """As `releases --json` prints it."""
        listed = [
            {"version": r.version, "data_date": str(r.entry.data_date), "withdrawn": r.withdrawn, "path": r.uri()}
            for r in self.releases
            if not r.pruned
        ]
        return {"current": self.current and self.current.version, "releases": listed}

    def baseline(self, day: date) -> Release | None:
        return next((release for release in reversed(self.standing) if release.entry.data_date <= day), None)

    def anchor(self, baseline: Release | None) -> Release | None:
        """None where the baseline is its own anchor."""
        anchor = baseline and self.releases[baseline.manifest.anchor - 1]
        return anchor if anchor and baseline and anchor.version != baseline.version and not anchor.pruned else None

    def find(self, version: int | None = None) -> Release:
        """The release of that number, or the current one."""
        stored = [release.version for release in self.releases if not release.pruned]
        if self.current is None:
            raise SpecError(f"There is no release in {self.store.uri()}. Run the pipeline first, or check --store.")
        if version is not None and version not in stored:
            why = "was pruned" if 0 < version < self.next_version else "does not exist"
            raise SpecError(f"Release {version} {why}. The current release is {self.current.version}.")
        return self.current if version is None else self.releases[version - 1]


def roll_back(store: Store, to: int | None, user: str) -> tuple[Release, list[int]]:
    """Make an earlier release current: the one before, by default. Returns it and the numbers that it withdrew."""
    while True:
        history = History.read(store)
        current = history.find()
        if to is None and len(history.standing) < 2:
            raise SpecError(f"Release {current.version} is the only one that stands, so there is none to go back to.")
        target = history.standing[-2] if to is None else history.find(to)
        if target.withdrawn:
            raise SpecError(f"Release {to} was withdrawn. To release its model again, run the pipeline with force.")
        target.verify()
        later = [r.version for r in history.releases if r.version > target.version and not r.withdrawn]
        if not later or history.append(Event(by=user, withdrawn=later)):
            return target, later
