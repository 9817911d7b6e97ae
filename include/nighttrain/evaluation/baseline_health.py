"""Checking whether the baseline scores as well on this run's rows as it did when it was released.

The gate trusts the labels. If they have changed their meaning, or come from another source, any candidate easily beats
the baseline and passes. A collapse in the baseline's score is therefore a sign of a problem in the data.
"""

import math
from collections.abc import Iterator
from datetime import date

import numpy as np

from nighttrain.errors import counted, quote
from nighttrain.evaluation.comparison import Pairing, Predictions, trivial_predictions
from nighttrain.evaluation.sentences import capitalized, number
from nighttrain.evaluation.standard_errors import standard_error
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.evaluation.verdict import Symptom
from nighttrain.tasks.base.outputs import finite, take

_STANDARD_ERRORS = 3
_TIMES_TRAINING_NOISE = 10
"""A drop is large if it exceeds this many times the run-to-run variation of training.

That comes to 5 points of a share, half of the remaining mistakes, or a quarter more error.
"""
_PAIRS_NAMED = 4
_SAMPLE_ROWS = 500


def baseline_symptoms(
    test: TestSet, baseline: Predictions, model: ScoredModel, newest_row: date | None, metric: str
) -> Iterator[Symptom]:
    """Yield a symptom if the labels look exchanged, or else if the baseline scores far below its own record.

    `baseline` has the predictions of `model` for the test rows, and `newest_row` is where that model's data ended.
    """
    if not finite(baseline.outputs):
        return
    pairing = _against_trivial(test, baseline)
    # A change upstream shows first on the new days, and the rest of the window dilutes it.
    is_new = test.rows_after(newest_row)
    exchange = _describe_exchange(pairing, pairing.fair, "tonight's test rows", baseline.name, metric)
    exchange = exchange or _describe_exchange(pairing, is_new, "the test rows of the new days", baseline.name, metric)
    needs_more_rows = not exchange and baseline.scoring.detects_exchanged_classes and is_new.sum() < _SAMPLE_ROWS
    if needs_more_rows and (new_days := test.after(newest_row, _SAMPLE_ROWS)):
        sample = _against_trivial(new_days, new_days.predictions(model))
        where = f"{counted(int(sample.fair.sum()), 'row')} of the new days"
        exchange = _describe_exchange(sample, sample.fair, where, baseline.name, metric)

    if exchange:
        yield Symptom(kind="changed", message=exchange)
    elif drop := _describe_drop(pairing, baseline, metric):
        yield Symptom(kind="drift", message=drop)


def _against_trivial(test: TestSet, predictions: Predictions) -> Pairing:
    return Pairing(test.rows, predictions, trivial_predictions(predictions.scoring, test.rows))


def _describe_exchange(pairing: Pairing, among: np.ndarray, where: str, baseline_name: str, metric: str) -> str | None:
    """Describe the classes that look exchanged on some rows of a pairing of the baseline with the trivial model."""
    chosen = np.flatnonzero(pairing.fair & among)
    exchanged = pairing.scoring.exchanged_classes(pairing.truth[chosen], take(pairing.outputs[0], chosen))
    if not exchanged:
        return None
    comparison = pairing.compare(metric, among=among)
    pairs = [f"{quote(label)} where it expects {quote(expected)}" for label, expected in exchanged.items()]
    return (
        f"The labels look exchanged: on {where}, {baseline_name} finds {' and '.join(pairs[:_PAIRS_NAMED])}. "
        f"It scores {metric} {number(comparison.ours)} there, against {number(comparison.theirs)} for the "
        "trivial model. Check how the labels are made upstream."
    )


def _describe_drop(pairing: Pairing, baseline: Predictions, metric_name: str) -> str | None:
    tonight, recorded = pairing.compare(metric_name), baseline.recorded_metrics.get(metric_name)
    if tonight.ours is None or recorded is None:
        return None
    metric, chosen = baseline.scoring.metrics()[metric_name], np.flatnonzero(pairing.fair)
    influence = metric.influence(pairing.truth[chosen], take(baseline.outputs, chosen), pairing.rows.weights_of(chosen))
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
