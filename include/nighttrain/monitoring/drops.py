"""Deciding on which days the live score has dropped. benchmarks/monitor.py measures how often that is right."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from nighttrain.errors import counted
from nighttrain.evaluation.sentences import number
from nighttrain.monitoring.days import DayScore

FEWEST_ROWS = 20

_EARLIER_DAYS = 14
_ERRORS_TO_DROP, _ERRORS_TO_RECOVER = 2, 1
_ERRORS_AGAINST_THE_GATE = 3
_TIMES_LUCK = 4
"""However many rows a day has, a drop must be this many times the luck of training: 2 points, or 10% more error."""


@dataclass(frozen=True)
class JudgedDay:
    score: DayScore
    expected: float | None
    """The mean of the gate's score and the good earlier days, weighted by their rows."""
    dropped_since: date | None

    @property
    def sentence(self) -> str:
        score = self.score
        scored = f"scored {score.metric} {number(score.value)} on the {counted(score.rows, 'row')} of {score.day}"
        if score.unknown_rows:
            scored += f" (without {counted(score.unknown_rows, 'row')} of a class that it does not know)"
        if not self.dropped_since:
            return f"Release {score.version} {scored}, and {number(score.promised)} at its gate."
        since = "" if self.dropped_since == score.day else f" It has not recovered since {self.dropped_since}."
        return (
            f"The live score has dropped. Release {score.version} {scored}, where {number(self.expected)} was expected "
            f"from its gate and the earlier days.{since}{self._worst_slice()}"
        )

    def _worst_slice(self) -> str:
        score = self.score
        values = {name: each.value for name, each in score.slices.items() if each.rows >= FEWEST_ROWS}
        known = {name: value for name, value in values.items() if value is not None}
        if len(known) < 2:
            return ""
        worst = max(known, key=lambda name: score.loss(known[name], against=0))
        return f" The worst slice is {worst}, with {number(known[worst])}."


def judge_days(scores: Sequence[DayScore]) -> list[JudgedDay]:
    """Judge the live scores, which are oldest first. A drop lasts, even across releases, until a day has recovered."""
    judged: list[JudgedDay] = []
    for score in scores:
        earlier = [
            other.score
            for other in judged[-_EARLIER_DAYS:]
            if not other.dropped_since and _is_comparable(other.score, score)
        ]
        since = judged[-1].dropped_since if judged else None
        expected, has_dropped = _judge(score, earlier, was_dropped=since is not None)
        judged.append(JudgedDay(score, expected, (since or score.day) if has_dropped else None))
    return judged


def _is_comparable(earlier: DayScore, score: DayScore) -> bool:
    is_recent = (score.day - earlier.day).days <= _EARLIER_DAYS
    return is_recent and earlier.metric == score.metric and earlier.value is not None and earlier.rows >= FEWEST_ROWS


def _judge(score: DayScore, earlier: Sequence[DayScore], was_dropped: bool) -> tuple[float | None, bool]:
    """Return the value that was expected of the day, and whether it counts as dropped."""
    gate = [(score.promised, score.promised_rows or score.rows)] if score.promised is not None else []
    days = [(other.value or 0, other.rows) for other in earlier]
    if not (gate or days):
        return None, was_dropped
    expected = _mean([*gate, *days])
    if score.value is None or score.rows < FEWEST_ROWS:
        return expected, was_dropped

    def is_worse_than(references: Sequence[tuple[float, int]], errors: float) -> bool:
        # The references have a sampling error too, which is taken to be this day's, scaled by their rows.
        sampling = score.standard_error**2 * (1 + score.rows / sum(rows for _, rows in references))
        limit = max(errors * math.sqrt(sampling + _variance_between_days(earlier)), _TIMES_LUCK * score.luck)
        return score.loss(score.value or 0, against=_mean(references)) > limit

    # The earlier days would follow a slow decline, so the gate's score also counts on its own.
    is_below_the_gate = bool(gate) and is_worse_than(gate, _ERRORS_AGAINST_THE_GATE)
    errors = _ERRORS_TO_RECOVER if was_dropped else _ERRORS_TO_DROP
    return expected, is_below_the_gate or is_worse_than([*gate, *days], errors)


def _mean(references: Sequence[tuple[float, int]]) -> float:
    return statistics.fmean([value for value, _ in references], [rows for _, rows in references])


def _variance_between_days(days: Sequence[DayScore]) -> float:
    """Estimate how much good days differ beyond their sampling error, as weekdays and weekends may."""
    if len(days) < 5:
        return 0
    spread = statistics.variance(day.value or 0 for day in days)
    return max(0, spread - statistics.fmean(day.standard_error**2 for day in days))
