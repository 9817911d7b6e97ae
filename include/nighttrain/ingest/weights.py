"""The rows' weights, which `data.weight` names."""

import numpy as np
import pyarrow as pa

from nighttrain.features.schema import Schema


def row_weights(schema: Schema, rows: pa.RecordBatch) -> np.ndarray | None:
    """Return the weights of parsed rows, or None if all rows count the same."""
    return rows[schema.weight].to_numpy().astype(np.float64) if schema.weight else None
