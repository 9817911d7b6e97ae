"""The part of the history that shows how the releases did on the days after their own data."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from markupsafe import Markup

from nighttrain.errors import counted
from nighttrain.evaluation.sentences import number
from nighttrain.monitoring.days import DayScore, live_scores, read_scores
from nighttrain.monitoring.drops import JudgedDay, judge_days
from nighttrain.releases.history import History
from nighttrain.reports import charts
from nighttrain.reports.charts import Mark, Point, Series
from nighttrain.spec.sections.checks import NOT_MONITORED

_DAYS_SHOWN = timedelta(180)


@dataclass(frozen=True)
class LiveSection:
    sentences: Sequence[str] = ()
    newest: DayScore | None = None
    has_dropped: bool = False
    picture: Markup | None = None


def live_section(history: History) -> LiveSection:
    scores, current = read_scores(history.store), history.current
    judged = judge_days(live_scores(scores))
    if not judged:
        is_undated = current and current.has_intact_manifest and not current.manifest.newest_row
        return LiveSection([f"The releases are not monitored: {NOT_MONITORED}"] if is_undated else [])
    newest = judged[-1].score
    shown = [day for day in judged if day.score.metric == newest.metric and newest.day - day.score.day < _DAYS_SHOWN]
    first = _scores_of_the_first_release(scores, shown)
    return LiveSection(
        [judged[-1].sentence, *_gain_of_retraining(shown, first)],
        newest=newest,
        has_dropped=judged[-1].dropped_since is not None,
        picture=_chart(history, shown, first),
    )


def _scores_of_the_first_release(scores: Sequence[DayScore], shown: Sequence[JudgedDay]) -> dict[date, DayScore]:
    """Return the oldest scored release's scores on the days that are shown and on which a later release was live."""
    live = {day.score.day: day.score for day in shown if day.score.value is not None}
    older = [score for score in scores if score.day in live and score.version < live[score.day].version]
    comparable = [score for score in older if score.metrics.get(live[score.day].metric) is not None]
    version = min((score.version for score in comparable), default=None)
    return {score.day: score for score in comparable if score.version == version}


def _gain_of_retraining(shown: Sequence[JudgedDay], first: dict[date, DayScore]) -> list[str]:
    live = [day.score for day in shown if day.score.day in first]
    if not live:
        return []
    metric, rows = live[0].metric, [score.rows for score in live]
    retrained = statistics.fmean([score.value or 0 for score in live], rows)
    kept = statistics.fmean([first[score.day].metrics[metric] or 0 for score in live], rows)
    gain = live[0].loss(kept, against=retrained)
    return [
        f"Retraining has {'gained' if gain >= 0 else 'lost'} {number(abs(gain), 2)}: over {counted(len(live), 'day')}, "
        f"the mean {metric} was {number(retrained)}, and release {first[live[0].day].version} would have scored "
        f"{number(kept)}."
    ]


def _chart(history: History, shown: Sequence[JudgedDay], first: dict[date, DayScore]) -> Markup:
    scores, metric = [day.score for day in shown if day.score.value is not None], shown[-1].score.metric
    live = {
        score.day: Point.on(score.day, score.value or 0, f"release {score.version}", 1.96 * score.standard_error)
        for score in scores
    }
    promised = [Point.on(score.day, score.promised, "at the gate") for score in scores if score.promised is not None]
    series = [Series("at the gate", promised, "grey", "dashed")]
    if first:
        name = f"release {next(iter(first.values())).version}, had it stayed"
        kept = [Point.on(day, first[day].metrics[metric] or 0, name) for day in sorted(first)]
        series.append(Series(name, kept, "violet", "dashed"))
    dropped = [live[day.score.day] for day in shown if day.dropped_since and day.score.day in live]
    series += [
        Series("live, with its 95% interval", list(live.values()), "blue"),
        Series("dropped", dropped, "red", "dots"),
    ]
    return charts.over_days("The live score by day", metric, series, _marks(history, scores))


def _marks(history: History, scores: Sequence[DayScore]) -> list[Mark]:
    """Mark each release on the first day that it served, and each rollback on the last day of what it withdrew."""
    first_days = {score.version: score.day for score in reversed(scores)}
    last_days = {score.version: score.day for score in scores}
    marks = [Mark(day, "release", f"{day}: the first day of release {version}") for version, day in first_days.items()]
    for release in history.releases:
        if release.withdrawn:
            day = last_days.get(release.version, release.entry.data_date)
            marks.append(Mark(day, "rollback", history.withdrawals[release.version]))
    return marks
