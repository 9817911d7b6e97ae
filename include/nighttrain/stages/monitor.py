"""Monitor scores the released TFLite file on the labelled days that came after its own data."""

from contextlib import suppress

from nighttrain.errors import counted
from nighttrain.monitoring.days import DayScore, add_scores, live_scores, read_scores
from nighttrain.monitoring.drops import JudgedDay, judge_days
from nighttrain.monitoring.scoring import NotScorable, first_unseen_day, new_scores
from nighttrain.releases.release import DamagedRelease, Release
from nighttrain.reports.result import Live, LiveDay, Result
from nighttrain.spec.dates import window
from nighttrain.stages.base.context import StageContext
from nighttrain.stages.base.result import StageResult

_DAYS_IN_A_RESULT = 90


class MonitorResult(StageResult):
    live: Live | None = None

    def add_to(self, result: Result) -> Result:
        return result.model_copy(update={"live": self.live})

    def describe(self) -> str:
        return f"release {self.live.version}, {counted(len(self.live.days), 'new day')}" if self.live else ""


def run(context: StageContext) -> MonitorResult:
    """Validate and rollout call this too, since they may start before this stage has ended. They find its scores."""
    release = context.baseline
    if release is None:
        return MonitorResult()
    warnings, added = [], []
    try:
        added = _score_new_days(context, release)
    except (NotScorable, DamagedRelease) as error:
        why = "its files are damaged" if isinstance(error, DamagedRelease) else error
        warnings.append(f"Release {release.version} could not be monitored: {why}.")

    judged = judged_days(context)
    has_dropped = bool(judged and judged[-1].dropped_since)
    if has_dropped:
        warnings.insert(0, judged[-1].sentence)
    dropped = {day.score.day for day in judged if day.dropped_since and day.score.version == release.version}
    last_day = window(context.spec, context.data_date).last
    own = [score for score in read_scores(context.store) if score.version == release.version and score.day <= last_day]
    own.sort(key=lambda score: score.day)
    if own and own[-1].unknown_rows:
        warnings.append(_about_unknown_rows(own[-1]))
    days = [_as_live_day(score, score.day in dropped) for score in own if score.rows]
    live = Live(version=release.version, dropped=has_dropped, days=days[-_DAYS_IN_A_RESULT:])
    return MonitorResult(cached=bool(days) and not added, warnings=warnings, live=live)


def judged_days(context: StageContext) -> list[JudgedDay]:
    """Return the live scores that have been recorded, up to the last day whose labels this run may read."""
    return judge_days(live_scores(read_scores(context.store), until=window(context.spec, context.data_date).last))


def _score_new_days(context: StageContext, release: Release) -> list[DayScore]:
    stored, first = read_scores(context.store), first_unseen_day(release)

    def scores_of(scored: Release) -> list[DayScore]:
        return list(new_scores(context.spec, context.examples, scored, first, stored, is_current=scored == release))

    added, oldest = scores_of(release), context.history.standing[0]
    if oldest.version < release.version:
        with suppress(NotScorable, DamagedRelease):  # It only shows what retraining has gained.
            added += scores_of(oldest)
    add_scores(context.store, added)
    return added


def _about_unknown_rows(score: DayScore) -> str:
    return (
        f"Release {score.version} does not know the class of {score.unknown_rows:,} of the "
        f"{counted(score.rows + score.unknown_rows, 'row')} of {score.day}, so it cannot get them right. Its live "
        "score leaves them out."
    )


def _as_live_day(score: DayScore, has_dropped: bool) -> LiveDay:
    return LiveDay(
        date=score.day,
        rows=score.rows,
        metrics=score.metrics,
        dropped=has_dropped,
        slices={name: {"rows": each.rows, score.metric: each.value} for name, each in score.slices.items()},
    )
