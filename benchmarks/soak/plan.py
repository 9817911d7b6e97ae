"""What happens on which night. It follows from the seed alone."""

import random
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import cycle, islice

YEAR, EARLY_NIGHT = 365, 30
CALM_NIGHTS = 10
"""So many nights, up to each of the two whose costs are compared, have no event."""


class Event(StrEnum):
    DRIFT = "sudden drift"
    MISSING_DAY = "missing day"
    RUINED_FILE = "ruined file"
    CORRECTION = "corrected file"
    POOR_MODEL = "poorly trained model"
    OTHER_SPLIT = "larger test split"
    RACE = "run overtaken before its push"
    REPEAT = "repeated run"
    BACKFILL = "backfill"
    ROLLBACK = "rollback"
    PRUNE = "prune"


_IN_A_YEAR = {
    Event.DRIFT: 8,
    Event.MISSING_DAY: 12,
    Event.RUINED_FILE: 5,
    Event.CORRECTION: 20,
    Event.POOR_MODEL: 8,
    Event.OTHER_SPLIT: 6,
    Event.RACE: 6,
    Event.REPEAT: 14,
    Event.BACKFILL: 12,
    Event.ROLLBACK: 10,
    Event.PRUNE: 16,
}
_RUNS_KILLED_IN_A_YEAR = 18
# Push has the most to lose.
_KILLED_STAGES = ("push", "train", "ingest", "export", "push", "report", "evaluate", "push", "validate")


@dataclass
class Night:
    number: int
    events: set[Event] = field(default_factory=set)
    kills: list[str] = field(default_factory=list)
    """Each names a stage, a rollback or a prune. One that finds no such work tonight waits for the next."""
    calm: bool = False
    fresh_start: bool = False
    """Late files arrive and the process is restarted, so that both calm stretches have like windows and workers."""


def make_plan(nights: int, seed: int, density: float = 1) -> list[Night]:
    chance = random.Random(seed)
    plan = [Night(number) for number in range(1, nights + 1)]
    if nights >= EARLY_NIGHT + CALM_NIGHTS:
        for last in (EARLY_NIGHT, nights):
            plan[last - CALM_NIGHTS].fresh_start = True
            for night in plan[last - CALM_NIGHTS : last]:
                night.calm = True
    eventful = [night for night in plan[2:] if not night.calm]

    def some(in_a_year: int) -> list[Night]:
        return chance.sample(eventful, min(len(eventful), round(in_a_year * density * nights / YEAR)))

    for event, in_a_year in _IN_A_YEAR.items():
        for night in some(in_a_year):
            night.events.add(event)
    for night, stage in zip(some(_RUNS_KILLED_IN_A_YEAR), cycle(_KILLED_STAGES)):
        night.kills.append(stage)
    for event, every in ((Event.ROLLBACK, 3), (Event.PRUNE, 5)):
        # Never the first, which shows how long one takes.
        for night in islice((night for night in plan if event in night.events), 1, None, every):
            night.kills.append(event.value)
    return plan
