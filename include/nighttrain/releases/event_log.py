"""The log of what happened to the releases, and the evidence that shows when some of it has been deleted or changed.

A log that has lost its end looks like a shorter log: a withdrawn release would be current again, or a number would be
given twice. So each event is copied to a second folder once it is committed. For events that have no copy, the evidence
is the releases' folders and the records of the runs that made them.

An event has no checksum, so the copy also shows when it has changed. The log's summary does have a checksum, and is
made from events that have passed this comparison. So only the few events that are newer than the summary are compared.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from pydantic import Field

from nighttrain.errors import NighttrainError
from nighttrain.releases.release import MANIFEST, Entry, Manifest
from nighttrain.store import Document, Record, Store
from nighttrain.store.checksums import File
from nighttrain.store.documents import Damaged
from nighttrain.store.folders import RELEASES
from nighttrain.store.log import Log, item_name, item_numbers
from nighttrain.store.run_keys import RECORD, run_key

LOG = f"{RELEASES}/log"
LOG_COPY = "release-log-copy"


class RolloutStep(Record):
    version: int
    percent: int
    """The share of devices that get the release from now on. At 0 its rollout is halted, and at 100 it is stable."""
    data_date: date | None = None
    """The data date of the run that took the step. It is None if a person did."""
    newest_row: date | None = None
    """The date of the newest row on which that run judged the release."""
    reason: str = ""


class Event(Document):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: str | None = None
    reason: str = ""
    """Why that person did it, in their own words."""
    released: Entry | None = None
    withdrawn: list[int] = []
    pruned: list[int] = []
    rollout: list[RolloutStep] = []
    contracts: dict[int, int] = {}
    """This gives contract numbers to the releases that were made without one, by their versions."""


class _Manifest(Document):
    """The part of a manifest that leads to the run."""

    run_id: str


class _Step(Record):
    key: str | None = None


class _RunRecord(Document):
    """The part of a run's record that names its release."""

    steps: dict[str, _Step] = {}


def read_events(store: Store) -> Log[Event]:
    """Return the whole log. Raise Damaged if there is evidence that an event has been lost or changed."""
    # The evidence is listed first, so that whatever a racing writer adds to it is in the log by the time that is read.
    copied = item_numbers(store.children(LOG_COPY))
    folders = {f"{RELEASES}/{name}": _version_of(name) for name in store.children(RELEASES)}
    restore = f"Copy the files of {store.uri(LOG_COPY)} into {store.uri(LOG)}, which restores the log."
    try:
        log = Log.read(store, LOG, Event)
    except Damaged as error:
        if not copied:
            raise
        raise Damaged(f"{error}\nThe store keeps such a backup. {restore}") from None
    if len(log.items) < max(copied, default=0):
        raise Damaged(
            f"The release log has lost events: {store.uri(LOG)} has {len(log.items)}, and there were {max(copied)}. "
            f"{restore}"
        )
    for number, event in enumerate(log.items, 1):
        if number > log.summarised and number in copied:
            _compare_with_copy(store, number, event)

    # A push that is under way, or was killed, has a folder with the next number too. But its run has not recorded it.
    next_version = 1 + sum(event.released is not None for event in log.items)
    unlisted = [key for key, version in folders.items() if version >= next_version]
    if not any(folders[key] > next_version or _was_pushed(store, key) for key in unlisted):
        return log
    if len(Log.read(store, LOG, Event).items) > len(log.items):  # That push has ended since the log was read.
        return read_events(store)
    raise Damaged(
        f"The release log has lost events: release {next_version} was made, and {store.uri(LOG)} does not have it. "
        "Restore that folder from a backup. If there is none, give up the releases that the log has lost, whose "
        f"numbers are then used again, by moving these out of the store: {', '.join(map(store.uri, unlisted))}"
    )


def copy_events(store: Store, events: tuple[Event, ...]) -> None:
    """Copy the committed events that have no copy yet."""
    with suppress(OSError, NighttrainError):  # The events are committed, and the next run tries again.
        copied = item_numbers(store.children(LOG_COPY))
        for number, event in enumerate(events, 1):
            if number not in copied:
                store.create(f"{LOG_COPY}/{item_name(number)}", event.to_bytes())


def _compare_with_copy(store: Store, number: int, event: Event) -> None:
    """Raise Damaged if an event and its copy differ. The message says which of them is intact, if that can be told."""
    event_key, copy_key = f"{LOG}/{item_name(number)}", f"{LOG_COPY}/{item_name(number)}"
    try:
        copy = Event.read(store, copy_key)
    except Damaged as error:
        raise Damaged(f"{error}\nThe store keeps such a backup. Copy {store.uri(event_key)} over it.") from None
    if copy == event:
        return
    advice = "Compare the two files, and copy the right one over the other."
    event_agrees, copy_agrees = _agrees_with_manifest(store, event), _agrees_with_manifest(store, copy)
    if event_agrees != copy_agrees:
        intact, damaged = (event_key, copy_key) if event_agrees else (copy_key, event_key)
        advice = f"Copy {store.uri(intact)}, which agrees with the release's manifest, over {store.uri(damaged)}."
    raise Damaged(
        f"The release log is damaged: {store.uri(event_key)} differs from its copy, {store.uri(copy_key)}.\n{advice}"
    )


def _agrees_with_manifest(store: Store, event: Event) -> bool:
    """Return whether the event is of a release, and says of it just what its manifest says."""
    entry = event.released
    if entry is None:
        return False
    try:
        content = store.read(f"{entry.key}/{MANIFEST}") or b""
        manifest = Manifest.parse(content, MANIFEST)
    except (Damaged, ValueError):  # A damaged key may not even be a path within the store.
        return False
    checksum = File.of(content).sha256 if entry.manifest_sha256 else None
    return entry == Entry.of(manifest, entry.key, checksum)


def _version_of(folder_name: str) -> int:
    """Return the version in a release folder's name, or 0 for any other folder."""
    match = re.fullmatch(r"([0-9]+)-[0-9a-f]{8}", folder_name)
    return int(match[1]) if match else 0


def _was_pushed(store: Store, key: str) -> bool:
    """Return whether the run that wrote this folder has recorded it as its release."""
    try:
        manifest = _Manifest.read(store, f"{key}/{MANIFEST}")
        record = _RunRecord.read(store, f"{run_key(manifest.run_id)}/{RECORD}")
    except Damaged:
        return False
    return any(step.key == key for step in record.steps.values())
