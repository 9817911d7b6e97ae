"""Scoring the reference model beside the candidate. It is only shown, and decides nothing."""

from nighttrain import progress
from nighttrain.evaluation.comparison import Comparison, Pairing, Predictions
from nighttrain.evaluation.test_set import TestSet
from nighttrain.features.registry import any_bulky
from nighttrain.ingest.examples import sample_of
from nighttrain.ingest.weights import row_weights
from nighttrain.models.reference import ReferenceModel

_MOST_ROWS, _FEWEST_ROWS = 50_000, 20
_MOST_CELLS = 2_000_000


def against_the_reference(test: TestSet, candidate: Predictions, metric: str) -> Comparison | None:
    """Fit the reference to a sample of the training rows. Return None if there is none for such data."""
    examples, scoring = test.examples, candidate.scoring
    schema = examples.summary.columns
    if any_bulky(schema.features) or schema.timeline or examples.summary.rows["train"] < _FEWEST_ROWS:
        return None
    progress.report("Fitting the reference model", 0)
    # Trees take time in proportion to the columns and, since each class has trees of its own, to the classes.
    cells = len(schema.features) * max(1, len(candidate.task.class_names) // 4)
    size = min(_MOST_ROWS, max(1000, _MOST_CELLS // cells))
    train = sample_of(examples, "train", schema.columns, size)
    weights = row_weights(schema, train)
    if weights is not None and not weights.any():
        return None
    model = ReferenceModel.of(schema.features, train, test.table(schema.features), weights)
    outputs = scoring.reference_outputs(model, scoring.truth(train[schema.label.name])) if model else None
    if model is None or outputs is None:
        return None
    name = f"{model.name}, fitted to {len(train):,} training rows"
    return Pairing(test.rows, candidate, Predictions(name, scoring, outputs, None)).compare(metric)
