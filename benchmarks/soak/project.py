"""This module writes a taxi company's spec and its daily source files, and remembers every line in them.

The model predicts how a ride is paid: cheap rides mostly in cash, dearer ones by card, and the dearest on account.
"""

import copy
import math
import random
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.harness import write_spec

WINDOW_DAYS, ROWS_A_DAY = 14, 60
TOLERANCE = 0.15
"""This is wider than the luck of so short a training, so that an ordinary night makes a release."""
TYPES = {"ticket": "number", "distance": "number", "zone": "category", "booked": "date"}
LABEL, METRIC = "payment", "log_loss"
SPEC: dict[str, Any] = {
    "name": "payments",
    "task": "classification",
    "data": {"source": "rides/{date}/*.csv", "label": LABEL, "window_days": WINDOW_DAYS, "split": {"test": 0.2}},
    "model": {"hidden": [8], "dropout": 0},
    "train": {"epochs": 3, "batch_size": 32, "learning_rate": 0.02, "seed": 0},
    "evaluate": {"metric": METRIC, "tolerance": TOLERANCE},
    "push": {"serving_dir": "serving"},
}
CUT_SHORT = "cut inside its label"

_HEADER = ",".join([*TYPES, LABEL])
_POISONED_DAYS_AHEAD = 3
_POISON = f"{_HEADER},omen\n" + "poison,far,1,never,gold,x\n" * ROWS_A_DAY
_FLAWS = ("text for a number", "no label", "a cell too many")
_SWAPPED = {"cash": "account", "account": "cash"}


@dataclass(frozen=True)
class Ride:
    ticket: int
    """No other ride has this number. It is a feature, so the ride can be found again in the records."""
    distance: float
    zone: str
    booked: datetime
    payment: str
    flaw: str | None = None

    @property
    def line(self) -> str:
        distance = "far" if self.flaw == "text for a number" else self.distance
        endings = {"no label": "\n", "a cell too many": f"{self.payment},1\n", CUT_SHORT: self.payment[:2]}
        ending = endings.get(self.flaw or "", f"{self.payment}\n")
        return f"{self.ticket},{distance},{self.zone},{self.booked:%Y-%m-%d %H:%M:%S},{ending}"


Window = dict[date, list[Ride]]


def file_of(day: date) -> str:
    return f"rides/{day}/part.csv"


def text_of(rides: list[Ride]) -> str:
    return f"{_HEADER}\n" + "".join(ride.line for ride in rides)


class TaxiProject:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder = folder
        self.today = date(2023, 12, 31) - timedelta(WINDOW_DAYS)
        self.spec = copy.deepcopy(SPEC)
        self.spec_path = write_spec(folder, self.spec)
        self.files: Window = {}
        """This holds the rides that are now in each day's file, in order."""
        self.labels_are_swapped = False
        self._rng = random.Random(seed)
        self._tickets = (number * 2_654_435 % 2**23 for number in count(1))  # They are distinct, and exact in float32.
        self._withheld: Window = {}
        self._before_the_fault: Window = {}
        self._zones = {"centre": -2.0, "harbour": 0.0, "airport": 2.0}
        self._usual_distance = 6.0
        self._card = "card"
        for _ in range(WINDOW_DAYS):
            self.next_day()

    def window(self, data_date: date) -> Window:
        days = (data_date - timedelta(back) for back in reversed(range(WINDOW_DAYS)))
        return {day: self.files[day] for day in days if day in self.files}

    def next_day(self) -> None:
        """Write today's file. The days ahead get poisoned files, which would derail any run that looked at them."""
        self.today += timedelta(1)
        rides = [self._ride() for _ in range(ROWS_A_DAY)]
        self.deliver(self.today, self._with_flaws(rides, self._rng.choice([0, 0, 1, 2])))
        for ahead in range(1, _POISONED_DAYS_AHEAD + 1):
            self._write(self.today + timedelta(ahead), _POISON)

    def deliver(self, day: date, rides: list[Ride]) -> None:
        self.files[day] = rides
        self._write(day, text_of(rides))

    def edit_spec(self) -> None:
        self.spec["train"]["seed"] += 10
        write_spec(self.folder, self.spec)

    def drift(self) -> None:
        """On top of the seasons, the usual distance changes, and a new zone takes the place of an old one."""
        self._usual_distance = self._rng.uniform(4, 9)
        oldest_zone = next(iter(self._zones))
        self._zones[f"suburb_{self.today:%j}"] = self._zones.pop(oldest_zone)

    def withhold_today(self) -> None:
        self._withheld[self.today] = self.files.pop(self.today)
        (self.folder / file_of(self.today)).unlink()

    def deliver_withheld(self) -> int:
        """Deliver the files that were withheld, and return their number."""
        late, self._withheld = self._withheld, {}
        for day, rides in late.items():
            self.deliver(day, rides)
        return len(late)

    def corrected(self, day: date) -> list[Ride]:
        """Return the day's rides in another order, without their flaws, and with a few labels changed."""
        rides = [replace(ride, flaw=None) for ride in self.files[day]]
        for index in self._rng.sample(range(len(rides)), 3):
            rides[index] = replace(rides[index], payment=self._rng.choice(rides).payment)
        return self._rng.sample(rides, len(rides))

    def cut_short(self, day: date) -> list[Ride]:
        """Return the first three quarters of the day's rides, ending inside the last cell."""
        *whole, last = self.files[day][: ROWS_A_DAY * 3 // 4]
        return [*whole, replace(last, flaw=CUT_SHORT)]

    def ruin_today(self) -> None:
        self._deliver_until_repaired(self.today, self._with_flaws(self.files[self.today], ROWS_A_DAY // 3))

    def cut_today(self) -> None:
        self._deliver_until_repaired(self.today, self.cut_short(self.today))

    def rename_class(self, for_good: bool) -> None:
        """From today's file on, payment by card has another name."""
        new_name = f"plastic_{self.today:%j}"
        rides = _relabelled(self.files[self.today], {self._card: new_name})
        if for_good:
            self._card = new_name
            self.deliver(self.today, rides)
        else:
            self._deliver_until_repaired(self.today, rides)

    def swap_labels(self) -> None:
        """Export the whole window again, with the names of two classes exchanged."""
        self.labels_are_swapped = True
        for day, rides in self.window(self.today).items():
            self._deliver_until_repaired(day, _relabelled(rides, _SWAPPED))

    @property
    def awaits_repair(self) -> bool:
        return bool(self._before_the_fault)

    def repair(self) -> None:
        for day, rides in self._before_the_fault.items():
            self.deliver(day, rides)
        self._before_the_fault = {}
        self.labels_are_swapped = False

    def _deliver_until_repaired(self, day: date, rides: list[Ride]) -> None:
        self._before_the_fault[day] = self.files[day]
        self.deliver(day, rides)

    def _ride(self) -> Ride:
        rng = self._rng
        relative_distance = rng.uniform(0.1, 2)
        zone = rng.choice(list(self._zones))
        rate = 12 + math.sin(self.today.toordinal() * math.tau / 365)
        fare = rate * relative_distance + self._zones[zone] + rng.gauss(0, 2)
        payment = "cash" if fare < 8.5 else self._card if fare < 17 else "account"
        booked = datetime.combine(self.today, time(), UTC) + timedelta(seconds=rng.randrange(86_400))
        return Ride(next(self._tickets), round(relative_distance * self._usual_distance, 2), zone, booked, payment)

    def _with_flaws(self, rides: list[Ride], how_many: int) -> list[Ride]:
        chosen = self._rng.sample(rides, how_many)
        return [replace(ride, flaw=self._rng.choice(_FLAWS)) if ride in chosen else ride for ride in rides]

    def _write(self, day: date, text: str) -> None:
        path = self.folder / file_of(day)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def _relabelled(rides: list[Ride], new_names: dict[str, str]) -> list[Ride]:
    return [replace(ride, payment=new_names.get(ride.payment, ride.payment)) for ride in rides]
