"""The parts of the test rows that are judged on their own."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from nighttrain.errors import SpecError, quote
from nighttrain.features.boxes.cells import parse_cells
from nighttrain.features.date.parsing import iso
from nighttrain.features.number.parsing import exactly
from nighttrain.features.schema import Column, Schema
from nighttrain.spec import Spec

_MOST_SINGLE_VALUES = 24
_MOST_CATEGORIES = 200


def slice_masks(spec: Spec, schema: Schema, table: pa.RecordBatch) -> dict[str, np.ndarray]:
    masks: dict[str, np.ndarray] = {}
    for wanted in spec.evaluate.slices:
        column = schema.column(wanted.column)
        if column and column.type == "boxes" and not wanted.edges:
            masks |= _by_content(table[column.name])
            continue
        if column is None or column.type == "image" or (wanted.edges and column.type != "number"):
            what = "a column of numbers" if wanted.edges else "a column of numbers, dates or categories"
            raise SpecError(f"{spec.file.name}: evaluate.slices names {quote(wanted.column)}, which is not {what}.")
        cells = table[column.name]
        if column.type == "category":
            parts = _by_category(cells)
        else:
            parts = _by_range(cells, wanted.edges, _formatter(column, spec.timezone))
        masks |= {f"{column.name} {name}": mask for name, mask in parts}
        if cells.null_count:
            masks[f"{column.name} missing"] = cells.is_null().to_numpy(zero_copy_only=False)
    return masks


def _by_category(cells: pa.Array) -> Iterator[tuple[str, np.ndarray]]:
    encoded = cells.dictionary_encode()
    indices, names = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    largest = np.argsort(-np.bincount(indices[indices >= 0], minlength=len(names)), kind="stable")[:_MOST_CATEGORIES]
    return ((f"= {_in_full(names[index])}", indices == index) for index in sorted(largest, key=names.__getitem__))


def _by_content(cells: pa.Array) -> dict[str, np.ndarray]:
    """For each class, the images that show it."""
    shown = [{box.name for box in image.boxes} for image in parse_cells(cells)]
    largest = Counter(name for names in shown for name in sorted(names)).most_common(_MOST_CATEGORIES)
    return {f"with {_in_full(name)}": np.array([name in names for names in shown]) for name, _ in sorted(largest)}


def _by_range(
    cells: pa.Array, edges: tuple[float, ...], show: Callable[[float], str]
) -> Iterator[tuple[str, np.ndarray]]:
    # Whole numbers stay integers, since a float could merge two long ids.
    values, present = cells.fill_null(0).to_numpy(), cells.is_valid().to_numpy(zero_copy_only=False)
    distinct = np.unique(values[present]).tolist()
    if not edges and len(distinct) <= _MOST_SINGLE_VALUES:
        for value in distinct:
            yield f"= {show(value)}", present & (values == value)
        return
    # Records hold fractions as float32, so an edge such as 0.1 must be rounded as they were.
    cuts = [int(edge) if edge.is_integer() else float(np.float32(edge)) for edge in edges]
    cuts = cuts or np.unique(np.quantile(values[present], [0.25, 0.5, 0.75], method="nearest")).tolist()
    yield f"under {show(cuts[0])}", present & (values < cuts[0])
    for low, high in pairwise(cuts):
        yield f"from {show(low)} to under {show(high)}", present & (values >= low) & (values < high)
    yield f"from {show(cuts[-1])}", present & (values >= cuts[-1])


def _formatter(column: Column, timezone: str) -> Callable[[float], str]:
    """A slice is known by its name, so different values must never be shown alike."""
    if column.type == "date":
        return lambda seconds: iso(seconds, timezone)
    return exactly


def _in_full(name: str) -> str:
    return quote(name, most=len(name))
