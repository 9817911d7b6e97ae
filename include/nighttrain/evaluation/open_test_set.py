"""Choosing what models are scored on: single rows, or for a time series the forecasts from rolling origins."""

from nighttrain.evaluation.forecasts.rolling import RollingOrigins
from nighttrain.evaluation.test_set import TestSet
from nighttrain.ingest.examples import ExamplesArtifact
from nighttrain.ingest.selection import Selection
from nighttrain.spec import Spec


def open_test_set(spec: Spec, examples: ExamplesArtifact, selection: Selection | None = None) -> TestSet:
    """Return what models are scored on: the test split, unless `selection` has other rows."""
    return (RollingOrigins if examples.summary.columns.timeline else TestSet)(spec, examples, selection)
