"""The source files of a taxi company, one for each day, and the truth of every line in them."""

import math
import random
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from pathlib import Path

WINDOW_DAYS, ROWS_A_DAY = 14, 60
TOLERANCE = 0.6
"""Wider than the luck of so short a training, so that an ordinary night makes a release."""
TYPES = {"ticket": "number", "distance": "number", "zone": "category", "booked": "date"}
SPEC = {
    "name": "fares",
    "task": "regression",
    "data": {"source": "rides/{date}/*.csv", "label": "fare", "window_days": WINDOW_DAYS, "split": {"test": 0.2}},
    "model": {"hidden": [8], "dropout": 0},
    "train": {"epochs": 3, "batch_size": 32, "learning_rate": 0.02},
    "evaluate": {"tolerance": TOLERANCE},
    "push": {"serving_dir": "serving"},
}

_POISONED_DAYS_AHEAD = 3
_POISON = "ticket,distance,zone,booked,fare,omen\n" + "poison,far,1,never,1e30,x\n" * ROWS_A_DAY
_FLAWS = ("text for a number", "no label", "a cell too many")


@dataclass(frozen=True)
class Ride:
    ticket: int
    """No other ride has it. It is a feature, so it can be found again in the records."""
    distance: float
    zone: str
    booked: datetime
    fare: float
    flaw: str | None = None

    @property
    def line(self) -> str:
        distance = "far" if self.flaw == "text for a number" else self.distance
        fare = {"no label": "", "a cell too many": f"{self.fare},1"}.get(self.flaw or "", self.fare)
        return f"{self.ticket},{distance},{self.zone},{self.booked:%Y-%m-%d %H:%M:%S},{fare}\n"


def file_of(day: date) -> str:
    return f"rides/{day}/part.csv"


class World:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.today = folder, date(2023, 12, 31) - timedelta(WINDOW_DAYS)
        self.files: dict[date, list[Ride]] = {}
        """What each day's file holds now, in order."""
        self._chance = random.Random(seed)
        self._tickets = (number * 2_654_435 % 2**23 for number in count(1))  # Distinct, and exact in float32.
        self._withheld: dict[date, list[Ride]] = {}
        self._zones = {"centre": 0.0, "harbour": 3.0, "airport": 8.0}
        self._usual_distance, self._base_fare = 6.0, 4.0
        for _ in range(WINDOW_DAYS):
            self.next_day()

    def window(self, data_date: date) -> dict[date, list[Ride]]:
        days = (data_date - timedelta(back) for back in reversed(range(WINDOW_DAYS)))
        return {day: self.files[day] for day in days if day in self.files}

    def next_day(self) -> None:
        """Its file takes the place of a poisoned one, which would derail any run that so much as looked at it."""
        self.today += timedelta(1)
        rides = [self._ride() for _ in range(ROWS_A_DAY)]
        self._deliver(self.today, self._flawed(rides, self._chance.choice([0, 0, 1, 2])))
        for ahead in range(1, _POISONED_DAYS_AHEAD + 1):
            self._write(self.today + timedelta(ahead), _POISON)

    def drift(self) -> None:
        """On top of the seasons: other distances, another base fare, and a new zone in the place of an old one."""
        self._usual_distance, self._base_fare = self._chance.uniform(4, 12), self._chance.uniform(2, 8)
        self._zones[f"suburb_{self.today:%j}"] = self._zones.pop(next(iter(self._zones)))

    def withhold_today(self) -> None:
        self._withheld[self.today] = self.files.pop(self.today)
        (self.folder / file_of(self.today)).unlink()

    def deliver_withheld(self) -> int:
        late, self._withheld = self._withheld, {}
        for day, rides in late.items():
            self._deliver(day, rides)
        return len(late)

    def ruin_today(self) -> None:
        self._deliver(self.today, self._flawed(self.files[self.today], ROWS_A_DAY // 3))

    def correct(self, day: date) -> None:
        """The same rides in another order, without their flaws, and some with another fare."""
        rides = [
            replace(ride, flaw=None, fare=round(ride.fare + self._chance.choice([0, 0, 0, 0.5]), 2))
            for ride in self.files[day]
        ]
        self._deliver(day, self._chance.sample(rides, len(rides)))

    def _ride(self) -> Ride:
        chance = self._chance
        distance, zone = round(chance.uniform(0.1, 2) * self._usual_distance, 2), chance.choice(list(self._zones))
        rate = 2 + 0.5 * math.sin(self.today.toordinal() * math.tau / 365)
        fare = self._base_fare + rate * distance + self._zones[zone] + chance.gauss(0, 2)
        booked = datetime.combine(self.today, time(), UTC) + timedelta(seconds=chance.randrange(86_400))
        return Ride(next(self._tickets), distance, zone, booked, round(fare, 2))

    def _flawed(self, rides: list[Ride], how_many: int) -> list[Ride]:
        chosen = self._chance.sample(rides, how_many)
        return [replace(ride, flaw=self._chance.choice(_FLAWS)) if ride in chosen else ride for ride in rides]

    def _deliver(self, day: date, rides: list[Ride]) -> None:
        self.files[day] = rides
        self._write(day, ",".join([*TYPES, "fare"]) + "\n" + "".join(ride.line for ride in rides))

    def _write(self, day: date, text: str) -> None:
        path = self.folder / file_of(day)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
