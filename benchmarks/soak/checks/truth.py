"""The soak knows what a run was given, and what should block it, without asking Nighttrain."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from benchmarks.soak.project import ROWS_A_DAY, Ride, Window, file_of


@dataclass(frozen=True)
class RunInputs:
    """This is the project as it was when a run started."""

    data_date: date
    window: Window
    settings: dict[str, Any]
    """These are the spec's values with the run's overrides, by dotted key."""
    forced_by: str | None
    baseline: int | None
    labels_are_swapped: bool
    changed_while_read: bool

    @cached_property
    def usable(self) -> dict[int, Ride]:
        """Return the rides without a flaw, by ticket."""
        return {ride.ticket: ride for rides in self.window.values() for ride in rides if not ride.flaw}

    @cached_property
    def classes(self) -> set[str]:
        return {ride.payment for ride in self.usable.values()}

    @property
    def newest_row(self) -> date | None:
        return max(self.window, default=None)

    def adds_nothing_to(self, earlier: "RunInputs") -> bool:
        has_new_data = any(earlier.window.get(day) != rides for day, rides in self.window.items())
        return self.settings == earlier.settings and not has_new_data


@dataclass(frozen=True)
class KnownRelease:
    """The soak notes these facts about a release when it is made."""

    inputs: RunInputs
    classes: list[str]
    trained_on: set[int]
    anchor: int


@dataclass(frozen=True)
class Obstacle:
    """An obstacle is a fault that must keep a run from making a release."""

    kind: str
    phrases: list[str]
    """A run that stops for this fault must say all of these."""

    def is_named_in(self, message: str) -> bool:
        return all(phrase in message for phrase in self.phrases)


RENAMED, DAMAGED = "a renamed class", "a damaged release"


def obstacles(
    inputs: RunInputs, releases: Mapping[int, KnownRelease], damaged: Mapping[int, str]
) -> Iterator[Obstacle]:
    """`damaged` has the path of the damaged file for each release that the run needs and that has one."""
    newest = inputs.newest_row
    if newest is None:
        yield Obstacle("no data", ["rides/", str(inputs.data_date)])
        return
    if sum(bool(ride.flaw) for ride in inputs.window[newest]) > ROWS_A_DAY // 10:
        yield Obstacle("a ruined file", [f"{file_of(newest)}, line ", "data.max_skipped"])
    if inputs.changed_while_read:
        yield Obstacle("a file that changed while it was read", [file_of(newest), "changed while", "Run again"])
    if inputs.forced_by:
        return
    for version, path in damaged.items():
        yield Obstacle(DAMAGED, [f"Release {version} is damaged", path, "Restore", "rollback", "--force"])
    if inputs.baseline is None:
        return
    if new_names := inputs.classes - set(releases[inputs.baseline].classes):
        yield Obstacle(RENAMED, ["renamed", *new_names, "data.renamed_classes"])
    if inputs.labels_are_swapped:
        yield Obstacle("swapped labels", ["exchanged", "cash", "account"])


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= dotted(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
