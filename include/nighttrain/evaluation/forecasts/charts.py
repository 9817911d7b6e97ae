"""Charts of single series: their history, the newest forecast with its interval, and what then happened."""

from collections.abc import Iterator

import numpy as np

from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.forecasts.points import Points
from nighttrain.features.date.timezones import iso
from nighttrain.ingest.series.panel import Panel
from nighttrain.tasks.base.details import Chart
from nighttrain.tasks.base.outputs import take
from nighttrain.tasks.forecasting.scoring import scaled_errors
from nighttrain.tasks.forecasting.task import PREDICTION, QUANTILES

_SERIES_OF_EACH_KIND = 3
_HORIZONS_OF_HISTORY, _FEWEST_STEPS_OF_HISTORY, _MOST_STEPS_OF_HISTORY = 2, 28, 400


def series_charts(panel: Panel, points: Points, truth: np.ndarray, predictions: Predictions) -> Iterator[Chart]:
    """Draw the largest series, and then those with the worst scaled error."""
    series = points.series
    counts = np.bincount(series)
    sizes = np.bincount(series, np.abs(truth["actual"])) / np.maximum(counts, 1)
    errors = np.bincount(series, scaled_errors(truth, predictions.outputs)) / np.maximum(counts, 1)
    left = np.flatnonzero(counts).tolist()
    for kind, measure in (("Large", sizes), ("Among the worst", errors)):
        for number in sorted(left, key=lambda number: -measure[number])[:_SERIES_OF_EACH_KIND]:
            left.remove(number)
            rows = np.flatnonzero(points.forecast == points.forecast[series == number].max())
            title = f"{panel.name_of(number)}, mase {errors[number]:.2f}"
            yield _chart(f"{kind}: {title}" if len(panel) > 1 else title, panel, points, rows, predictions)


def _chart(title: str, panel: Panel, points: Points, rows: np.ndarray, predictions: Predictions) -> Chart:
    series, origin, ahead = points.series[rows[0]], points.origins[rows[0]], points.ahead[rows]
    shown = np.clip(_HORIZONS_OF_HISTORY * panel.timeline.horizon, _FEWEST_STEPS_OF_HISTORY, _MOST_STEPS_OF_HISTORY)

    def known(offsets: np.ndarray) -> tuple[list[float], list[float]]:
        values = panel.values[panel.label][panel.cells(series, origin + offsets)]
        return offsets[~np.isnan(values)].tolist(), values[~np.isnan(values)].tolist()

    outputs = take(predictions.outputs, rows)
    ends = np.column_stack([outputs[PREDICTION], outputs[QUANTILES]])
    return Chart(
        title=title,
        kind="lines",
        x_label=f"steps from {iso(int(panel.times(origin)), 'UTC')}",
        y_label=panel.label,
        series={
            "forecast": (ahead.tolist(), outputs[PREDICTION].tolist()),
            "actual": known(ahead),
            "history": known(np.arange(1 - shown, 1)),
        },
        band=(ends.min(axis=1).tolist(), ends.max(axis=1).tolist()),
    )
