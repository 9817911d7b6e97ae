"""Rollouts: which release the devices of each contract get.

Every step is an event in the release log, so rollouts are as safe under races as releases are. The published manifest
only shows what follows from that log.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date

from nighttrain.errors import SpecError
from nighttrain.releases.event_log import Event, RolloutStep
from nighttrain.releases.history import History
from nighttrain.releases.release import Release
from nighttrain.store import Store

EVERYONE = 100


@dataclass
class Rollout:
    """The state of one contract. Its releases are those that are neither withdrawn nor pruned, oldest first."""

    releases: list[Release] = field(default_factory=list)
    percents: dict[int, int] = field(default_factory=dict)
    """The share of devices that each release was last given, by its version."""
    moved_on: date = date.min
    """The latest data date on which a run took a step."""
    judged_until: date = date.min
    """The date of the newest row on which a step has rested."""

    @property
    def stable(self) -> Release | None:
        return next((release for release in reversed(self.releases) if self.percent(release) == EVERYONE), None)

    @property
    def next(self) -> Release | None:
        """The release that some devices get, while the others get the stable one."""
        return self.begun if self.begun and self.percent(self.begun) else None

    @property
    def begun(self) -> Release | None:
        """The newest release whose rollout has begun and has not finished. It may be halted."""
        return next((release for release in reversed(self._after_stable) if release.version in self.percents), None)

    @property
    def waiting(self) -> Release | None:
        """The newest release, if no device has been given it yet."""
        return next((release for release in self._after_stable[-1:] if self.percent(release) is None), None)

    def percent(self, release: Release) -> int | None:
        return self.percents.get(release.version)

    def withdraw(self, versions: Sequence[int]) -> None:
        """Apply a rollback. If it takes the stable release, all devices go to the newest one that was not halted."""
        stable = self.stable
        self.releases = [release for release in self.releases if release.version not in versions]
        if stable and stable.version in versions and self.releases:
            not_halted = [release for release in self.releases if self.percent(release) != 0]
            self.percents[(not_halted or self.releases)[-1].version] = EVERYONE

    @property
    def _after_stable(self) -> list[Release]:
        stable = self.stable
        return [release for release in self.releases if not stable or release.version > stable.version]


def rollouts(history: History) -> dict[int, Rollout]:
    """Return the state of each contract that has a release, by the contract's number."""
    states: dict[int, Rollout] = defaultdict(Rollout)
    for event in history.log.items:
        if event.released:
            release = history.releases[event.released.version - 1]
            if number := history.contract_of(release):
                states[number].releases.append(release)
        for step in event.rollout:
            state = states[history.contract_of(history.releases[step.version - 1]) or 0]
            state.percents[step.version] = step.percent
            state.moved_on = max(state.moved_on, step.data_date or date.min)
            state.judged_until = max(state.judged_until, step.newest_row or date.min)
        for state in states.values() if event.withdrawn or event.pruned else ():
            state.withdraw([*event.withdrawn, *event.pruned])
    return {number: state for number, state in sorted(states.items()) if state.releases}


def take_steps(
    store: Store, choose: Callable[[History], list[RolloutStep]], by: str | None = None
) -> list[RolloutStep]:
    """Record the steps that `choose` picks. It is asked again if another writer changes the history meanwhile."""
    while True:
        history = History.read(store)
        steps = choose(history)
        if not steps or history.append(Event(by=by, rollout=steps)):
            return steps


def first_step(rollout: Rollout, percents: Sequence[int], day: date | None) -> list[RolloutStep]:
    """Return the step that begins the waiting release, unless another is still being rolled out."""
    if rollout.next or not rollout.waiting:
        return []
    percent = percents[0] if rollout.stable else EVERYONE
    return [RolloutStep(version=rollout.waiting.version, percent=percent, data_date=day)]


def move_by_hand(store: Store, percent: int, version: int | None, user: str, reason: str = "") -> Release:
    """Give a release to that share of devices, and return it. The default is the newest contract's rollout."""
    if not 0 <= percent <= EVERYONE:
        raise SpecError(f"Expected a percentage from 0 to 100, got {percent}.")

    def choose(history: History) -> list[RolloutStep]:
        named = history.find(version)
        if named.withdrawn:
            raise SpecError(f"Release {named.version} was withdrawn, so it cannot be rolled out.")
        rollout = rollouts(history).get(history.contract_of(named) or 0, Rollout())
        stable = rollout.stable
        release = named if version else rollout.begun or stable or named
        if stable is None and percent != EVERYONE:
            raise SpecError(f"No release of this contract is published yet, so release {release.version} needs 100.")
        if stable and release.version <= stable.version:
            begin = (
                f" To begin the waiting one, name it with --version {rollout.waiting.version}."
                if rollout.waiting
                else ""
            )
            raise SpecError(
                f"Release {release.version} is not being rolled out, because all devices get release {stable.version}. "
                f"To take that one from the devices, use `nighttrain rollback --to`.{begin}"
            )
        if any(other.version > release.version and other.version in rollout.percents for other in rollout.releases):
            raise SpecError(f"The rollout of a later release has begun, so release {release.version} was passed over.")
        if percent:
            release.verify()
        return [RolloutStep(version=release.version, percent=percent, reason=reason)]

    [step] = take_steps(store, choose, user)
    return History.read(store).find(step.version)


def rollout_status(history: History) -> dict[int, str]:
    """Return a few words on each release that devices get, wait for or were kept from, by its version."""
    status: dict[int, str] = {}
    for rollout in rollouts(history).values():
        if not rollout.stable:
            continue
        status |= {version: "halted" for version, percent in rollout.percents.items() if percent == 0}
        status[rollout.stable.version] = "stable"
        if rollout.next:
            status[rollout.next.version] = f"on {rollout.percent(rollout.next)}% of devices"
        if rollout.waiting:
            status[rollout.waiting.version] = "waiting"
    return status


def describe_devices(history: History) -> str:
    """Say which release the devices of each contract get."""
    states, sentences = rollouts(history), []
    for number in sorted(set(filter(None, map(history.contract_of, history.releases)))):
        rollout = states.get(number, Rollout())
        if rollout.stable:
            some = (
                f", and {rollout.percent(rollout.next)}% of them release {rollout.next.version}" if rollout.next else ""
            )
            sentences.append(f"Apps of contract {number} get release {rollout.stable.version}{some}.")
        elif number not in states:
            sentences.append(f"Contract {number} has no release left, so its apps keep the model that they have.")
    return " ".join(sentences)


def describe_rollout(history: History, release: Release) -> str:
    """Say in a sentence which devices get the release."""
    number = history.contract_of(release)
    rollout = rollouts(history).get(number or 0, Rollout())
    name, stable, begun = f"Release {release.version}", rollout.stable, rollout.next
    if stable and stable.version == release.version:
        return f"{name} is published as the stable release of contract {number}."
    if stable and begun and begun.version == release.version:
        return f"{name} is published to {rollout.percent(begun)}% of devices. The others keep release {stable.version}."
    if stable and rollout.percent(release) == 0:
        return f"The rollout of release {release.version} is halted. All devices get release {stable.version}."
    if begun and begun.version < release.version:
        return f"{name} waits for the rollout of release {begun.version} to finish."
    return f"{name} is not published."
