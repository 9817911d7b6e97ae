"""Keeping each pipeline's status in one file, so that reading it takes three reads however old the pipeline is."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date

from nighttrain.errors import NighttrainError
from nighttrain.monitoring.days import live_scores, read_scores
from nighttrain.monitoring.drops import judge_days
from nighttrain.pipeline.nights import NIGHTS, nights
from nighttrain.releases.event_log import LOG
from nighttrain.releases.history import History
from nighttrain.releases.publishing.rollout import rollouts
from nighttrain.reports.pages import Night
from nighttrain.reports.status import LiveStatus, PipelineStatus, ReleaseStatus, RolloutStatus
from nighttrain.spec.operations import STALE_DAYS
from nighttrain.spec.section import dotted
from nighttrain.store import Store
from nighttrain.store.documents import Damaged
from nighttrain.store.log import item_name, item_numbers

STATUS = "status.json"

_LIVE_DAYS = 14
_PARALLEL_READS = 16


def read_statuses(stores: Sequence[tuple[str, Callable[[], Store]]]) -> list[PipelineStatus]:
    """Return the status of each named pipeline, in order. One that cannot be read says so, and hides no other."""

    def read(pipeline: str, open_store: Callable[[], Store]) -> PipelineStatus:
        try:
            return read_status(open_store(), pipeline)
        except (OSError, NighttrainError) as error:
            return PipelineStatus(pipeline=pipeline, error=str(error))

    with ThreadPoolExecutor(_PARALLEL_READS) as threads:
        return list(threads.map(lambda named: read(*named), stores))


def read_status(store: Store, pipeline: str) -> PipelineStatus:
    """Return the stored status, unless a run or a release has been logged since it was made."""
    with suppress(Damaged):
        if stored := PipelineStatus.find(store, STATUS):
            logs = {LOG: stored.logged_events, NIGHTS: stored.logged_nights}
            if all(store.read(f"{log}/{item_name(length + 1)}") is None for log, length in logs.items()):
                return stored
    return refresh_status(store, pipeline)


def refresh_status(store: Store, pipeline: str) -> PipelineStatus:
    """Make the status from the logs, and store it. A slower writer may store an older one, which readers notice."""
    logged_nights = max(item_numbers(store.children(NIGHTS)), default=0)
    runs, history = nights(store), History.read(store)
    current = history.current
    last_word = next((event for event in reversed(history.log.items) if event.released or event.withdrawn), None)
    status = PipelineStatus(
        pipeline=pipeline,
        last_run=_last_run(runs),
        release=_release(history, runs),
        withdrawal=history.withdrawals[last_word.withdrawn[-1]] if last_word and last_word.withdrawn else None,
        live=_live(store),
        rollouts=_rollouts(history),
        pending=[
            night
            for night in runs
            if night.outcome == "pending"
            and not _is_overtaken(night, runs, current.entry.data_date if current else None)
        ],
        logged_events=history.events,
        logged_nights=logged_nights,
    )
    if runs or current:
        with suppress(OSError, NighttrainError):  # The reader may not be allowed to write.
            store.replace(STATUS, status.to_bytes())
    return status


def _last_run(runs: Sequence[Night]) -> Night | None:
    """Return the newest run, passing over backfills of days before those that other runs have read."""
    newest_day = max((night.data_date for night in runs if night.data_date), default=None)
    return next((night for night in reversed(runs) if night.data_date in (None, newest_day)), None)


def _is_overtaken(pending: Night, runs: Sequence[Night], released: date | None) -> bool:
    """Return whether an answer no longer matters, because a later date was released or this date was run again."""
    day = pending.data_date or date.min
    was_approved = any(
        other.outcome == "pushed" and other.data_date == day and other.started > pending.started for other in runs
    )
    return was_approved or (released or date.min) > day


def _release(history: History, runs: Sequence[Night]) -> ReleaseStatus | None:
    current = history.current
    if current is None:
        return None
    manifest = current.manifest if current.has_intact_manifest else None
    settings = dotted(manifest.lineage.spec) if manifest else {}
    newest_row, fresh_on = manifest.newest_row if manifest else None, current.data_ends
    if newest_row is None and current.version == len(history.releases):
        fresh_on = max(
            [fresh_on, *(night.data_date for night in runs if night.outcome == "unchanged" and night.data_date)]
        )
    return ReleaseStatus(
        version=current.version,
        contract=history.contract_of(current),
        data_date=current.entry.data_date,
        newest_row=newest_row,
        score=manifest.score if manifest else "damaged",
        fresh_on=fresh_on,
        stale_after_days=settings.get("report.notify.stale_days", STALE_DAYS)
        + settings.get("data.label_delay_days", 0),
    )


def _live(store: Store) -> LiveStatus | None:
    judged = judge_days(live_scores(read_scores(store)))
    scores = [day.score for day in judged if day.score.value is not None]
    if not scores:
        return None
    newest = scores[-1]
    return LiveStatus(
        metric=newest.metric,
        higher_is_better=newest.higher_is_better,
        dropped=judged[-1].dropped_since is not None,
        days={score.day: score.value or 0 for score in scores[-_LIVE_DAYS:] if score.metric == newest.metric},
    )


def _rollouts(history: History) -> list[RolloutStatus]:
    """Return each rollout that is under way, and each contract's newest release if its rollout is halted."""
    found = []
    for rollout in rollouts(history).values():
        release = rollout.next or rollout.releases[-1]
        if rollout.next or rollout.percent(release) == 0:
            found.append(RolloutStatus(version=release.version, percent=rollout.percent(release) or 0))
    return found
