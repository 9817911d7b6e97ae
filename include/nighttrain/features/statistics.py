"""Summaries of columns that can be merged, so that a partition is summarised only once."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.store import Record

QUANTILES = 100
TOP_CATEGORIES = 10_000

_LEVELS = (np.arange(QUANTILES) + 0.5) / QUANTILES


class ColumnStatistics(Record):
    count: int = 0
    """The number of values, not counting the missing ones."""
    missing: int = 0
    repeats: int = 0
    """The number of values that equal another of the same batch. An id has none."""
    mean: float = 0
    variance: float = 0
    minimum: float = 0
    maximum: float = 0
    quantiles: tuple[float, ...] = ()
    """For numbers and dates: the value in the middle of each hundredth of the rows."""
    categories: Mapping[str, int] = {}
    """The commonest categories, with their counts."""

    @property
    def missing_share(self) -> float:
        return self.missing / max(self.count + self.missing, 1)

    @property
    def median(self) -> float:
        return self.quantiles[QUANTILES // 2]

    def representatives(self, count: int) -> list[float | str | None]:
        """Return values that each stand for an equal share of the rows. None stands for a missing value."""
        values: list[float | str | None] = [*self.quantiles, *self.categories]
        present = round(count * (1 - self.missing_share)) if values else 0
        ends = np.cumsum([*[1] * len(self.quantiles), *self.categories.values()])
        chosen = [values[np.searchsorted(ends, (part + 0.5) / present * ends[-1])] for part in range(present)]
        return chosen + [None] * (count - present)


class Statistics(Record):
    rows: int = 0
    columns: Mapping[str, ColumnStatistics] = {}


def summarise(rows: int, columns: Mapping[str, pa.Array], top: int = TOP_CATEGORIES) -> Statistics:
    return Statistics(rows=rows, columns={name: _column(values, top) for name, values in columns.items()})


def merge(parts: Sequence[Statistics], top: int = TOP_CATEGORIES) -> Statistics:
    parts = [part for part in parts if part.rows]
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = {name: _merged([part.columns[name] for part in parts], top) for name in names}
    return Statistics(rows=sum(part.rows for part in parts), columns=columns)


def _column(values: pa.Array, top: int) -> ColumnStatistics:
    present, missing = values.drop_null(), values.null_count
    if not len(present):
        return ColumnStatistics(missing=missing)
    if pa.types.is_string(values.type):
        counted = pa.RecordBatch.from_struct_array(present.value_counts())
        commonest = counted.take(pc.sort_indices(counted, [("counts", "descending"), ("values", "ascending")])[:top])
        categories = dict(zip(commonest["values"].to_pylist(), commonest["counts"].to_pylist(), strict=True))
        return ColumnStatistics(
            count=len(present), missing=missing, repeats=len(present) - len(counted), categories=categories
        )
    numbers = present.to_numpy()
    ordered = np.sort(numbers.astype(np.float32) if numbers.dtype.kind == "f" else numbers)
    exact = ordered.astype(np.float64)
    return ColumnStatistics(
        count=len(ordered),
        missing=missing,
        repeats=int(np.count_nonzero(ordered[1:] == ordered[:-1])),
        mean=exact.mean(),
        variance=exact.var(),
        minimum=exact[0],
        maximum=exact[-1],
        quantiles=tuple(exact[(_LEVELS * len(exact)).astype(int)].tolist()),
    )


def _merged(parts: Sequence[ColumnStatistics], top: int) -> ColumnStatistics:
    missing = sum(part.missing for part in parts)
    parts = [part for part in parts if part.count]
    weights = np.array([part.count for part in parts])
    totals = ColumnStatistics(count=int(weights.sum()), missing=missing, repeats=sum(part.repeats for part in parts))
    if not parts:
        return totals
    if not parts[0].quantiles:
        counts: Counter[str] = Counter()
        for part in parts:
            counts.update(part.categories)
        commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:top]
        return totals.model_copy(update={"categories": dict(commonest)})
    means = np.array([part.mean for part in parts])
    mean = float(np.average(means, weights=weights))
    points = np.concatenate([part.quantiles for part in parts])
    quantiles = np.quantile(points, _LEVELS, weights=np.repeat(weights, QUANTILES), method="inverted_cdf")
    return totals.model_copy(
        update={
            "mean": mean,
            "variance": float(np.average([part.variance for part in parts] + (means - mean) ** 2, weights=weights)),
            "minimum": min(part.minimum for part in parts),
            "maximum": max(part.maximum for part in parts),
            "quantiles": tuple(quantiles.tolist()),
        }
    )
