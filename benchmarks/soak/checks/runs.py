"""What a reported run must show: no future, no leak, no silent loss, and a why for every no."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import isclose
from pathlib import Path

from benchmarks.soak.checks.ledger import Claims
from benchmarks.soak.checks.stored import Json, Splits, read, records, splits_of
from benchmarks.soak.world import ROWS_A_DAY, TYPES, Ride, file_of


@dataclass(frozen=True)
class Reported:
    result: Json
    window: dict[date, list[Ride]]
    """The truth of the days that it may read."""

    def artifact(self, stage: str) -> Path | None:
        path = self.result["stages"].get(stage, {}).get("path")
        return Path(path) if path else None

    @cached_property
    def splits(self) -> Splits:
        return splits_of(ingested) if (ingested := self.artifact("ingest")) else {}

    @cached_property
    def usable(self) -> dict[int, Ride]:
        return {ride.ticket: ride for rides in self.window.values() for ride in rides if not ride.flaw}

    @property
    def ruined(self) -> bool:
        return sum(bool(ride.flaw) for ride in self.window[max(self.window)]) > ROWS_A_DAY // 10


def no_future(run: Reported) -> Claims:
    said = " ".join([*run.result["reasons"], *run.result["warnings"]])
    later = [day for day in re.findall(r"rides/([\d-]{10})", said) if day > run.result["data_date"]]
    yield not later, f"Its messages name files of {later}."
    yield run.result["outcome"] != "stopped" or run.ruined, f"It was stopped, though its own days are sound: {said}"
    if not (ingested := run.artifact("ingest")):
        return
    summary = read(ingested / "summary.json")
    sources = [origin["name"] for origin in summary["origins"]]
    yield sources == [file_of(day) for day in run.window], f"It read {sources}."
    types = {column["name"]: column["type"] for column in summary["columns"]["features"]}
    yield types == TYPES, f"Its columns are {types}."
    strangers = {ticket for tickets in run.splits.values() for ticket in tickets} - run.usable.keys()
    yield not strangers, f"{len(strangers)} of its records are of no usable row in its window."
    fares, found = [run.usable[ticket].fare for ticket in run.splits["train"]], summary["train"]["columns"]["fare"]
    yield isclose(found["mean"], sum(fares) / len(fares), rel_tol=1e-5), "Its statistics are of other rows."


def no_leak(run: Reported, homes: dict[int, str], trained_on: Mapping[int, set[int]]) -> Claims:
    """`homes` collects each ticket's split under these fractions. `trained_on` has each release's tickets."""
    if not run.splits:
        return
    moved = [t for split, tickets in run.splits.items() for t in tickets if homes.setdefault(t, split) != split]
    yield not moved, f"{len(moved)} rows are in two splits, or in another than on an earlier night."
    if not (evaluated := run.artifact("evaluate")):
        return
    verdict, test = read(evaluated / "summary.json")["verdict"], set(run.splits["test"])
    for comparison in filter(None, (check["comparison"] for check in verdict["checks"])):
        rival, release = comparison["against"], re.search(r"release (\d+)", comparison["against"])
        seen = len(test & trained_on[int(release[1])]) if release else 0
        yield comparison["rows"] == len(test) - seen, f"{rival} saw {seen} of {len(test)} rows: {comparison}"
        if seen:
            counted = any(f"Left out {seen} test row" in note and rival in note for note in verdict["notes"])
            yield counted, f"The {seen} rows that {rival} trained on are not counted: {verdict['notes']}"


def no_silent_loss(run: Reported) -> Claims:
    if not (ingested := run.artifact("ingest")):
        return
    used = Counter(ticket for tickets in run.splits.values() for ticket in tickets)
    yield used == Counter(run.usable.keys()), f"It has {used.total()} records for {len(run.usable)} usable rows."
    stale = [
        record
        for split in run.splits
        for record in records(ingested, split)
        if abs(record["fare"].float_list.value[0] - run.usable[record["ticket"].int64_list.value[0]].fare) > 1e-3
    ]
    yield not stale, f"{len(stale)} records have another fare than their file has now."
    planted = {
        (file_of(day), str(line))
        for day, rides in run.window.items()
        for line, ride in enumerate(rides, 2)
        if ride.flaw
    }
    listed = re.findall(r"^(\S+), line (\d+)\b.*: \w.+", (ingested / "skipped.txt").read_text(), re.MULTILINE)
    yield sorted(listed) == sorted(planted), f"Planted or listed with a reason, but not both: {planted ^ set(listed)}"
    counts = {split: len(tickets) for split, tickets in run.splits.items()} | {"skipped": len(planted)}
    yield run.result["rows"] == counts, f"It reports {run.result['rows']}, and the truth is {counts}."


def a_why(run: Reported) -> Claims:
    outcome, reasons = run.result["outcome"], run.result["reasons"]
    said = " ".join(reasons)
    if outcome != "pushed":
        yield bool(reasons) and all(len(reason.split()) > 3 for reason in reasons), f"It is {outcome}: {reasons}"
        page = Path(run.result["report"]).read_text()
        yield reasons[0].split()[0] in page and outcome in page.lower(), f"Its report does not say why it is {outcome}."
    if outcome == "rejected":
        yield bool(re.search(r"\d against \d|rolled back", said)), f"A rejection gives no scores: {said}"
    if outcome == "superseded":
        yield run.result["data_date"] in said, f"It is superseded, and does not give its date: {said}"
    if outcome == "stopped":
        place = f"{file_of(max(run.window))}, line "
        yield place in said and "data.max_skipped" in said, f"A stop names no place, or no setting: {said}"
    if run.artifact("validate") and str(max(run.window)) != run.result["data_date"]:
        warned = any(f"no rows for {run.result['data_date']}" in warning for warning in run.result["warnings"])
        yield warned, "Its last day is missing, and it does not say so."
