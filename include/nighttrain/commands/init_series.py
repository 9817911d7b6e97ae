"""Recognising time series in long form, for `init`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.date import DateType
from nighttrain.features.date.timezones import DAY
from nighttrain.features.frequency import Frequency
from nighttrain.features.hashing import mix
from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column
from nighttrain.ingest.series.timeline import intervals_between, likeliest_frequency, series_hashes

_FEWEST_STEPS = 20
_MOST_CANDIDATES, _MOST_NAMING_COLUMNS = 8, 3
_MOSTLY, _NEARLY_ALL = 0.7, 0.99
_MOST_OTHERS_FOR_ONE_SERIES, _MOST_OTHERS = 2, 6


@dataclass(frozen=True)
class FoundSeries:
    time: str
    series: list[str]
    frequency: Frequency
    others: list[str]

    @property
    def is_likely_for_forecasting(self) -> bool:
        """With many other columns, the label is more likely to be predicted from its own row."""
        return len(self.others) <= (_MOST_OTHERS if self.series else _MOST_OTHERS_FOR_ONE_SERIES)

    @property
    def horizon(self) -> int:
        season = self.frequency.seasons[0]
        return 2 * season if self.frequency.length == DAY else min(season, 96 if self.frequency.length < DAY else 12)


def find_series(rows: pa.RecordBatch, features: Sequence[Column], label: Column) -> FoundSeries | None:
    """Find a date column, and the fewest others with which it names one row, at even intervals."""
    time = next((column.name for column in features if column.type == DateType.name), None)
    if time is None or not type_of(label).is_numeric or pc.count_distinct(rows[label.name]).as_py() <= 2:
        return None
    rows = rows.filter(rows[time].is_valid())
    times = rows[time].to_numpy()
    by_kind = sorted(features, key=lambda column: not type_of(column).is_categorical)
    candidates = [c.name for c in by_kind if c.whole or type_of(c).is_categorical][:_MOST_CANDIDATES]
    for names in (names for count in range(_MOST_NAMING_COLUMNS + 1) for names in combinations(candidates, count)):
        series = series_hashes(rows, names)
        if len(np.unique(mix(series + times.view(np.uint64)))) < _NEARLY_ALL * len(rows):
            continue
        likeliest = likeliest_frequency([intervals_between(times, series)])
        if likeliest and likeliest[1] >= _MOSTLY and len(rows) >= _FEWEST_STEPS * len(np.unique(series)):
            others = [column.name for column in features if column.name not in (time, *names)]
            return FoundSeries(time, list(names), likeliest[0], others)
    return None
