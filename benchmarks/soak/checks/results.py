"""This module counts the checks that were made, and collects those that failed."""

import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

Claims = Iterable[tuple[bool, str]]
"""Each claim says whether something holds, and gives the message for the case that it does not."""


class Promise(StrEnum):
    NO_FUTURE = "1. No future"
    NO_LEAK = "2. No leak"
    NO_SKEW = "3. No skew"
    AS_SCORED = "4. What ships is what was scored"
    NEVER_BACKWARDS = "5. Never backwards"
    WHOLE_OR_ABSENT = "6. Whole or absent"
    REPEATABLE = "7. Repeatable"
    NO_SILENT_LOSS = "8. No silent loss"
    REASON_GIVEN = "9. Every no has a why"
    READABLE = "10. Stored means readable"
    APP_WORKS = "11. The app keeps working"
    TRUTHFUL = "12. Every page tells the truth"
    NOTHING_WRONG_SHIPS = "A fault in the data or the store blocks the release"
    NO_CRASH = "Nothing crashes"


@dataclass(frozen=True)
class Failure:
    night: int
    promise: Promise
    what: str

    def __str__(self) -> str:
        return f"{self.promise}, night {self.night}: {self.what}"


class CheckResults:
    def __init__(self) -> None:
        self.night = 0
        self.counts: Counter[Promise] = Counter()
        self.failures: list[Failure] = []

    def check(self, promise: Promise, claims: Claims) -> None:
        with self.guard(promise):
            for holds, message in claims:
                self.counts[promise] += 1
                if not holds:
                    self.failures.append(Failure(self.night, promise, message))

    @contextmanager
    def guard(self, promise: Promise) -> Iterator[None]:
        """A check that raises counts as a broken promise, and the soak goes on."""
        try:
            yield
        except Exception:
            self.counts[promise] += 1
            self.failures.append(Failure(self.night, promise, f"It could not be checked.\n{traceback.format_exc()}"))

    def failures_of(self, promise: Promise) -> list[Failure]:
        return [failure for failure in self.failures if failure.promise == promise]
