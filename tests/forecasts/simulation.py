"""Simulated forecasters whose errors are correlated, put through the real gate. The benchmark runs more trials."""

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter

from nighttrain.evaluation.comparison import LabelledRows, Predictions
from nighttrain.evaluation.forecasts.points import Points, groups_of
from nighttrain.evaluation.gate import judge
from nighttrain.features.frequency import Frequency
from nighttrain.features.schema import Timeline
from nighttrain.spec.sections.evaluate import Evaluate
from nighttrain.tasks.forecasting.scoring import ForecastingScoring
from nighttrain.tasks.forecasting.task import Forecasting

SERIES, DAYS, HORIZON = 20, 42, 14
TIMELINE = Timeline(
    time="day", series=("shop",), known=(), frequency=Frequency(seconds=86_400), horizon=HORIZON, gaps_are_zero=False
)
TASK = Forecasting(
    timeline=TIMELINE,
    timezone="UTC",
    quantiles=(0.1, 0.9),
    steps={},
    fixed=(),
    trained_on=(0, 1),
    deviation=1,
    is_count=False,
)
ORIGINS = DAYS - HORIZON + 1
POINTS = Points(
    (np.repeat(np.arange(SERIES), ORIGINS), np.tile(np.arange(ORIGINS), SERIES)),
    np.repeat(np.arange(SERIES * ORIGINS), HORIZON),
    np.tile(np.arange(1, HORIZON + 1), SERIES * ORIGINS),
)


def errors(random):
    """They have a variance of 1. Half is shared by all series, and each day keeps 0.7 of the day before."""
    shocks = (random.normal(size=(SERIES, 30 + DAYS)) + random.normal(size=30 + DAYS)) / np.sqrt(2)
    return lfilter([np.sqrt(1 - 0.7**2)], [1, -0.7], shocks)[POINTS.series, -POINTS.targets]


def forecaster(random, own_error=0.3, width=1.0):
    """The truth is noise around 0, so a model's own error is its whole forecast."""
    median = own_error * errors(random)
    quantiles = median[:, None] + width * 1.2816 * np.hypot(1, own_error) * np.array([-1, 1])
    outputs = {"prediction": median, "quantiles": quantiles}
    return Predictions("a model", ForecastingScoring(TASK), outputs, np.zeros(len(POINTS), bool))


def share_that_passes(random, trials, independent=False, **candidate):
    """`independent` makes the gate take all errors for independent."""
    groups, passed = np.arange(len(POINTS)) if independent else groups_of(POINTS, HORIZON), 0
    for _ in range(trials):
        truth = {
            "actual": errors(random),
            "naive": 2 * errors(random),
            "scale": np.ones(len(POINTS)),
            "step": POINTS.ahead,
        }
        rows = LabelledRows(pa.StructArray.from_arrays(truth.values(), truth.keys()), groups)
        passed += judge(Evaluate(), rows, forecaster(random, **candidate), forecaster(random), None, force=False).passed
    return passed / trials
