"""Slices of the test rows by a column whose values have an order."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa

from nighttrain.features.base import Slices

_MOST_SINGLE_VALUES = 24


def slices_by_range(name: str, column: pa.Array, edges: tuple[float, ...], show: Callable[[float], str]) -> Slices:
    """Cut at the edges. Without edges, a few values each get a slice, and many are cut at their quartiles.

    A slice is known by its name, so `show` must never show two values alike.
    """
    # Whole numbers stay integers, since a float could merge two long ids.
    values, present = column.fill_null(0).to_numpy(), column.is_valid().to_numpy(zero_copy_only=False)
    distinct = np.unique(values[present]).tolist()
    if not edges and len(distinct) <= _MOST_SINGLE_VALUES:
        for value in distinct:
            yield f"{name} = {show(value)}", present & (values == value)
        return
    # The records hold fractions as float32, so an edge such as 0.1 must be rounded as they were.
    cuts = [int(edge) if edge.is_integer() else float(np.float32(edge)) for edge in edges]
    cuts = cuts or np.unique(np.quantile(values[present], [0.25, 0.5, 0.75], method="nearest")).tolist()
    yield f"{name} under {show(cuts[0])}", present & (values < cuts[0])
    for low, high in pairwise(cuts):
        yield f"{name} from {show(low)} to under {show(high)}", present & (values >= low) & (values < high)
    yield f"{name} from {show(cuts[-1])}", present & (values >= cuts[-1])
