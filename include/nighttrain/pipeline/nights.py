"""A log with one line for each reported run, so that a night need not open the record of every run before it."""

from itertools import takewhile

from nighttrain.errors import counted
from nighttrain.pipeline.outcome import result_of
from nighttrain.pipeline.record import RunRecord, readable_record
from nighttrain.releases.history import History
from nighttrain.reports.pages import Night
from nighttrain.stages.evaluate import EvaluateResult
from nighttrain.stages.push import PushResult
from nighttrain.store import Document, Store
from nighttrain.store.log import Log
from nighttrain.store.run_keys import REPORT, RUNS

NIGHTS = "nights"
_REJECTIONS_WORTH_MENTIONING = 3


class NightsEntry(Document):
    nights: dict[str, Night]
    """The runs, by their keys. If a run was reported twice, the later entry counts."""


def nights(store: Store) -> list[Night]:
    """Return every reported run, oldest first."""
    logged, missing = _logged_and_missing(_read_log(store))
    return _oldest_first(logged | missing)


def add_night(store: Store, record: RunRecord) -> list[Night]:
    """Add a run to the log, with any others that the log lacks. Return every reported run, oldest first."""
    while True:
        log = _read_log(store)
        logged, missing = _logged_and_missing(log)
        missing |= _nights_of(store, [record])
        if not missing or log.append(NightsEntry(nights=missing)):
            return _oldest_first(logged | missing)


def repeated_rejections(store: Store, rejected: RunRecord) -> list[str]:
    """Return a sentence about the current release's age, if this run is one of several rejections in a row."""
    current, day = History.read(store).current, rejected.data_date
    if not current or not day or day < current.entry.data_date:
        return []
    newest_first = [night for night in reversed(nights(store)) if night.run_id != rejected.run_id]
    since_the_release = takewhile(lambda night: night.outcome != "pushed", newest_first)
    in_a_row = 1 + sum(night.outcome == "rejected" for night in since_the_release)
    if in_a_row < _REJECTIONS_WORTH_MENTIONING:
        return []
    age = counted((day - current.data_ends).days, "day")
    return [
        f"This is rejection {in_a_row} in a row. Release {current.version} stays current, and its data is {age} old."
    ]


def _read_log(store: Store) -> Log[NightsEntry]:
    """Read the log. A lost entry is read as an empty one, because it can be rebuilt from the runs' records."""
    return Log.read(store, NIGHTS, NightsEntry, placeholder=NightsEntry(nights={}))


def _logged_and_missing(log: Log[NightsEntry]) -> tuple[dict[str, Night], dict[str, Night]]:
    """Return the runs that the log has, and those that it lacks, such as a run whose report was killed."""
    store = log.store
    logged: dict[str, Night] = {}
    for entry in log.items:
        if not entry.nights:  # A lost entry may have replaced any line before it.
            logged.clear()
        logged |= entry.nights
    keys = [f"{RUNS}/{name}" for name in store.children(RUNS) if not name.startswith(".")]
    records = [readable_record(store, key) for key in keys if key not in logged]
    missing = _nights_of(store, [record for record in records if record])
    return {key: logged[key] for key in keys if key in logged}, missing


def _oldest_first(by_key: dict[str, Night]) -> list[Night]:
    return sorted(by_key.values(), key=lambda night: night.started)


def _nights_of(store: Store, records: list[RunRecord]) -> dict[str, Night]:
    return {record.key: _night(record, store) for record in records if record.reported}


def _night(record: RunRecord, store: Store) -> Night:
    result, evaluated = result_of(record, store), record.results.get("evaluate")
    push = record.results.get("push")
    metric = evaluated.metric if isinstance(evaluated, EvaluateResult) else None
    return Night(
        run_id=record.run_id,
        started=record.started,
        kind=record.kind,
        approved_by=push.approved_by if isinstance(push, PushResult) else None,
        ended_by=record.ended_by,
        data_date=record.data_date,
        outcome=result.outcome,
        headline=result.headline,
        reason=result.reasons[0] if result.reasons else "",
        metric=metric,
        value=(result.metrics.candidate or {}).get(metric or ""),
        release=result.release.version if result.release else None,
        link=f"{record.key}/{REPORT}",
    )
