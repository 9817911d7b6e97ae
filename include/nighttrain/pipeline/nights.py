"""Every reported run in one line, kept in a log so that a night need not open the record of each before it."""

from nighttrain.pipeline.record import RunRecord, readable_record
from nighttrain.reports.pages import Night
from nighttrain.stages.report import REPORT
from nighttrain.store import Document, Store
from nighttrain.store.log import Log
from nighttrain.store.run_keys import RUNS

NIGHTS = "nights"


class Reported(Document):
    nights: dict[str, Night]
    """By their runs' keys. Of a run that was reported again, the later line counts."""


def nights(store: Store) -> list[Night]:
    """Oldest first."""
    return _in_order(*_known(_read_log(store)))


def add_night(store: Store, record: RunRecord) -> list[Night]:
    """Log a run's report, and those of any runs that the log lacks. Returns all nights, oldest first."""
    while True:
        log = _read_log(store)
        logged, missing = _known(log)
        missing |= _lines(store, [record])
        if not missing or log.append(Reported(nights=missing)):
            return _in_order(logged, missing)


def _read_log(store: Store) -> Log[Reported]:
    """The log only saves reading the runs' records, so an entry that it has lost is no error. It reads as empty."""
    return Log.read(store, NIGHTS, Reported, placeholder=Reported(nights={}))


def _known(log: Log[Reported]) -> tuple[dict[str, Night], dict[str, Night]]:
    """Those in the log, and those not: of a report that was killed, or of a store from before there was a log."""
    store = log.store
    lines: dict[str, Night] = {}
    for item in log.items:
        if not item.nights:  # A lost entry may have replaced any line before it.
            lines.clear()
        lines |= item.nights
    keys = [f"{RUNS}/{name}" for name in store.children(RUNS) if name[0] != "."]
    records = [record for key in keys if key not in lines and (record := readable_record(store, key))]
    return {key: lines[key] for key in keys if key in lines}, _lines(store, records)


def _in_order(logged: dict[str, Night], missing: dict[str, Night]) -> list[Night]:
    return sorted((logged | missing).values(), key=lambda night: night.started)


def _lines(store: Store, records: list[RunRecord]) -> dict[str, Night]:
    return {record.key: _night(record, store) for record in records if record.reported and record.data_date}


def _night(record: RunRecord, store: Store) -> Night:
    assert record.data_date
    result = record.result(store)
    metric = next((step.metric for step in record.steps.values() if step.metric), None)
    return Night(
        run_id=record.run_id,
        started=record.started,
        data_date=record.data_date,
        outcome=result.outcome,
        headline=result.headline,
        reason=next(iter(result.reasons), ""),
        metric=metric,
        value=(result.metrics.candidate or {}).get(metric or ""),
        link=f"{record.key}/{REPORT}",
    )
