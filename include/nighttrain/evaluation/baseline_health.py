"""Checking whether the baseline scores as well on this run's rows as it did when it was released.

The gate trusts the labels. If they have changed their meaning, or come from another source, any candidate easily beats
the baseline and passes. A collapse in the baseline's score is therefore a sign of a problem in the data.
"""

import math
from collections.abc import Iterator

import numpy as np

from nighttrain.errors import counted, quote
from nighttrain.evaluation.comparison import LabelledRows, Pairing, Predictions, standard_error, trivial_predictions
from nighttrain.evaluation.sentences import capitalized, number
from nighttrain.evaluation.verdict import Symptom
from nighttrain.tasks.base.outputs import finite, take

_STANDARD_ERRORS = 3
_TIMES_TRAINING_NOISE = 10
"""A drop is large if it exceeds this many times the run-to-run variation of training.

That comes to 5 points of a share, half of the remaining mistakes, or a quarter more error.
"""
_PAIRS_NAMED = 4


def baseline_symptoms(
    rows: LabelledRows, baseline: Predictions, metric: str, new_rows: np.ndarray
) -> Iterator[Symptom]:
    """Yield the problems with the data that the baseline's predictions reveal.

    `new_rows` marks the rows that are newer than the baseline's data, where a change upstream shows first.
    """
    if not finite(baseline.outputs):
        return
    pairing = Pairing(rows, baseline, trivial_predictions(baseline.scoring, rows))
    for where, among in (("tonight's test rows", pairing.fair), ("the test rows of the new days", new_rows)):
        chosen = np.flatnonzero(pairing.fair & among)
        exchanged = baseline.scoring.exchanged_classes(pairing.truth[chosen], take(baseline.outputs, chosen))
        if exchanged:
            comparison = pairing.compare(metric, among=among)
            pairs = [f"{quote(label)} where it expects {quote(expected)}" for label, expected in exchanged.items()]
            message = (
                f"The labels look exchanged: on {where}, {baseline.name} finds {' and '.join(pairs[:_PAIRS_NAMED])}. "
                f"It scores {metric} {number(comparison.ours)} there, against {number(comparison.theirs)} for the "
                "trivial model. Check how the labels are made upstream."
            )
            yield Symptom(kind="changed", message=message)
            return
    if drop := _describe_drop(pairing, baseline, metric):
        yield Symptom(kind="drift", message=drop)


def _describe_drop(pairing: Pairing, baseline: Predictions, metric_name: str) -> str | None:
    tonight, recorded = pairing.compare(metric_name), baseline.recorded_metrics.get(metric_name)
    if tonight.ours is None or recorded is None:
        return None
    metric, chosen = baseline.scoring.metrics()[metric_name], np.flatnonzero(pairing.fair)
    influence = metric.influence(pairing.truth[chosen], take(baseline.outputs, chosen))
    noise = max(standard_error(influence, pairing.rows.groups[chosen]), tonight.row_effect)
    # The recorded score had a sampling error too.
    noise *= math.sqrt(1 + tonight.rows / (baseline.recorded_rows or tonight.rows))
    if metric.gain(recorded, over=tonight.ours) <= max(
        _STANDARD_ERRORS * noise, _TIMES_TRAINING_NOISE * metric.luck(recorded)
    ):
        return None
    return (
        f"{capitalized(baseline.name)} scores {metric_name} {number(tonight.ours)} on tonight's "
        f"{counted(tonight.rows, 'test row')}, far from the {number(recorded)} that it scored when it was released. "
        "The data has changed, so beating it says little. Check data.source and the labels."
    )
