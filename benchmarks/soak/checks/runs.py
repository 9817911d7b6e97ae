"""These checks show that a run saw no later day, leaked no test row, lost no row, and explained any refusal."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from pathlib import Path
from statistics import mean

from benchmarks.soak.checks.results import Claims
from benchmarks.soak.checks.store_files import Json, Splits, read, records, splits_of
from benchmarks.soak.checks.truth import KnownRelease, Obstacle, RunInputs
from benchmarks.soak.damage import Damage
from benchmarks.soak.project import CUT_SHORT, LABEL, TYPES, file_of


@dataclass(frozen=True)
class ReportedRun:
    result: Json
    inputs: RunInputs
    obstacles: list[Obstacle]
    damage: Damage

    @property
    def outcome(self) -> str:
        return self.result["outcome"]

    @property
    def reasons(self) -> str:
        return " ".join(self.result["reasons"])

    def artifact(self, stage: str) -> Path | None:
        path = self.result["stages"].get(stage, {}).get("path")
        return Path(path) if path else None

    @cached_property
    def ingested(self) -> Path | None:
        """Return the folder of its records, or None if the soak has damaged them and the run ended before noticing."""
        folder = self.artifact("ingest")
        return None if folder is None or any(map(self.damage.is_damaged, folder.rglob("*"))) else folder

    @cached_property
    def splits(self) -> Splits:
        return splits_of(self.ingested) if self.ingested else {}


def no_future(run: ReportedRun) -> Claims:
    said = " ".join([run.reasons, *run.result["warnings"]])
    later = [day for day in re.findall(r"rides/([\d-]{10})", said) if day > run.result["data_date"]]
    yield not later, f"Its messages name files of {later}."
    if run.outcome == "stopped":
        yield bool(run.obstacles), f"It was stopped, though its own days are sound: {said}"
        later = [day for day in re.findall(r"\d{4}-\d\d-\d\d", run.reasons) if day > run.result["data_date"]]
        yield not later, f"Its error names the days {later}."
    if not run.ingested:
        return
    summary, usable = read(run.ingested / "summary.json"), run.inputs.usable
    sources = [origin["name"] for origin in summary["origins"]]
    yield sources == [file_of(day) for day in run.inputs.window], f"It read {sources}."
    types = {column["name"]: column["type"] for column in summary["columns"]["features"]}
    yield types == TYPES, f"Its columns are {types}."
    unknown = {ticket for tickets in run.splits.values() for ticket in tickets} - usable.keys()
    yield not unknown, f"{len(unknown)} of its records match no usable row in its window."
    true_mean = mean(usable[ticket].distance for ticket in run.splits["train"])
    stored_mean = summary["train"]["columns"]["distance"]["mean"]
    yield isclose(stored_mean, true_mean, rel_tol=1e-5), "Its statistics are of other rows."


def no_leak(run: ReportedRun, split_of: dict[int, str], releases: Mapping[int, KnownRelease]) -> Claims:
    """`split_of` collects each ticket's split, over all the runs that have the same split fractions."""
    if not run.splits:
        return
    moved = []
    for split, tickets in run.splits.items():
        for ticket in tickets:
            if split_of.setdefault(ticket, split) != split:
                moved.append(ticket)
    yield not moved, f"{len(moved)} rows are in two splits, or in another than on an earlier night."
    evaluated = run.artifact("evaluate")
    if not evaluated:
        return
    verdict = read(evaluated / "summary.json")["verdict"]
    for comparison in filter(None, (check["comparison"] for check in verdict["checks"])):
        other, rows, seen = comparison["against"], set(run.splits["test"]), 0
        if named := re.search(r"release (\d+)", other):
            release = releases[int(named[1])]
            rows = {ticket for ticket in rows if run.inputs.usable[ticket].payment in release.classes}
            seen = len(rows & release.trained_on)
        yield comparison["rows"] == len(rows) - seen, f"{other} saw {seen} of {len(rows)} rows: {comparison}"
        if seen:
            counted = any(f"Left out {seen} test row" in note and other in note for note in verdict["notes"])
            yield counted, f"The {seen} rows that {other} trained on are not counted: {verdict['notes']}"


def no_silent_loss(run: ReportedRun) -> Claims:
    if not run.ingested:
        return
    usable = run.inputs.usable
    used = Counter(ticket for tickets in run.splits.values() for ticket in tickets)
    yield used == Counter(usable.keys()), f"It has {used.total()} records for {len(usable)} usable rows."
    stale = [
        record
        for split in run.splits
        for record in records(run.ingested, split)
        if record[LABEL].bytes_list.value[0].decode() != usable[record["ticket"].int64_list.value[0]].payment
    ]
    yield not stale, f"{len(stale)} records have another label than their file had."
    flawed = {
        (file_of(day), str(line))
        for day, rides in run.inputs.window.items()
        for line, ride in enumerate(rides, 2)
        if ride.flaw
    }
    listed = re.findall(r"^(\S+), line (\d+)\b.*: \w.+", (run.ingested / "skipped.txt").read_text(), re.MULTILINE)
    yield sorted(listed) == sorted(flawed), f"Flawed or listed with a reason, but not both: {flawed ^ set(listed)}"
    counts = {split: len(tickets) for split, tickets in run.splits.items()} | {"skipped": len(flawed)}
    yield run.result["rows"] == counts, f"It reports {run.result['rows']}, and the truth is {counts}."
    for day, rides in run.inputs.window.items():
        if rides[-1].flaw == CUT_SHORT:
            warned = any(file_of(day) in warning and "cut short" in warning for warning in run.result["warnings"])
            yield warned, f"{file_of(day)} is cut short, and no warning says so."


def gives_its_reason(run: ReportedRun, given_up: bool) -> Claims:
    """`given_up` says that the run was killed and not retried."""
    outcome, reasons = run.outcome, run.result["reasons"]
    if outcome != "pushed":
        yield bool(reasons) and all(len(reason.split()) > 3 for reason in reasons), f"It is {outcome}: {reasons}"
        page = Path(run.result["report"]).read_text()
        yield reasons[0].split()[0] in page and outcome in page.lower(), f"Its report does not say why it is {outcome}."
    if outcome == "rejected":
        has_evidence = re.search(r"\d against \d|rolled back|\d test rows", run.reasons)
        yield bool(has_evidence), f"A rejection gives no figures: {run.reasons}"
    if outcome == "superseded":
        yield run.result["data_date"] in run.reasons, f"It is superseded, and does not give its date: {run.reasons}"
    if outcome in ("stopped", "failed") and run.obstacles and not given_up:
        named = any(obstacle.is_named_in(run.reasons) for obstacle in run.obstacles)
        yield named, f"It does not name the true cause, {run.obstacles}: {run.reasons}"
    if run.artifact("validate") and run.inputs.newest_row != run.inputs.data_date:
        warned = any(f"no rows for {run.inputs.data_date}" in warning for warning in run.result["warnings"])
        yield warned, "Its last day is missing, and it does not say so."


def blocked_by_its_obstacles(run: ReportedRun) -> Claims:
    for obstacle in run.obstacles:
        yield run.outcome != "pushed", f"It was pushed despite {obstacle.kind}."
