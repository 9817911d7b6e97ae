"""Checking that a model's intervals cover as many of the values as they promise."""

from dataclasses import dataclass, field

import numpy as np

from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.standard_errors import standard_error
from nighttrain.tasks.base.outputs import finite, take

_TOLERANCE, _STANDARD_ERRORS = 0.1, 2
_AS_GOOD_AS_THE_BASELINE = 0.03


@dataclass(frozen=True)
class Coverage:
    passed: bool
    sentence: str
    notes: list[str] = field(default_factory=list)


def judge_coverage(rows: LabelledRows, candidate: Predictions, baseline: Predictions | None) -> Coverage | None:
    """Intervals that are too narrow fail, since people rely on them. Those that are too wide get a warning."""
    interval = candidate.scoring.interval
    if interval is None or not finite(candidate.outputs):
        return None
    chosen = np.flatnonzero(candidate.unseen)
    metric, truth = candidate.scoring.metrics()[interval.metric], rows.truth(candidate.scoring)[chosen]
    outputs = take(candidate.outputs, chosen)
    value = metric.value(truth, outputs)
    allowed = _TOLERANCE + _STANDARD_ERRORS * standard_error(metric.influence(truth, outputs), rows.groups[chosen])
    found = f"The intervals cover {value:.0%} of the values, and promise {interval.promised:.0%}."
    if value > interval.promised + allowed and not interval.is_discrete:
        return Coverage(True, found, [f"{found} They are wider than they need to be."])
    if value >= interval.promised - allowed:
        return Coverage(True, found)
    if baseline and baseline.scoring.interval == interval and finite(baseline.outputs):
        theirs = metric.value(truth, take(baseline.outputs, chosen))
        if value >= theirs - _AS_GOOD_AS_THE_BASELINE:  # Keeping the baseline would help nobody.
            remark = (
                f"Those of {baseline.name} cover {theirs:.0%}, so the newest days are harder than the earlier ones."
            )
            return Coverage(True, found, [f"{found} {remark}"])
    return Coverage(
        False,
        f"{found} The limit is {interval.promised - allowed:.0%}. The newest days vary more than the model expects: "
        "add the column that explains them to forecast.known, or shorten data.window_days.",
    )
