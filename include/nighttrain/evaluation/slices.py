"""The groups of test rows that are also judged on their own."""

import numpy as np
import pyarrow as pa

from nighttrain.errors import SpecError, quote
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Schema
from nighttrain.spec import Spec


def slice_masks(spec: Spec, schema: Schema, table: pa.RecordBatch) -> dict[str, np.ndarray]:
    """Map each slice's name to a mask of its rows."""
    masks: dict[str, np.ndarray] = {}
    for wanted in spec.evaluate.slices:
        column, slices = schema.column(wanted.column), None
        if column and column.name in table.schema.names:
            slices = type_of(column).slices(column, table[column.name], wanted.edges, spec.timezone)
        if column is None or slices is None:
            what = "a column of numbers" if wanted.edges else "a column of numbers, dates or categories"
            raise SpecError(f"{spec.file.name}: evaluate.slices names {quote(wanted.column)}, which is not {what}.")
        masks.update(slices)
        if table[column.name].null_count:
            masks[f"{column.name} missing"] = table[column.name].is_null().to_numpy(zero_copy_only=False)
    return masks
