"""A pipeline's releases, as a numbered log of what happened to them.

Every change creates the next event, and fails if another writer has created it first. A change therefore applies to
exactly the history that its writer read, or not at all, and no other locking is needed.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from nighttrain.errors import SpecError
from nighttrain.releases.contract import Contract, contract_number
from nighttrain.releases.event_log import Event, copy_events, read_events
from nighttrain.releases.release import DamagedRelease, Release
from nighttrain.store import Store
from nighttrain.store.log import Log


@dataclass(frozen=True)
class History:
    log: Log[Event]
    releases: tuple[Release, ...]
    """These are all the releases that were ever made, oldest first."""

    @classmethod
    def read(cls, store: Store, set_aside: Collection[int] = ()) -> Self:
        """Read the history. `set_aside` has the versions of the damaged releases that a forced run ignores."""
        log = read_events(store)
        withdrawn = {version for event in log.items for version in event.withdrawn}
        pruned = {version for event in log.items for version in event.pruned}
        releases = (
            Release(store, entry, entry.version in withdrawn, entry.version in pruned, entry.version in set_aside)
            for event in log.items
            if (entry := event.released)
        )
        return cls(log, tuple(releases))

    def append(self, event: Event) -> bool:
        """Append the event. Return False if another writer has changed the history since it was read."""
        # Record the numbers of older releases now, because pruning removes the manifests that they come from.
        unrecorded = {v: number for v, number in self._contracts.items() if v not in self._recorded_contracts}
        event = event.model_copy(update={"contracts": unrecorded})
        if not self.log.append(event):
            return False
        copy_events(self.store, (*self.log.items, event))
        return True

    @property
    def store(self) -> Store:
        return self.log.store

    @property
    def events(self) -> int:
        return len(self.log.items)

    @property
    def standing(self) -> list[Release]:
        """Return the releases that are neither withdrawn nor pruned, oldest first."""
        return [release for release in self.releases if not (release.withdrawn or release.pruned)]

    @property
    def current(self) -> Release | None:
        return next(reversed(self.standing), None)

    @property
    def next_version(self) -> int:
        return len(self.releases) + 1

    @cached_property
    def withdrawals(self) -> dict[int, str]:
        """Say who withdrew each withdrawn release, when and why, by its version."""
        sentences = {}
        for event in self.log.items:
            for version in event.withdrawn:
                why = f" The reason given: {event.reason}" if event.reason else ""
                when = f"{event.at:%Y-%m-%d at %H:%M} UTC"
                sentences[version] = f"Release {version} was withdrawn by {event.by or 'a rollback'} on {when}.{why}"
        return sentences

    def contract_of(self, release: Release) -> int | None:
        """Return the release's contract number. One from before contracts has none if its manifest was lost."""
        return release.entry.contract or self._contracts.get(release.version)

    def contract_number(self, contract: Contract) -> int:
        """Return the number that a new release with this contract would get."""
        earlier: dict[int, Contract] = {}
        for release in (*reversed(self.standing), *reversed(self.releases)):
            number = self.contract_of(release)
            if number and number not in earlier and not release.pruned and release.has_intact_manifest:
                earlier[number] = release.manifest.contract
        return contract_number(contract, earlier, highest=max(self._contracts.values(), default=0))

    def contract_changes(self) -> dict[int, list[str]]:
        """Say, for each contract of a stored release, how it differs from the contract of the release before it."""
        changes: dict[int, list[str]] = {}
        stored = [release for release in self.releases if not release.pruned]
        for before, release in pairwise(stored):
            number = self.contract_of(release)
            is_new = number not in (*changes, self.contract_of(before), self.contract_of(stored[0]))
            if number and is_new and before.has_intact_manifest and release.has_intact_manifest:
                differences = release.manifest.contract.changes_from(before.manifest.contract)
                changes[number] = [f"Release {release.version} began contract {number}.", *differences]
        return changes

    @cached_property
    def _recorded_contracts(self) -> dict[int, int]:
        recorded = {version: number for event in self.log.items for version, number in event.contracts.items()}
        return recorded | {
            release.version: release.entry.contract for release in self.releases if release.entry.contract
        }

    @cached_property
    def _contracts(self) -> dict[int, int]:
        """Return each release's contract number. Releases from before contracts get theirs from their signatures."""
        if self._recorded_contracts:
            return self._recorded_contracts
        numbers: dict[int, int] = {}
        newest: dict[int, Contract] = {}
        for release in self.releases:
            if not release.pruned and release.has_intact_manifest:
                contract = release.manifest.contract
                numbers[release.version] = contract_number(contract, newest, highest=len(newest))
                newest[numbers[release.version]] = contract
        return numbers

    def listing(self) -> dict[str, Any]:
        """Return the document that `nighttrain releases --json` prints."""
        listed = [
            {
                "version": release.version,
                "data_date": str(release.entry.data_date),
                "withdrawn": release.withdrawn,
                "path": release.uri(),
                "contract": self.contract_of(release),
            }
            for release in self.releases
            if not release.pruned
        ]
        return {"current": self.current and self.current.version, "releases": listed}

    def baseline(self, day: date) -> Release | None:
        return next((release for release in reversed(self.standing) if release.entry.data_date <= day), None)

    def baseline_despite_damage(self, day: date) -> tuple[Release | None, list[int]]:
        """Return a forced run's baseline, and the versions of the damaged releases that the run must ignore.

        A damaged release stays the baseline if its manifest is intact, so that its columns and classes are kept.
        """
        baseline, visited = None, []
        for release in reversed(self.standing):
            if release.entry.data_date <= day:
                visited.append(release)
                if release.has_intact_manifest:
                    baseline = release
                    break
        damaged = set()
        for release in filter(None, [*visited, self.anchor(baseline), self.current]):
            try:
                release.verify()
            except DamagedRelease:
                damaged.add(release.version)
        return baseline, sorted(damaged)

    def anchor(self, baseline: Release | None) -> Release | None:
        """Return the baseline's anchor, or None if the baseline is its own anchor or the anchor was pruned."""
        if baseline is None:
            return None
        anchor = self.releases[baseline.manifest.anchor - 1]
        return None if anchor.version == baseline.version or anchor.pruned else anchor

    def find(self, version: int | None = None) -> Release:
        """Return the release with that version, or the current release if no version is given."""
        stored = [release.version for release in self.releases if not release.pruned]
        if self.current is None:
            raise SpecError(f"There is no release in {self.store.uri()}. Run the pipeline first, or check --store.")
        if version is not None and version not in stored:
            problem = "was pruned" if 0 < version < self.next_version else "does not exist"
            raise SpecError(f"Release {version} {problem}. The current release is {self.current.version}.")
        return self.current if version is None else self.releases[version - 1]


def roll_back(store: Store, to: int | None, user: str, reason: str = "") -> tuple[Release, list[int]]:
    """Make an earlier release current (by default the previous one). Return it and the withdrawn versions."""
    while True:
        history = History.read(store)
        current = history.find()
        if to is None and len(history.standing) < 2:
            raise SpecError(
                f"Release {current.version} is the only one that is neither withdrawn nor pruned, so there is none to "
                "go back to."
            )
        target = history.standing[-2] if to is None else history.find(to)
        if target.withdrawn:
            raise SpecError(f"Release {to} was withdrawn. To release its model again, run the pipeline with --force.")
        target.verify()
        later = [r.version for r in history.releases if r.version > target.version and not r.withdrawn]
        if not later or history.append(Event(by=user, reason=reason, withdrawn=later)):
            return target, later
