"""Scoring a release's TFLite file on each day that is newer than its data."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import numpy as np

from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.gate import Unscorable
from nighttrain.evaluation.open_test_set import open_test_set
from nighttrain.evaluation.standard_errors import standard_error
from nighttrain.evaluation.test_set import TestSet
from nighttrain.features.registry import any_bulky
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.ingest.selection import Selection
from nighttrain.monitoring.days import DayScore, SliceScore, live_scores
from nighttrain.releases.release import Release
from nighttrain.releases.scoring import score_release
from nighttrain.spec import Spec
from nighttrain.store import fingerprint
from nighttrain.tasks.base.outputs import finite, take
from nighttrain.tasks.registry import scoring_of

REVISION = 2

_MOST_ROWS, _MOST_BULKY_ROWS = 20_000, 2000
_OPEN_DAYS = 14
"""For this long, a day is scored again when its source changes, as it does when labels are corrected."""


class NotScorable(Exception):
    """The release cannot be scored on tonight's rows. The message says why."""


def first_unseen_day(release: Release) -> date:
    """Return the first day of which the release cannot have trained on any row."""
    was_adopted = release.manifest.model.adapter is not None
    return (release.entry.data_date if was_adopted else release.data_ends) + timedelta(1)


def new_scores(
    spec: Spec,
    examples: ExamplesArtifact,
    release: Release,
    first: date,
    stored: Sequence[DayScore],
    is_current: bool,
) -> Iterator[DayScore]:
    """Yield the release's score on each day from `first` on that is not among `stored`, or whose rows have changed."""
    origins = [origin for origin in examples.summary.origins if origin.first_day and origin.last_day]
    known = {score.day: score for score in stored if score.version == release.version}
    live_version = {score.day: score.version for score in live_scores(stored)}
    days = Selection.of_days(examples, max(first, first_unseen_day(release)), date.max).days
    for day in days:
        sources = [(o.digest, o.linked_digest) for o in origins if (o.first_day or day) <= day <= (o.last_day or day)]
        digest = fingerprint(REVISION, release.entry.key, sources, spec.data, spec.timezone, spec.evaluate.slices)
        if day not in known or (known[day].fingerprint != digest and (days[-1] - day).days < _OPEN_DAYS):
            # A day stays with the release that served it, also after a rollback.
            is_live = live_version[day] == release.version if day in live_version else is_current
            most_rows = _MOST_BULKY_ROWS if any_bulky(examples.summary.columns.features) else _MOST_ROWS
            if test := open_test_set(spec, examples, Selection.of_days(examples, day, day, most_rows)):
                yield _score_day(test, release, day, digest, is_live)


def _score_day(test: TestSet, release: Release, day: date, digest: str, is_live: bool) -> DayScore:
    predictions = score_release("the current release", release, "tflite", test)
    if isinstance(predictions, Unscorable):
        raise NotScorable(predictions.why)
    assert predictions
    scoring = scoring_of(release.manifest.model.signature.task)
    name = release.manifest.metric or scoring.default_metric
    metric, truth = scoring.metrics()[name], test.rows.truth(scoring)
    known = scoring.knows(truth)
    chosen = np.flatnonzero(known)
    truth, outputs = truth[chosen], take(predictions.outputs, chosen)
    weights = test.rows.weights_of(chosen)
    metrics = scoring.measure(truth, outputs, weights)
    value, promised, error = metrics[name], predictions.recorded_metrics.get(name), 0.0
    if value is not None:
        sampled = standard_error(metric.influence(truth, outputs, weights), test.rows.groups[chosen])
        error = max(sampled, metric.row_effect(value, truth, weights), scoring.daily_variation * (promised or 0))
    return DayScore(
        version=release.version,
        day=day,
        fingerprint=digest,
        is_live=is_live,
        rows=len(chosen),
        unknown_rows=len(known) - len(chosen),
        metrics=metrics,
        metric=name,
        higher_is_better=metric.higher_is_better,
        standard_error=error,
        luck=metric.luck(promised or 0),
        promised=promised,
        promised_rows=predictions.recorded_rows,
        slices=_by_slice(test.rows, predictions, name, known),
    )


def _by_slice(
    rows: LabelledRows, predictions: Predictions, metric_name: str, known: np.ndarray
) -> dict[str, SliceScore]:
    metric, truth = predictions.scoring.metrics()[metric_name], rows.truth(predictions.scoring)
    scores = {}
    for name, mask in rows.slices.items():
        chosen = np.flatnonzero(mask & known)
        if len(chosen) and finite(predictions.outputs):
            value = metric.value(truth[chosen], take(predictions.outputs, chosen), rows.weights_of(chosen))
            scores[name] = SliceScore(rows=len(chosen), value=value if np.isfinite(value) else None)
    return scores
