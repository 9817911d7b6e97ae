"""Permutation importance: how much worse a model scores when one feature's values are shuffled among the test rows."""

import math
from collections.abc import Sequence

import numpy as np

from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.explanations.changes import outputs_after
from nighttrain.evaluation.standard_errors import standard_error
from nighttrain.evaluation.test_set import Runner, ScoredModel, TestSet
from nighttrain.evaluation.verdict import FeatureImportance, Importance
from nighttrain.features.base import Feed
from nighttrain.features.schema import Input
from nighttrain.tasks.base.outputs import finite, take

_MOST_FEATURES = 40
_CELLS = 800_000
"""A model is given about this many input values in all, unless that would mean fewer than `_FEWEST_ROWS` rows."""
_FEWEST_ROWS, _MOST_ROWS = 200, 10_000
_MOST_REPEATS = 5
_SCREENING_ROWS = 16


def permutation_importance(
    test: TestSet, model: ScoredModel, predictions: Predictions, metric_name: str, like: Importance | None = None
) -> Importance | None:
    """Measure the importance on a sample of the test rows.

    A model with many features gets it only for the most influential ones, or for those that `like` has. Return None if
    the model takes no columns of a table, or if the metric is not defined on the sample.
    """
    signature, scoring = model.model.signature, predictions.scoring
    truth, features = test.rows.truth(scoring), list(signature.inputs)
    usable = predictions.unseen & scoring.knows(truth) & ~scoring.extreme_labels(truth)
    if not signature.table_inputs or usable.sum() < 2 or not finite(predictions.outputs):
        return None
    rows, donors = _sample(usable, _rows_to_score(features))
    metric, truth, outputs = scoring.metrics()[metric_name], truth[rows], take(predictions.outputs, rows)
    weights = test.rows.weights_of(rows)
    score = metric.value(truth, outputs, weights)
    if not math.isfinite(score):
        return None

    feed, run = test.feed_of(signature, rows), test.runner_for_rows(model)
    shuffled = dict(take(feed, donors))
    if len(features) > _MOST_FEATURES and like:
        features = [item for item in features if item.column in like.by_feature]
    features = _most_influential(features, feed, shuffled, run)

    influence = metric.influence(truth, outputs, weights)
    changes = ({item.name: shuffled[item.name]} for item in features)
    measured = []
    for item, changed in zip(features, outputs_after(changes, feed, run), strict=True):
        loss = metric.gain(score, over=metric.value(truth, changed, weights)) if finite(changed) else math.nan
        if math.isfinite(loss):
            error = standard_error(influence - metric.influence(truth, changed, weights), test.rows.groups[rows])
            measured.append(FeatureImportance(feature=item.column, value=loss, standard_error=error))
    measured.sort(key=lambda feature: -feature.value)
    return Importance(rows=len(np.unique(rows)), features=measured) if measured else None


def _rows_to_score(features: Sequence[Input]) -> int:
    cells_for_one_row = min(len(features), _MOST_FEATURES) * sum(math.prod(item.shape) for item in features)
    return int(np.clip(_CELLS // cells_for_one_row, _FEWEST_ROWS, _MOST_ROWS))


def _sample(usable: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to score, and the order to shuffle them into. A small test set is repeated."""
    random = np.random.default_rng(0)
    order = random.permutation(len(usable))
    chosen = order[usable[order]][:size]
    repeats = min(_MOST_REPEATS, size // len(chosen))
    return np.tile(chosen, repeats), np.concatenate([random.permutation(len(chosen)) for _ in range(repeats)])


def _most_influential(features: list[Input], feed: Feed, shuffled: Feed, run: Runner) -> list[Input]:
    """Narrow the features down to those that move the outputs most. That needs no labels, and so only a few rows.

    Each round shuffles the features in groups, and keeps the best quarter of the groups.
    """
    few = dict(take(feed, slice(_SCREENING_ROWS)))
    while len(features) > _MOST_FEATURES:
        count = min(len(features), 4 * _MOST_FEATURES)
        groups = [features[first::count] for first in range(count)]
        changes = ({item.name: shuffled[item.name][:_SCREENING_ROWS] for item in group} for group in groups)
        unchanged = run(few)
        movements = [
            sum(np.abs(changed[name] - values).sum() for name, values in unchanged.items())
            for changed in outputs_after(changes, few, run)
        ]
        best = np.argsort(np.negative(movements), kind="stable")[:_MOST_FEATURES]
        features = [item for index in best for item in groups[index]]
    return features
