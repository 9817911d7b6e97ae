"""The rows' weights, which `data.weight` names."""

import numpy as np
import pyarrow as pa

from nighttrain.errors import DataError, quote
from nighttrain.features.schema import Schema
from nighttrain.ingest.examples import ExamplesSummary


def row_weights(schema: Schema, rows: pa.RecordBatch) -> np.ndarray | None:
    """Return the weights of parsed rows, or None if all rows count the same."""
    return rows[schema.weight].to_numpy().astype(np.float64) if schema.weight else None


def mean_training_weight(summary: ExamplesSummary) -> float:
    name = summary.columns.weight
    if name is None:
        return 1.0
    mean = summary.train.columns[name].mean
    if not mean:
        raise DataError(f"The weight {quote(name)} is 0 in every training row, so none counts. Check data.weight.")
    return mean


def resampled(weights: np.ndarray) -> np.ndarray:
    """Return as many row numbers as there are rows, in which each row occurs in proportion to its weight."""
    if not weights.any():
        return np.arange(len(weights))
    ends = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(ends, (np.arange(len(weights)) + 0.5) / len(weights) * ends[-1])
