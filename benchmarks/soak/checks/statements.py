"""Every date, score, setting and state that a result, a page or a release gives must be what really happened."""

import hashlib
import re
from collections.abc import Mapping
from math import isclose
from pathlib import Path

from benchmarks.soak.checks.models import NewRelease, classes_of, log_losses
from benchmarks.soak.checks.results import Claims
from benchmarks.soak.checks.runs import ReportedRun
from benchmarks.soak.checks.store_files import StoreFiles
from benchmarks.soak.checks.truth import KnownRelease, dotted
from benchmarks.soak.damage import Damage
from benchmarks.soak.project import METRIC, file_of, text_of

_ROUNDING = 0.002
"""Pages round a score to four digits, and the SavedModel's score is a little off that of the float16 file."""


def result_is_true(run: ReportedRun) -> Claims:
    inputs, result = run.inputs, run.result
    truth = {
        "data_date": str(inputs.data_date),
        "newest_row": str(inputs.newest_row) if run.artifact("ingest") else None,
        "forced_by": inputs.forced_by,
    }
    for key, value in truth.items():
        yield result[key] == value, f"The result gives {key} as {result[key]}, and the truth is {value}."
    baseline = result["baseline"] and result["baseline"]["version"]
    yield baseline == inputs.baseline, f"The result's baseline is {baseline}, and the truth is {inputs.baseline}."


def report_is_true(run: ReportedRun) -> Claims:
    page = Path(run.result["report"]).read_text()
    yield f"data date {run.inputs.data_date}" in page, "The report gives a wrong data date."
    if run.artifact("ingest"):
        yield f"newest row {run.inputs.newest_row}" in page, "The report gives a wrong date for the newest row."
    yield f"<h1>{run.outcome.capitalize()}" in page, f"The report's headline does not say {run.outcome}."


def history_page_is_true(run: ReportedRun, stored: StoreFiles) -> Claims:
    link = Path(run.result["report"]).relative_to(stored.root)
    rows = [row for row in (stored.root / "history.html").read_text().split("<tr>")[1:] if f'href="{link}"' in row]
    yield len(rows) == 1, f"The history page has {len(rows)} rows for the run."
    for row in rows:
        is_true = f">{run.inputs.data_date}<" in row and f">{run.outcome}<" in row
        yield is_true, f"The history page gives a wrong date or outcome: {row}"


def unchanged_is_true(run: ReportedRun, stored: StoreFiles, releases: Mapping[int, KnownRelease]) -> Claims:
    if run.outcome != "unchanged":
        return
    named, current = run.result["release"]["version"], max(stored.standing())
    yield named == current, f"It says that release {named} stays, and the current release is {current}."
    earlier = releases[current].inputs
    yield run.inputs.adds_nothing_to(earlier), "It says that nothing has changed, but the data or a setting has."
    dates = set(re.findall(r"\d{4}-\d\d-\d\d", run.reasons))
    yield dates <= {str(earlier.newest_row)}, f"The newest row is of {earlier.newest_row}, but: {run.reasons}"


def lineage_is_true(release: NewRelease) -> Claims:
    inputs, lineage = release.inputs, release.manifest["lineage"]
    recorded = dotted(lineage["spec"])
    wrong = {key: recorded[key] for key, value in inputs.settings.items() if recorded[key] != value}
    yield not wrong, f"The lineage gives settings that the run did not use: {wrong}"
    checksums = {
        file_of(day): hashlib.sha256(text_of(rides).encode()).hexdigest() for day, rides in inputs.window.items()
    }
    sources = {source["name"]: source["digest"] for source in lineage["sources"]}
    yield sources == checksums, "The lineage gives other source files than the run read."


def card_is_true(release: NewRelease) -> Claims:
    card, inputs = (release.folder / "model_card.md").read_text(), release.inputs
    yield f"data ends on {inputs.newest_row}." in card, f"The card does not say that its data ends {inputs.newest_row}."
    says_forced = "released with force" in card
    yield says_forced == bool(inputs.forced_by), f"The card is wrong about force, which was by {inputs.forced_by}."
    shown, score = float(_card_row(release, METRIC)[2]), log_losses(release.folder, release.rides("test")).mean()
    yield isclose(shown, score, abs_tol=_ROUNDING), f"The card gives {shown} for model.tflite, which has {score:.4f}."


def card_compares_truly(
    release: NewRelease, stored: StoreFiles, releases: Mapping[int, KnownRelease], damage: Damage
) -> Claims:
    """The last column of the card's scores must belong to the release that its heading names."""
    heading, shown = _card_row(release, "metric")[3], _card_row(release, METRIC)[3]
    named = re.search(r"release (\d+)", heading)
    if not named:
        may_lack_baseline = release.inputs.baseline is None or bool(release.inputs.forced_by)
        yield may_lack_baseline, f"The card compares with {heading}, although the run had a baseline."
        return
    version = int(named[1])
    folder = stored.folder_of(version)
    yield version == release.inputs.baseline, f"The card compares with {heading}, which was not the run's baseline."
    if damage.flipped_in(folder):
        yield False, f"The card gives {shown} for {heading}, which is damaged and cannot have been scored."
    elif classes_of(folder) == classes_of(release.folder):
        score = log_losses(folder, release.test_rides_fair_to(releases[version])).mean()
        is_true = isclose(float(shown), score, abs_tol=_ROUNDING)
        yield is_true, f"The card gives {shown} for {heading}, which has {score:.4f}."


def has_something_new(release: NewRelease, replaced: KnownRelease) -> Claims:
    """A release from no new rows would only look fresh."""
    yield not release.inputs.adds_nothing_to(replaced.inputs), "It has no new or changed data, and no changed setting."


def _card_row(release: NewRelease, first_cell: str) -> list[str]:
    lines = (release.folder / "model_card.md").read_text().splitlines()
    row = next(line for line in lines if line.startswith(f"| {first_cell} |"))
    return [cell.strip() for cell in row.split("|")[1:-1]]
