"""The plan says which events happen on which night. It depends only on its length, the seed and the density."""

import random
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import cycle

YEAR, EARLY_NIGHT = 365, 30
CALM_NIGHTS = 10
"""The costs of the early night and the last night are compared. This many nights up to each have no event."""
OUTAGE_NIGHTS = 17
"""An outage of the feed is longer than the window, so its last nights have no data at all."""


class Event(StrEnum):
    DRIFT = "sudden drift"
    CORRECTION = "corrected file"
    POOR_MODEL = "poorly trained model"
    OTHER_SPLIT = "larger test split"
    REPEAT = "repeated run"
    BACKFILL = "backfill"
    ROLLBACK = "rollback"
    PRUNE = "prune"

    FEED_DOWN = "night of a feed outage"
    MISSING_DAY = "missing day"
    RUINED_FILE = "ruined file"
    CUT_FILE = "file delivered cut short"
    RENAME = "class renamed by mistake"
    RENAME_FOR_GOOD = "class renamed for good"
    SWAP = "two classes swapped"
    DAMAGED_RECORDS = "bit flipped in cached TFRecords"
    DAMAGED_RUN_RECORD = "bit flipped in the record of an earlier run"

    RACE = "run overtaken before its push"
    CUT_WHILE_READ = "file cut during ingest"
    REWRITTEN_WHILE_READ = "file rewritten during ingest"
    REWRITTEN_BEFORE_PUSH = "file rewritten before the push"
    SPEC_EDITED = "spec edited before the push"
    DAMAGED_ARTIFACT = "bit flipped in a cached artifact"
    DAMAGED_RELEASE = "bit flipped in the current release"


# The numbers say how often each event happens in a year. These can share a night with any other.
_ROUTINE = {
    Event.DRIFT: 8,
    Event.CORRECTION: 20,
    Event.POOR_MODEL: 8,
    Event.OTHER_SPLIT: 6,
    Event.REPEAT: 14,
    Event.BACKFILL: 12,
    Event.ROLLBACK: 10,
    Event.PRUNE: 16,
}
# A night has at most one of these, and none during an outage.
_INCIDENTS = {
    Event.MISSING_DAY: 8,
    Event.RUINED_FILE: 5,
    Event.CUT_FILE: 4,
    Event.RENAME: 3,
    Event.RENAME_FOR_GOOD: 2,
    Event.SWAP: 3,
    Event.DAMAGED_RECORDS: 6,
    Event.DAMAGED_RUN_RECORD: 4,
    Event.RACE: 6,
    Event.CUT_WHILE_READ: 4,
    Event.REWRITTEN_WHILE_READ: 4,
    Event.REWRITTEN_BEFORE_PUSH: 3,
    Event.SPEC_EDITED: 3,
    Event.DAMAGED_ARTIFACT: 15,
    Event.DAMAGED_RELEASE: 15,
}
_OUTAGES_IN_A_YEAR = 2
_RUNS_KILLED_IN_A_YEAR = 18
# Push is killed most often, because it has the most to lose.
_KILLED_STAGES = ("push", "train", "ingest", "export", "push", "report", "evaluate", "push", "validate")


@dataclass
class Night:
    number: int
    events: set[Event] = field(default_factory=set)
    kills: list[str] = field(default_factory=list)
    """Each names a stage, "rollback" or "prune". A kill that finds no such work tonight waits for a later night."""
    calm: bool = False
    restarts: bool = False
    """Late files arrive and the process is restarted, so that both calm stretches have similar windows and workers."""


def make_plan(nights: int, seed: int, density: float = 1) -> list[Night]:
    """Return a plan in which each kind of event happens at least once, if there are enough nights for that."""
    rng = random.Random(seed)
    plan = [Night(number) for number in range(1, nights + 1)]
    if nights >= EARLY_NIGHT + CALM_NIGHTS:
        for last in (EARLY_NIGHT, nights):
            plan[last - CALM_NIGHTS].restarts = True
            for night in plan[last - CALM_NIGHTS : last]:
                night.calm = True
    eventful = [night for night in plan[2:] if not night.calm]

    def times(in_a_year: int) -> int:
        return max(1, round(in_a_year * density * nights / YEAR))

    def some_nights(in_a_year: int) -> list[Night]:
        return rng.sample(eventful, min(len(eventful), times(in_a_year)))

    for _ in range(times(_OUTAGES_IN_A_YEAR)):
        _add_outage(eventful, rng)
    free = [night for night in eventful if not night.events]
    rng.shuffle(free)
    repeats = [event for event, in_a_year in _INCIDENTS.items() for _ in range(times(in_a_year) - 1)]
    for night, incident in zip(free, [*_INCIDENTS, *repeats], strict=False):
        night.events.add(incident)
    for event, in_a_year in _ROUTINE.items():
        for night in some_nights(in_a_year):
            night.events.add(event)

    for night, stage in zip(some_nights(_RUNS_KILLED_IN_A_YEAR), cycle(_KILLED_STAGES)):
        night.kills.append(stage)
    for event, every in ((Event.ROLLBACK, 3), (Event.PRUNE, 5)):
        # The first is never killed, because it shows how long one takes.
        with_event = [night for night in plan if event in night.events]
        for night in with_event[1::every]:
            night.kills.append(event.value)
    return plan


def _add_outage(eventful: list[Night], rng: random.Random) -> None:
    """Stop the feed on consecutive nights that have no event yet, if there are enough of them."""
    free = {night.number: night for night in eventful if not night.events}
    starts = [first for first in free if set(range(first, first + OUTAGE_NIGHTS)) <= free.keys()]
    if starts:
        first = rng.choice(starts)
        for number in range(first, first + OUTAGE_NIGHTS):
            free[number].events.add(Event.FEED_DOWN)
